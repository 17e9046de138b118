//! Runs a program in the caller's memory.

use crate::arena::{self, Memory};
use crate::backend::Backend;
use crate::error::{ArenaKind, Cause, Error, OperatorSite, Result};
use crate::kernel::Kernel;
use crate::piece::{Flow, Piece};
use crate::plan::{Entry, PortRecord, Region, Step};
use crate::port::{Input, Key, Output, Port};
use crate::prepare::{self, Config, Sizes};
use crate::program::{Program, StepInfo};

/// A model with its persistent memory, but no scratch arena. Models that take turns can share one of those.
pub struct Resident<'a> {
    program: Program<'a>,
    state: &'a mut [u8],
}

impl<'a> Resident<'a> {
    /// Gives a prepared model its state, in `persistent`.
    pub fn new(program: Program<'a>, persistent: &'a mut [u8]) -> Result<Self, Error> {
        let backend = program.backend()?;
        if !backend.is_available() {
            return Err(Cause::WrongBackend(backend).into());
        }
        let state = arena::take(persistent, program.state_size(), ArenaKind::Persistent)?;
        state.fill(0);
        for reset in program.resets()? {
            state[reset.state.range()].fill(reset.fill as u8);
        }
        Ok(Self { program, state })
    }

    /// Prepares `model`, keeping its plan and state in `persistent`. `scratch` is free again afterwards.
    pub fn load(
        model: &'a [u8],
        config: Config<'a>,
        persistent: &'a mut [u8],
        scratch: &mut [u8],
    ) -> Result<Self, Error> {
        let measured =
            prepare::measure_in(model, config, scratch, ArenaKind::Scratch, Sizes::loaded_scratch)?;
        let sizes = measured.sizes;
        let scratch = arena::take(scratch, sizes.loaded_scratch(), ArenaKind::Scratch)?;
        let persistent = arena::take(persistent, sizes.loaded_persistent(), ArenaKind::Persistent)?;
        Self::finish_loading(&measured, persistent, scratch)
    }

    fn finish_loading(
        measured: &prepare::Measured<'a>,
        persistent: &'a mut [u8],
        work: &mut [u8],
    ) -> Result<Self, Error> {
        let (plan, state) = persistent.split_at_mut(measured.sizes.plan);
        Self::new(measured.write(work, plan, &mut |_| {})?, state)
    }

    /// An interpreter that has `scratch` until it is dropped. The state carries over from the last one.
    pub fn attach<'s>(&'s mut self, scratch: &'s mut [u8]) -> Result<Interpreter<'s>, Error> {
        Resident { program: self.program, state: &mut *self.state }.into_interpreter(scratch)
    }

    fn into_interpreter(self, scratch: &'a mut [u8]) -> Result<Interpreter<'a>, Error> {
        let Self { program, state } = self;
        let scratch = arena::take(scratch, program.scratch_size(), ArenaKind::Scratch)?;
        let mut interpreter = Interpreter {
            program,
            memory: Memory::new(program.model, program.plan, state, scratch),
            backend: program.backend()?,
            keeps_inputs: program.header()?.keeps_inputs != 0,
            entry: program.entries()?.first().ok_or(Cause::NoSuch("signature"))?,
            phase: Phase::Idle,
            unset_inputs: 0,
            next_step: 0,
            rows_done: 0,
            flow: Flow::default(),
            #[cfg(feature = "std")]
            threads: None,
        };
        interpreter.forget_inputs();
        Ok(interpreter)
    }
}

/// Whether an invocation has more to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Progress {
    /// Call [`Interpreter::step`] again.
    Running,
    /// The invocation is over, and the outputs are ready unless it [`ended_early`](Interpreter::ended_early).
    Done,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    Running,
    Done,
}

/// A model that is ready to run.
///
/// Inputs and outputs share memory with everything between them. So set every input before each
/// invocation, and read the outputs before setting the next input. Anything else is an error.
pub struct Interpreter<'a> {
    program: Program<'a>,
    memory: Memory<'a>,
    backend: Backend,
    keeps_inputs: bool,
    entry: &'a Entry,
    phase: Phase,
    /// A bit for each of the first 32 inputs.
    unset_inputs: u32,
    /// An offset in the plan.
    next_step: usize,
    rows_done: usize,
    flow: Flow,
    #[cfg(feature = "std")]
    threads: Option<&'a mut crate::Threads>,
}

impl<'a> Interpreter<'a> {
    /// Prepares `model` with the given kernels. Everything is kept in `arena`, and the weights stay where they are.
    ///
    /// `flatling inspect` gives the arena's size, and so does the error if it is too small.
    pub fn load(model: &'a [u8], kernels: &'a [Kernel], arena: &'a mut [u8]) -> Result<Self, Error> {
        Self::load_with(model, Config::new(kernels), arena)
    }

