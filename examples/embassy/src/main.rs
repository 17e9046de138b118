//! Two models take turns in one scratch arena, and yield between steps so that other tasks keep running.
#![no_std]
#![no_main]

use core::f32::consts::TAU;
use core::sync::atomic::{AtomicU32, Ordering};

use board as _;
use embassy_executor::Spawner;
use embassy_futures::join::join;
use embassy_futures::yield_now;
use embassy_sync::blocking_mutex::raw::NoopRawMutex;
use embassy_sync::mutex::Mutex;
use flatling_macros::include_model;
use flatling_runtime::{Arena, Error, Interpreter, Program, Progress, Resident};
use semihosting::{eprintln, println, process};

/// Classifies 8 x 8 pixels.
const DIGITS: Program = include_model!("../../no_std_example/model/digits.tflite");
/// Takes 16 samples at a time, and gives the amplitude of one tone in the last 64.
const TONE: Program = include_model!("model/tone.tflite");

/// Each is 64 pixels, then its label.
const IMAGES: &[u8] = include_bytes!("../../../no_std_example/model/samples.bin");

/// Enough for the larger model. Whoever holds the lock has the arena.
const SCRATCH_SIZE: usize =
    if DIGITS.scratch_size() > TONE.scratch_size() { DIGITS.scratch_size() } else { TONE.scratch_size() };
type Scratch = Mutex<NoopRawMutex, Arena<SCRATCH_SIZE>>;

static BEATS: AtomicU32 = AtomicU32::new(0);

/// Stands for whatever must not wait for a whole invocation, such as a radio.
#[embassy_executor::task]
async fn heartbeat() {
    loop {
        BEATS.fetch_add(1, Ordering::Relaxed);
        yield_now().await;
    }
}

/// Like [`Interpreter::invoke`], but other tasks run after each step.
async fn invoke(interpreter: &mut Interpreter<'_>) -> Result<(), Error> {
    while interpreter.step()? == Progress::Running {
        yield_now().await;
    }
    Ok(())
}

async fn read_digits(scratch: &Scratch) -> Result<(), Error> {
    let mut state = Arena::<{ DIGITS.state_size() }>::new();
    let mut model = Resident::new(DIGITS, &mut state)?;
    for [pixels @ .., label] in &IMAGES.as_chunks::<65>().0[..6] {
        // The other model gets a chance to take the lock.
        yield_now().await;
        let mut scratch = scratch.lock().await;
        let mut interpreter = model.attach(&mut scratch)?;
        interpreter.input("pixels")?.set_real(&pixels.map(f32::from))?;
        let before = BEATS.load(Ordering::Relaxed);
        invoke(&mut interpreter).await?;
        let beats = BEATS.load(Ordering::Relaxed) - before;

        let scores = interpreter.output(0)?.as_slice::<i8>()?;
        let digit = (0..scores.len()).max_by_key(|&digit| scores[digit]).unwrap_or(0);
        println!("digit {label} read as {digit} during {beats} heartbeats");
    }
    Ok(())
}

/// The tone starts with the first block, so its amplitude rises as the model's window fills.
async fn listen(scratch: &Scratch) -> Result<(), Error> {
    let mut state = Arena::<{ TONE.state_size() }>::new();
    let mut model = Resident::new(TONE, &mut state)?;
    let block: [f32; 16] = core::array::from_fn(|time| libm::sinf(TAU * time as f32 / 8.0));
    for _ in 0..6 {
        yield_now().await;
        let mut scratch = scratch.lock().await;
        let mut interpreter = model.attach(&mut scratch)?;
        interpreter.input("samples")?.set(&block)?;
        invoke(&mut interpreter).await?;
        println!("amplitude {:.2}", interpreter.output("amplitude")?.as_slice::<f32>()?[0]);
    }
    Ok(())
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    spawner.spawn(heartbeat().expect("the task is started once"));
    let scratch = Scratch::new(Arena::new());
    let (digits, tone) = join(read_digits(&scratch), listen(&scratch)).await;
    if let Err(error) = digits.and(tone) {
        eprintln!("error: {error}");
        process::exit(1);
    }
    println!("scratch {SCRATCH_SIZE}\nstate {}", DIGITS.state_size() + TONE.state_size());
    process::exit(0)
}
