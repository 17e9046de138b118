//! The C functions of the libraries that `flatling c-library` builds. `api.h` declares and documents them.
#![no_std]
#![allow(unsafe_code)]

use core::ffi::{CStr, c_char, c_int};
use core::mem::{self, MaybeUninit};
use core::{ptr, slice};

use flatling_runtime::{Cause, Error, Interpreter, Program, Progress, Resident};

const _: () = assert!(size_of::<Interpreter>() <= size_of::<[usize; 32]>(), "api.h must make more room");

const OK: c_int = 0;
const RUNNING: c_int = 1;
const ENDED_EARLY: c_int = 2;

fn status(result: Result<c_int, Error>) -> c_int {
    result.unwrap_or_else(|error| match error.cause {
        Cause::ArenaTooSmall { .. } => -2,
        Cause::InputNotSet(_) => -3,
        Cause::NoSuch(_) => -4,
        Cause::LoopLimit(_) => -5,
        _ => -1,
    })
}

fn finished(interpreter: &Interpreter) -> c_int {
    if interpreter.ended_early() { ENDED_EARLY } else { OK }
}

/// # Safety
/// `start` is null, or has `len` bytes for as long as the result is used.
unsafe fn memory(start: *mut u8, len: usize) -> &'static mut [u8] {
    // SAFETY: that is the condition.
    unsafe { if start.is_null() { &mut [] } else { slice::from_raw_parts_mut(start, len) } }
}

fn start(place: &mut MaybeUninit<Interpreter<'static>>, made: Result<Interpreter<'static>, Error>) -> c_int {
    status(made.map(|interpreter| _ = place.write(interpreter)).map(|()| OK))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn flatling_init(
    place: &mut MaybeUninit<Interpreter<'static>>,
    model: &Program<'static>,
    arena: *mut u8,
    len: usize,
) -> c_int {
    // SAFETY: the caller gives the arena to the interpreter.
    start(place, Interpreter::new(*model, unsafe { memory(arena, len) }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn flatling_init_shared(
    place: &mut MaybeUninit<Interpreter<'static>>,
    model: &Program<'static>,
    state: *mut u8,
    state_len: usize,
    scratch: *mut u8,
    scratch_len: usize,
) -> c_int {
    // SAFETY: the caller gives the state to the interpreter, and the scratch memory for each of its turns.
    let (state, scratch) = unsafe { (memory(state, state_len), memory(scratch, scratch_len)) };
    let attached = Resident::new(*model, state).and_then(|mut resident| {
        // SAFETY: it points to the state and the program, which outlast `resident`, and not to `resident` itself.
        resident
            .attach(scratch)
            .map(|brief| unsafe { mem::transmute::<Interpreter, Interpreter<'static>>(brief) })
    });
    start(place, attached)
}

#[unsafe(no_mangle)]
extern "C" fn flatling_input(interpreter: &mut Interpreter, position: usize) -> *mut u8 {
    interpreter.input(position).map_or(ptr::null_mut(), |input| input.into_bytes().as_mut_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn flatling_invoke(interpreter: &mut Interpreter) -> c_int {
    status(interpreter.invoke().map(|()| finished(interpreter)))
}

#[unsafe(no_mangle)]
extern "C" fn flatling_step(interpreter: &mut Interpreter) -> c_int {
    status(
        interpreter
            .step()
            .map(|progress| if progress == Progress::Running { RUNNING } else { finished(interpreter) }),
    )
}

#[unsafe(no_mangle)]
extern "C" fn flatling_output(interpreter: &Interpreter, position: usize) -> *const u8 {
    interpreter.output(position).map_or(ptr::null(), |output| output.as_bytes().as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn flatling_reset(interpreter: &mut Interpreter) -> c_int {
    status(interpreter.reset().map(|()| OK))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn flatling_select_signature(interpreter: &mut Interpreter, key: *const c_char) -> c_int {
    // SAFETY: the caller gives a string.
    let key = unsafe { CStr::from_ptr(key) }.to_str().map_err(|_| Cause::NoSuch("signature").into());
    status(key.and_then(|key| interpreter.select_signature(key)).map(|()| OK))
}

/// A panic, which only damaged memory can cause, ends in the firmware's own fault handler.
#[cfg(target_os = "none")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: the instruction traps.
    unsafe {
        #[cfg(target_arch = "arm")]
        core::arch::asm!("udf #0", options(noreturn));
        #[cfg(target_arch = "riscv32")]
        core::arch::asm!("unimp", options(noreturn));
    }
}
