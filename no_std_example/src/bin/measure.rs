//! Invokes any model once, on the sample at the start of the data. `cargo xtask firmware` builds this.
#![no_std]
#![no_main]

use board::{Stopwatch, entry, print, print_figure};
use flatling_runtime::{Arena, Error, Interpreter, Progress};

const SAMPLES: &[u8] = include_bytes!(env!("FLATLING_SAMPLES"));

#[cfg(not(feature = "loaded"))]
mod model {
    use flatling_runtime::{Error, Interpreter, Program};

    const MODEL: Program = flatling_macros::include_model!(env!("FLATLING_MODEL"));
    pub const ARENA_SIZE: usize = MODEL.arena_size();

    pub fn open(arena: &mut [u8]) -> Result<Interpreter<'_>, Error> {
        Interpreter::new(MODEL, arena)
    }
}

#[cfg(feature = "loaded")]
mod model {
    use flatling_macros::{arena_for, kernels_for};
    use flatling_runtime::{Aligned, Error, Interpreter};

    static MODEL: &Aligned<[u8]> = &Aligned(*include_bytes!(env!("FLATLING_MODEL")));
    pub const ARENA_SIZE: usize = arena_for!(env!("FLATLING_MODEL"));

    pub fn open(arena: &mut [u8]) -> Result<Interpreter<'_>, Error> {
        Interpreter::load(core::hint::black_box(MODEL), kernels_for!(env!("FLATLING_MODEL")), arena)
    }
}

/// A tool that watches the program counter measures what lies between two calls of this.
// SAFETY: no other symbol has this name.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn bench_mark() {
    // SAFETY: there is no instruction. Its presence keeps the function and its calls.
    unsafe { core::arch::asm!("") };
}

static mut ARENA: Arena<{ model::ARENA_SIZE }> = Arena::new();

#[entry]
fn main() -> ! {
    // SAFETY: the entry point runs once, so this is the only reference.
    let arena = unsafe { &mut *core::ptr::addr_of_mut!(ARENA) };
    board::exit(measure(arena).is_err().into())
}

fn measure(arena: &mut [u8]) -> Result<(), Error> {
    if cfg!(feature = "profile") {
        let stack = board::stack_use::<8192>(&mut || _ = core::hint::black_box(model::open(arena)));
        print_figure("load_stack", stack as u32);
    }
    let mut interpreter = model::open(arena)?;
    set_inputs(&mut interpreter)?;
    bench_mark();
    let result = interpreter.invoke();
    bench_mark();
    result?;

    for index in 0..interpreter.outputs().len() {
        print("output_");
        board::print_number(index as u32);
        print(" ");
        board::print_hex(interpreter.output(index)?.as_bytes());
        print("\n");
    }
    print_figure("arena", model::ARENA_SIZE as u32);
    print("backend ");
    print(interpreter.backend().name());
    print("\n");
    if cfg!(feature = "profile") { profile(&mut interpreter) } else { Ok(()) }
}

fn set_inputs(interpreter: &mut Interpreter) -> Result<(), Error> {
    let mut rest = SAMPLES;
    for index in 0..interpreter.inputs().len() {
        let input = interpreter.input(index)?.into_bytes();
        input.copy_from_slice(&rest[..input.len()]);
        rest = &rest[input.len()..];
    }
    Ok(())
}

/// Prints the ticks and the stack of an invocation, then the ticks of each run of one operator's steps.
fn profile(interpreter: &mut Interpreter) -> Result<(), Error> {
    let (mut stopwatch, mut ticks, mut result) = (Stopwatch::start(), 0, Ok(()));
    set_inputs(interpreter)?;
    let stack = board::stack_use::<1024>(&mut || {
        stopwatch.lap();
        result = interpreter.invoke();
        ticks = stopwatch.lap();
    });
    result?;
    print_figure("ticks", ticks);
    print_figure("stack", stack as u32);

    set_inputs(interpreter)?;
    let mut progress = Progress::Running;
    while let (Progress::Running, Some(step)) = (progress, interpreter.upcoming()) {
        stopwatch.lap();
        while progress == Progress::Running
            && interpreter.upcoming().is_some_and(|next| next.operator == step.operator)
        {
            progress = interpreter.step()?;
        }
        let ticks = stopwatch.lap();
        print("operator ");
        board::print_number(step.operator as u32);
        print(" ");
        print_figure(step.kernel.name(), ticks);
    }
    Ok(())
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    board::exit(2)
}
