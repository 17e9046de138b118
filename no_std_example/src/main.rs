//! Classifies handwritten digits, with no allocator.
#![no_std]
#![no_main]

use board::{Stopwatch, entry};
use flatling_macros::include_model;
use flatling_runtime::{Arena, Error, Interpreter, Program};
use semihosting::{eprintln, print, println};

/// Prepared at compile time. Only the kernels that it needs are linked.
const MODEL: Program = include_model!(env!("FLATLING_MODEL"));

/// Each sample is 8 x 8 pixels from 0 to 16, then its label.
const SAMPLES: &[u8] = include_bytes!(env!("FLATLING_SAMPLES"));
const PIXELS: usize = 64;

#[entry]
fn main() -> ! {
    let mut arena = Arena::<{ MODEL.arena_size() }>::new();
    if let Err(error) = classify_all(&mut arena) {
        eprintln!("error: {error}");
        board::exit(1);
    }
    board::exit(0)
}

fn classify_all(arena: &mut [u8]) -> Result<(), Error> {
    let mut interpreter = Interpreter::new(MODEL, arena)?;
    let (mut stopwatch, mut ticks, mut correct) = (Stopwatch::start(), 0, 0);
    let (samples, _) = SAMPLES.as_chunks::<{ PIXELS + 1 }>();
    for [pixels @ .., label] in samples {
        interpreter.input("pixels")?.set_real(&pixels.map(f32::from))?;
        stopwatch.lap();
        interpreter.invoke()?;
        ticks = stopwatch.lap();

        let output = interpreter.output(0)?;
        let scores = output.as_slice::<i8>()?;
        let digit = (0..scores.len()).max_by_key(|&digit| scores[digit]).unwrap_or(0);
        correct += usize::from(digit == usize::from(*label));
        print!("a {label} read as {digit}, scores ");
        board::print_hex(output.as_bytes());
        println!();
    }
    println!("correct {correct}\nsamples {}", samples.len());
    println!("backend {}\narena {}\nticks {ticks}", interpreter.backend(), MODEL.arena_size());
    Ok(())
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    eprintln!("{info}");
    board::exit(2)
}