    /// Like [`Interpreter::load`], with every choice open.
    pub fn load_with(model: &'a [u8], config: Config<'a>, arena: &'a mut [u8]) -> Result<Self, Error> {
        let measured = prepare::measure_in(model, config, arena, ArenaKind::Whole, Sizes::loaded_arena)?;
        let arena = arena::take(arena, measured.sizes.loaded_arena(), ArenaKind::Whole)?;
        let (scratch, persistent) = arena.split_at_mut(measured.sizes.loaded_scratch());
        Resident::finish_loading(&measured, persistent, scratch)?.into_interpreter(scratch)
    }

    /// Runs a model that is already prepared.
    pub fn new(program: Program<'a>, arena: &'a mut [u8]) -> Result<Self, Error> {
        let (state, scratch) =
            arena::take(arena, program.arena_size(), ArenaKind::Whole)?.split_at_mut(program.state_size());
        Resident::new(program, state)?.into_interpreter(scratch)
    }

    /// Runs the signature at `entry` on `state` as it is. The caller has already written the inputs.
    #[cfg(feature = "std")]
    pub(crate) fn resume(
        program: Program<'a>,
        entry: usize,
        state: &'a mut [u8],
        scratch: &'a mut [u8],
    ) -> Result<Self, Error> {
        let mut interpreter = Resident { program, state }.into_interpreter(scratch)?;
        interpreter.entry = program.entries()?.get(entry).ok_or(Cause::NoSuch("signature"))?;
        interpreter.unset_inputs = 0;
        Ok(interpreter)
    }

    /// Lets `threads` share the large layers of a [`Mode::Hosted`](crate::Mode) plan.
    #[cfg(feature = "std")]
    pub fn set_threads(&mut self, threads: &'a mut crate::Threads) {
        self.threads = Some(threads);
    }

