//! Running a file on this machine.

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result};
use flatling_converter::{plan_for_host, read_file};
use flatling_runtime::owned::{Model, Options, OwnedInterpreter};
use flatling_runtime::{HeapArena, Interpreter, Threads};

/// A model that is planned as the bindings plan it, so a file whose shapes are missing or stale runs too.
pub struct Hosted {
    planned: OwnedInterpreter,
    arena: HeapArena,
    threads: Threads,
}

impl Hosted {
    pub fn open(path: &Path, threads: NonZeroUsize) -> Result<Self> {
        Self::new(read_file(path)?, threads).with_context(|| path.display().to_string())
    }

    pub fn new(file: Vec<u8>, threads: NonZeroUsize) -> Result<Self> {
        let planned = plan(file)?;
        let arena = HeapArena::try_new(planned.program()?.arena_size())?;
        Ok(Self { planned, arena, threads: Threads::new(threads)? })
    }

    pub fn model(&self) -> Model {
        self.planned.model().clone()
    }

    /// An interpreter in its first state.
    pub fn interpreter(&mut self) -> Result<Interpreter<'_>> {
        let mut interpreter = Interpreter::new(self.planned.program()?, &mut self.arena)?;
        interpreter.set_threads(&mut self.threads);
        Ok(interpreter)
    }
}

fn plan(file: Vec<u8>) -> Result<OwnedInterpreter> {
    Ok(OwnedInterpreter::new(Model::new(file)?, Options::default())?)
}

/// `file`, with its shapes repaired if they are missing or stale.
pub fn with_shapes(file: Vec<u8>) -> Result<Vec<u8>> {
    Ok(plan(file)?.program()?.model().to_vec())
}

/// For a file that firmware refuses: a line with the way out, if only its shapes are at fault.
pub fn advice(file: Vec<u8>) -> &'static str {
    match plan_for_host(&file).is_err() && plan(file).is_ok() {
        true => {
            "\nits shapes are missing or stale, which only firmware minds: `flatling convert` repairs them"
        }
        false => "",
    }
}
