//! Checks the cases in the host's file `on_target.cases`, with every kernel linked.
//!
//! Two more chunks follow each case: the size of the arena that the host says loading needs, and the
//! built-in plan that the host made. Both ways must give the recorded results and stay inside their arena.
#![no_std]
#![no_main]

use board::entry;
use flatling_cases::{Case, take_chunk};
use flatling_runtime::{Arena, Backend, Cause, Error, Interpreter, Program, kernels};
use semihosting::io::Read;
use semihosting::{fs, println};

const GUARD: [u8; 64] = [0xa5; 64];

struct Memory {
    file: Arena<{ 2048 << 10 }>,
    plan: Arena<{ 512 << 10 }>,
    arena: Arena<{ 512 << 10 }>,
}

static mut MEMORY: Memory = Memory { file: Arena::new(), plan: Arena::new(), arena: Arena::new() };

#[entry]
fn main() -> ! {
    // SAFETY: the entry point runs once, so this is the only reference.
    let memory = unsafe { &mut *core::ptr::addr_of_mut!(MEMORY) };
    let mut file = fs::File::open(c"on_target.cases").unwrap();
    let len = file.metadata().unwrap().len() as usize;
    file.read_exact(&mut memory.file[..len]).unwrap();

    let (mut rest, mut passed, mut failed) = (&memory.file[..len], 0, 0);
    while let Some(case) = Case::take(&mut rest) {
        let size = u32::from_le_bytes(take_chunk(&mut rest).unwrap().try_into().unwrap()) as usize;
        let plan = take_chunk(&mut rest).unwrap();
        memory.plan[..plan.len()].copy_from_slice(plan);
        let program = Program::from_parts(&[], &memory.plan[..plan.len()], kernels::ALL);

        let short = Interpreter::load(case.model, kernels::ALL, &mut memory.arena[..size - 1]).err();
        let is_exact =
            matches!(short, Some(Error { cause: Cause::ArenaTooSmall { needed, .. }, .. }) if needed <= size);
        if !is_exact {
            println!(
                "{}: the host says that the arena needs {size} bytes, but one less gives {short:?}",
                case.name
            );
        }
        let loaded = check(&case, None, &mut memory.arena, size);
        let built_in = check(&case, Some(program), &mut memory.arena, program.arena_size());
        *if is_exact && loaded && built_in { &mut passed } else { &mut failed } += 1;
    }
    println!("backend {}\npassed {passed}", Backend::native());
    board::exit((failed > 0).into())
}

/// Runs `case` in `size` bytes of `memory`, between guard bytes. Without a `program`, its model is loaded.
fn check(case: &Case, program: Option<Program>, memory: &mut [u8], size: usize) -> bool {
    let memory = &mut memory[..size + 2 * GUARD.len()];
    // The arena starts dirty too, so that reading what was never written shows.
    memory.fill(GUARD[0]);
    let arena = &mut memory[GUARD.len()..][..size];
    let (way, interpreter) = match program {
        Some(program) => ("built in", Interpreter::new(program, arena)),
        None => ("loaded", Interpreter::load(case.model, kernels::ALL, arena)),
    };
    let result = interpreter.map_err(Into::into).and_then(|mut interpreter| case.check(&mut interpreter));
    let is_guarded = memory.starts_with(&GUARD) && memory.ends_with(&GUARD);
    match &result {
        Err(failure) => println!("{}, {way}: {failure}", case.name),
        Ok(()) if !is_guarded => println!("{}, {way}: wrote outside the arena", case.name),
        Ok(()) => {}
    }
    result.is_ok() && is_guarded
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    println!("{info}");
    board::exit(2)
}