    /// The back end that does the arithmetic.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// The prepared model.
    pub fn program(&self) -> Program<'a> {
        self.program
    }

    /// The names of the model's signatures, the main graph's first. That one is empty if it has none.
    pub fn signatures(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let program = self.program;
        let name = move |entry: &Entry| str::from_utf8(program.constants(entry.name).ok()?).ok();
        program.entries().unwrap_or_default().iter().map(move |entry| name(entry).unwrap_or_default())
    }

    /// Makes inputs, outputs and invocations refer to another signature. All signatures share the state.
    pub fn select_signature(&mut self, name: &str) -> Result<(), Error> {
        let index = self.signatures().position(|other| other == name).ok_or(Cause::NoSuch("signature"))?;
        self.entry = &self.program.entries()?[index];
        self.phase = Phase::Idle;
        self.forget_inputs();
        Ok(())
    }

    fn ports(&self, skip: usize, take: usize) -> impl ExactSizeIterator<Item = Port<'a>> + use<'a> {
        let program = self.program;
        let records = program.constants::<PortRecord>(self.entry.ports).unwrap_or_default();
        records.iter().skip(skip).take(take).map(move |record| program.port(record))
    }

    /// The inputs, in order.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = Port<'a>> + use<'a> {
        self.ports(0, self.entry.inputs.into())
    }

    /// The outputs, in order.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = Port<'a>> + use<'a> {
        self.ports(self.entry.inputs.into(), self.entry.outputs.into())
    }

    /// An input to set, by position or name. This ends the last results, and any unfinished invocation.
    pub fn input(&mut self, key: impl Key) -> Result<Input<'_>, Error> {
        let (index, port) = find(self.inputs(), key, "input")?;
        self.phase = Phase::Idle;
        let bytes =
            if port.record.data.is_empty() { &mut [] } else { self.memory.write(port.record.data)? };
        Ok(Input { port, bytes, unset: (&mut self.unset_inputs, 1u32.unbounded_shl(index as u32)) })
    }

    /// An output of the last invocation, by position or name.
    pub fn output(&self, key: impl Key) -> Result<Output<'_>, Error> {
        self.result(find(self.outputs(), key, "output")?.1)
    }

    /// Any tensor after an invocation, by its index in the file. Needs [`Preserve::Everything`](crate::Preserve).
    pub fn tensor(&self, index: usize) -> Result<Output<'_>, Error> {
        let skip = index.saturating_add(usize::from(self.entry.inputs) + usize::from(self.entry.outputs));
        self.result(self.ports(skip, 1).next().ok_or(Cause::NoSuch("preserved tensor"))?)
    }

    fn result(&self, port: Port<'a>) -> Result<Output<'_>, Error> {
        if self.phase != Phase::Done {
            return Err(Cause::NoOutputs.into());
        }
        if self.ended_early() && port.record.data.region_index() == Region::Scratch as usize {
            return Err(Cause::EndedEarly.into());
        }
        Ok(Output { port, bytes: self.memory.read(port.record.data)? })
    }

    /// Whether an operator, such as `CIRCULAR_BUFFER`, ended the last invocation to wait for more input.
    /// Only outputs that are variables can be read then.
    pub fn ended_early(&self) -> bool {
        self.phase == Phase::Done && self.next_step > self.entry.end_step as usize
    }

    /// Puts the model's state back to how it was before the first invocation.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.phase = Phase::Idle;
        for reset in self.program.resets()? {
            self.memory.write(reset.state)?.fill(reset.fill as u8);
        }
        Ok(())
    }

    /// Runs the model, or finishes the invocation that [`Interpreter::step`] began.
    pub fn invoke(&mut self) -> Result<(), Error> {
        self.advance::<false>().map(drop)
    }

    /// Does a bounded piece of an invocation, so that firmware can do other work in between.
    pub fn step(&mut self) -> Result<Progress, Error> {
        self.advance::<true>()
    }

    #[inline]
    fn advance<const PAUSES: bool>(&mut self) -> Result<Progress, Error> {
        if self.phase != Phase::Running {
            self.begin()?;
        }
        let end = self.entry.end_step as usize;
        while self.next_step < end {
            if let Err(cause) = self.run_piece() {
                return Err(self.abandon(cause));
            }
            if PAUSES && self.next_step < end {
                return Ok(Progress::Running);
            }
        }
        self.phase = Phase::Done;
        Ok(Progress::Done)
    }

    /// What the next call of [`Interpreter::step`] will work on, for timing or tracing each operator.
    pub fn upcoming(&self) -> Option<StepInfo<'a>> {
        let offset =
            if self.phase == Phase::Running { self.next_step } else { self.entry.first_step as usize };
        let (step, ..) = self.program.step(offset).ok().filter(|_| offset < self.entry.end_step as usize)?;
        Some(self.program.describe(step))
    }

    fn begin(&mut self) -> Result<()> {
        if self.unset_inputs != 0 {
            return Err(Cause::InputNotSet(self.unset_inputs.trailing_zeros() as usize));
        }
        self.forget_inputs();
        (self.phase, self.next_step, self.rows_done) = (Phase::Running, self.entry.first_step as usize, 0);
        self.flow = Flow::default();
        #[cfg(feature = "std")]
        self.threads.iter().for_each(|threads| threads.begin_invocation());
        Ok(())
    }

    fn forget_inputs(&mut self) {
        self.unset_inputs =
            if self.keeps_inputs { 0 } else { !u32::MAX.unbounded_shl(self.entry.inputs.into()) };
    }

    #[inline]
    fn run_piece(&mut self) -> Result<()> {
        let (step, routine, params) = self.program.step(self.next_step)?;
        let rows = step.piece(self.rows_done);
        let rows_done = self.rows_done + rows.len();
        let mut piece = Piece {
            rows,
            is_first: self.rows_done == 0,
            backend: self.backend,
            step,
            memory: &mut self.memory,
            window: 0..step.input.len(),
            flow: &mut self.flow,
            #[cfg(hosted)]
            threads: self.threads.as_deref(),
        };
        (routine.run)(params, &mut piece)?;
        if rows_done < step.rows as usize {
            self.rows_done = rows_done;
        } else {
            self.rows_done = 0;
            self.next_step = match core::mem::take(&mut self.flow.jump) {
                0 => self.next_step + size_of::<Step>() + routine.params_bytes,
                target => target as usize,
            };
        }
        Ok(())
    }

    #[cold]
    fn abandon(&mut self, cause: Cause) -> Error {
        let mut error = Error::from(cause);
        if let Some(StepInfo { subgraph, operator, kernel, .. }) = self.upcoming() {
            error.subgraph = subgraph as u16;
            error.operator = Some(OperatorSite::new(operator, kernel.operator, kernel.custom_name));
        }
        self.phase = Phase::Idle;
        error
    }
}

fn find<'a>(
    ports: impl Iterator<Item = Port<'a>>,
    key: impl Key,
    kind: &'static str,
) -> Result<(usize, Port<'a>)> {
    ports.enumerate().find(|(index, port)| key.picks(*index, port)).ok_or(Cause::NoSuch(kind))
}
