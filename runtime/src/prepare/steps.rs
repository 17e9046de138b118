//! Adds steps to the plan, and records how far each one's output may overlap its input.

use core::any::TypeId;
use core::ops::Range;

use super::builder::advance;
use super::value::Home;
use super::{PlanBuilder, Value};
use crate::error::{Cause, Result, refuse, require};
use crate::kernel::Routine;
use crate::plan::{Span, Step};
use crate::shape::MAX_SIZE;

/// Like [`Backend::piece_cost`](crate::Backend), where memory is plentiful and cores are fast.
const HOSTED_PIECE_COST: usize = 1 << 18;

/// How a step's output divides into pieces.
#[derive(Clone, Copy)]
pub struct Rows {
    /// The number of equal rows in the output.
    pub count: usize,
    /// Every piece but one has a multiple of this many.
    pub multiple: usize,
    /// About how many cycles a row takes on a small core.
    pub cost: usize,
}

impl Rows {
    /// A step that runs in one piece.
    pub const WHOLE: Self = Self::new(1, 1);

    /// `count` rows of `cost` each, in any grouping.
    pub const fn new(count: usize, cost: usize) -> Self {
        Self { count, multiple: 1, cost }
    }
}

/// The operands of a step that the planner manages.
#[derive(Clone, Copy)]
pub struct StepSpec {
    /// The input that the routine's `reads` refers to.
    pub input: Value,
    /// What the rows add up to.
    pub output: Value,
    /// Bytes of scratch memory.
    pub scratch: usize,
    /// How the work divides.
    pub rows: Rows,
}

impl StepSpec {
    /// A step with no scratch memory.
    pub const fn new(input: Value, output: Value, rows: Rows) -> Self {
        Self { input, output, scratch: 0, rows }
    }
}

/// How a routine goes through its input.
struct Reads<'a> {
    window: &'a dyn Fn(Range<usize>) -> Option<Range<usize>>,
    is_ordered: bool,
}

impl PlanBuilder<'_, '_> {
    /// Adds a step that runs `R`, which the kernel must list.
    pub fn emit<R: Routine>(&mut self, params: R::Params, spec: StepSpec) -> Result<()> {
        self.emit_erased(
            TypeId::of::<R>(),
            bytemuck::bytes_of(&params),
            spec,
            Reads { window: &|rows| R::reads(&params, rows), is_ordered: R::IS_ORDERED },
        )
    }

    fn emit_erased(&mut self, routine: TypeId, params: &[u8], spec: StepSpec, reads: Reads) -> Result<()> {
        let StepSpec { input, output, scratch, rows } = spec;
        if rows.count == 0 {
            return Ok(());
        }
        let routines = self.config.kernels[usize::from(self.kernel)].routines;
        let routine = routines.iter().position(|listed| listed.id == routine);
        let routine = routine.ok_or(Cause::Invalid("the kernel does not list the routine that it uses"))?;
        require(output.len.is_multiple_of(rows.count), "the output does not divide into rows")?;
        let piece_cost = if self.is_hosted() { HOSTED_PIECE_COST } else { self.backend().piece_cost() };
        let wanted = (piece_cost / rows.cost.max(1)).max(1);
        refuse(scratch > MAX_SIZE, "an arena of 1 GiB or more")?;
        let scratch = if scratch == 0 { Value::EMPTY } else { self.temporary(scratch.next_multiple_of(4))? };
        let mut step = Step {
            kernel: self.kernel,
            routine: routine as u8,
            backwards: 0,
            site: self.site,
            rows: rows.count as u32,
            rows_per_piece: wanted.next_multiple_of(rows.multiple).min(rows.count) as u32,
            input: self.streamed_span(input),
            output_row: self.span(output).at(0..output.len / rows.count),
            scratch: self.span(scratch),
        };
        if self.plan.is_none() {
            self.allow_overlap(&step, input, output, reads);
        } else if let (Home::Buffer(source), Home::Buffer(index)) = (input.home, output.home)
            && step.input.overlaps(step.output(0..rows.count))
        {
            let [source, output] = [source, index].map(|index| self.work.buffers()[index as usize]);
            let distance = i64::from(source.offset) - i64::from(output.offset);
            step.backwards = (distance < output.below_source.into()).into();
        }
        let at = advance(&mut self.cursors.steps, size_of::<Step>() + params.len().next_multiple_of(4), 1)?;
        self.store(at, &[step]);
        self.store(at + size_of::<Step>(), params);
        self.step += 2;
        Ok(())
    }

    /// Like [`PlanBuilder::span`], but the value may die row by row during the step.
    fn streamed_span(&mut self, value: Value) -> Span {
        let Home::Buffer(index) = value.home else { return self.span(value) };
        let last_step = self.work.buffers()[index as usize].last_step.max(self.step);
        let span = self.span(value);
        self.work.buffers()[index as usize].last_step = last_step;
        span
    }

    /// Records how closely a new output may follow the input that it is computed from.
    fn allow_overlap(&mut self, step: &Step, input: Value, output: Value, reads: Reads) {
        let (Home::Buffer(source), Home::Buffer(index)) = (input.home, output.home) else { return };
        let now = self.step;
        let source_size = self.work.buffers()[source as usize].size;
        let buffer = &mut self.work.buffers()[index as usize];
        if buffer.first_step != now || buffer.size as usize != output.len {
            return;
        }
        let pieces = step.rows.div_ceil(step.rows_per_piece);
        let Some(allowance) = self.overlap_allowance.checked_sub(pieces) else { return };
        self.overlap_allowance = allowance;
        let (mut below, mut above) =
            (i32::MIN, if reads.is_ordered { source_size.cast_signed() } else { i32::MIN });
        for done in (0..step.rows as usize).step_by(step.rows_per_piece as usize) {
            let rows = step.piece(done);
            let Some(read) = (reads.window)(rows.clone()) else { return };
            let (row, position) = (step.output_row.len(), |bytes| (input.offset + bytes) as i32);
            below = below.max((rows.end * row) as i32 - position(read.start));
            above = above.max(position(read.end) - (rows.start * row) as i32);
        }
        (buffer.source, buffer.below_source, buffer.above_source) = (source, below, above);
    }

    /// Separates what came before from what follows, as a step would.
    pub(super) fn tick(&mut self) {
        self.step += 2;
    }
}
