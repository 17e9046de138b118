//! What a model costs on an emulated core.

use std::path::Path;

use anyhow::{Context, Result};

use crate::board::{Board, Core};
use crate::firmware::run_checked;

/// The cost of one invocation.
#[derive(Debug)]
pub struct Cost {
    /// Emulated instructions, to within one tick of the board's timer.
    pub instructions: usize,
    /// Bytes of arena.
    pub arena: usize,
    /// Bytes of stack to invoke.
    pub stack: usize,
    /// Bytes of stack to make the interpreter.
    pub load_stack: usize,
    /// Bytes of the whole firmware, with the model and one sample.
    pub flash: usize,
    /// Each operator's position and kernel, with its instructions.
    pub operators: Vec<(String, usize)>,
}

impl Cost {
    /// Runs `model` on `core`, and checks its outputs against the host's.
    pub fn measure(model: &Path, core: Core, is_loaded: bool) -> Result<Self> {
        let features: &[&str] = if is_loaded { &["profile", "loaded"] } else { &["profile"] };
        let (image, printed) = run_checked(model, core, Board::of(core), features)?;
        let instructions = |ticks: usize| (ticks as f64 * Board::of(core).instructions_per_tick) as usize;
        let operator = |line: &str| {
            let (name, ticks) = line.rsplit_once(' ').context("an operator has no count")?;
            Ok((name.to_owned(), instructions(ticks.parse()?)))
        };
        Ok(Self {
            instructions: instructions(printed.number("ticks")?),
            arena: printed.number("arena")?,
            stack: printed.number("stack")?,
            load_stack: printed.number("load_stack")?,
            flash: image.flash_bytes,
            operators: printed.all("operator").map(operator).collect::<Result<_>>()?,
        })
    }
}
