//! What kernels lower their operators with.
//!
//! A model is lowered twice. The first pass only counts bytes and records when each buffer is alive. The
//! buffers are then placed, and the second pass writes the same steps with their final offsets.

use core::any::TypeId;
use core::ops::Range;

use zerocopy::{FromBytes, IntoBytes};

use super::work::{Buffer, NONE, Slot, Work};
use super::{Config, Mode, Node, Preserve};
use crate::backend::Backend;
use crate::error::{Cause, Result, refuse, require};
use crate::kernel::Routine;
use crate::plan::{ALIGNMENT, Header, Region, Reset, Span, Step};
use crate::shape::MAX_SIZE;
use crate::tensor::{Plain, TensorInfo};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Model,
    Plan,
    /// In the state region, but written only once an invocation.
    Preserved,
    /// In the state region, and open to change at any step.
    Variable,
    Buffer(u32),
}

impl Home {
    const FIXED: [Self; 4] = [Self::Model, Self::Plan, Self::Preserved, Self::Variable];

    fn encode(self) -> u32 {
        match self {
            Self::Model => 0,
            Self::Plan => 1,
            Self::Preserved => 2,
            Self::Variable => 3,
            Self::Buffer(index) => index + 4,
        }
    }

    fn decode(code: u32) -> Self {
        Self::FIXED.get(code as usize).copied().unwrap_or_else(|| Self::Buffer(code - 4))
    }
}

/// Bytes that steps can read or write. Their address may not be settled yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Value {
    home: Home,
    offset: usize,
    len: usize,
}

impl Value {
    /// No bytes, for a step that has no input.
    pub const EMPTY: Self = Self { home: Home::Plan, offset: 0, len: 0 };

    /// The size in bytes.
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Some of the bytes.
    pub fn slice(self, bytes: Range<usize>) -> Result<Self> {
        require(bytes.start <= bytes.end && bytes.end <= self.len, "a slice is out of bounds")?;
        Ok(Self { offset: self.offset + bytes.start, len: bytes.len(), ..self })
    }
}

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

/// The end of each part of the plan, and of the state, so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursors {
    pub tables: usize,
    pub resets: usize,
    pub steps: usize,
    pub state: usize,
}

/// Turns operators into steps.
pub struct PlanBuilder<'a, 'w> {
    pub(super) model: &'a [u8],
    pub(super) config: Config<'a>,
    pub(super) work: &'a mut Work<'w>,
    /// `None` in the first pass.
    pub(super) plan: Option<&'a mut [u8]>,
    pub(super) on_kernel: Option<&'a mut dyn FnMut(usize)>,
    pub(super) cursors: Cursors,
    /// Where the current subgraph's slots start.
    pub(super) first_slot: usize,
    /// The kernel and the operator that are being lowered.
    pub(super) kernel: u16,
    pub(super) operator: u32,
    /// Set when the kernel has taken over the next operator too.
    pub(super) absorbed_next: bool,
    /// The clock that lifetimes are measured by. A step takes two ticks: its streamed input may die at the
    /// first, and every other operand lasts through the second.
    step: u32,
    buffer_count: u32,
}

impl<'a, 'w> PlanBuilder<'a, 'w> {
    pub(super) fn new(model: &'a [u8], config: Config<'a>, work: &'a mut Work<'w>) -> Self {
        work.slots.fill(Slot { home: NONE, offset: 0, last_reader: 0 });
        let cursors = Cursors { tables: size_of::<Header>(), ..Cursors::default() };
        let (plan, absorbed_next) = (None, false);
        Self {
            model,
            config,
            work,
            plan,
            on_kernel: None,
            cursors,
            first_slot: 0,
            kernel: 0,
            operator: 0,
            absorbed_next,
            step: 0,
            buffer_count: 0,
        }
    }

    /// The back end that will run the plan.
    pub fn backend(&self) -> Backend {
        self.config.backend
    }

    /// Whether large tables are worth their memory: they are in flash or on a heap, and not in a small arena.
    pub fn tables_are_cheap(&self) -> bool {
        self.config.mode != Mode::Loaded
    }

    pub(super) fn slot(&mut self, index: u32) -> &mut Slot {
        &mut self.work.slots[self.first_slot + index as usize]
    }

    fn bind(&mut self, tensor: &TensorInfo, value: Value) -> Value {
        let slot = self.slot(tensor.index);
        (slot.home, slot.offset) = (value.home.encode(), value.offset as u32);
        value
    }

    /// Where `tensor` is, if it has a place yet.
    pub(super) fn find(&mut self, tensor: &TensorInfo) -> Result<Option<Value>> {
        let slot = *self.slot(tensor.index);
        let value = if slot.home != NONE {
            Value { home: Home::decode(slot.home), offset: slot.offset as usize, len: tensor.bytes()? }
        } else if let Some(data) = tensor.data {
            self.constant(data)?
        } else if tensor.is_variable {
            let fill = if tensor.element_bytes()? == 1 { tensor.zero_point()? as u8 } else { 0 };
            self.state(tensor.bytes()?, fill)?
        } else {
            return Ok(None);
        };
        Ok(Some(self.bind(tensor, value)))
    }

    /// The value of an input.
    pub fn value(&mut self, tensor: &TensorInfo) -> Result<Value> {
        self.find(tensor)?.ok_or(Cause::Invalid("a tensor is read before anything writes it"))
    }

    /// Room for an output.
    pub fn output(&mut self, tensor: &TensorInfo) -> Result<Value> {
        self.allocate(tensor, self.config.preserve == Preserve::Everything)
    }

    pub(super) fn allocate(&mut self, tensor: &TensorInfo, preserved: bool) -> Result<Value> {
        if tensor.is_variable || tensor.elements() == 0 {
            return self.value(tensor);
        }
        self.require_unwritten(tensor)?;
        let len = tensor.bytes()?;
        let value = if preserved { self.reserve_state(Home::Preserved, len)? } else { self.temporary(len)? };
        Ok(self.bind(tensor, value))
    }

    fn require_unwritten(&mut self, tensor: &TensorInfo) -> Result<()> {
        require(tensor.data.is_none() && self.slot(tensor.index).home == NONE, "a tensor is written twice")
    }

    /// Makes `value` the output `tensor` at no cost. Returns false if state is involved, which must be copied.
    pub fn alias(&mut self, tensor: &TensorInfo, value: Value) -> Result<bool> {
        require(tensor.bytes()? == value.len, "the input and the output differ in size")?;
        if tensor.is_variable || value.home == Home::Variable {
            return Ok(false);
        }
        if !value.is_empty() {
            self.require_unwritten(tensor)?;
        }
        self.bind(tensor, value);
        Ok(true)
    }

    /// Scratch memory that lasts from now until the last step that uses it.
    pub fn temporary(&mut self, len: usize) -> Result<Value> {
        refuse(len > MAX_SIZE, "an arena of 1 GiB or more")?;
        if self.plan.is_none() {
            self.work.push(Buffer {
                size: len as u32,
                first_step: self.step,
                last_step: self.step,
                offset: NONE,
                source: NONE,
                below_source: 0,
                above_source: 0,
                outliver: NONE,
            })?;
        }
        self.buffer_count += 1;
        Ok(Value { home: Home::Buffer(self.buffer_count - 1), offset: 0, len })
    }

    /// Memory that persists across invocations. A reset sets every byte to `fill`.
    pub fn state(&mut self, len: usize, fill: u8) -> Result<Value> {
        let value = self.reserve_state(Home::Variable, len)?;
        let reset = Reset { state: self.span(value), fill: fill.into() };
        let at = advance(&mut self.cursors.resets, size_of::<Reset>(), 1)?;
        self.store(at, &reset);
        Ok(value)
    }

    fn reserve_state(&mut self, home: Home, len: usize) -> Result<Value> {
        Ok(Value { home, offset: advance(&mut self.cursors.state, len, ALIGNMENT)?, len })
    }

    /// Bytes of the model. A built-in plan gets a copy, so that the model itself stays out of flash.
    pub(super) fn constant(&mut self, data: &[u8]) -> Result<Value> {
        if data.is_empty() {
            return Ok(Value::EMPTY);
        }
        if self.config.mode == Mode::BuiltIn {
            return self.table_value(data.len(), |table| {
                table.copy_from_slice(data);
                Ok(())
            });
        }
        let offset = data.as_ptr().addr() - self.model.as_ptr().addr();
        require(offset.is_multiple_of(4), "a constant is not aligned")?;
        Ok(Value { home: Home::Model, offset, len: data.len() })
    }

    /// Stores `len` precomputed values in the plan. `fill` runs only in the second pass, on zeros.
    pub fn table_value<T: Plain>(
        &mut self,
        len: usize,
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Value> {
        let len = len.saturating_mul(size_of::<T>());
        let offset = advance(&mut self.cursors.tables, len, align_of::<T>().max(4))?;
        if let Some(plan) = &mut self.plan {
            fill(<[T]>::mut_from_bytes(&mut plan[offset..offset + len]).unwrap_or_default())?;
        }
        Ok(Value { home: Home::Plan, offset, len })
    }

    /// Like [`PlanBuilder::table_value`], for a routine's parameters to point to.
    pub fn table<T: Plain>(&mut self, len: usize, fill: impl FnOnce(&mut [T]) -> Result<()>) -> Result<Span> {
        let value = self.table_value(len, fill)?;
        Ok(self.span(value))
    }

    /// Stores a copy of `values` in the plan.
    pub fn list<T: Plain>(&mut self, values: &[T]) -> Result<Span> {
        self.table(values.len(), |table| {
            table.copy_from_slice(values);
            Ok(())
        })
    }

    /// The address of `value`, for the parameters of the next step. Keeps the value alive until then.
    pub fn span(&mut self, value: Value) -> Span {
        let (region, base) = match value.home {
            Home::Model => (Region::Model, 0),
            Home::Plan => (Region::Plan, 0),
            Home::Preserved | Home::Variable => (Region::State, 0),
            Home::Buffer(index) => {
                let buffer = &mut self.work.buffers()[index as usize];
                buffer.last_step = buffer.last_step.max(self.step + 1);
                (Region::Scratch, if self.plan.is_some() { buffer.offset as usize } else { 0 })
            }
        };
        Span::new(region, base + value.offset, value.len)
    }

    /// The address of an input, for the parameters of the next step.
    pub fn read(&mut self, tensor: &TensorInfo) -> Result<Span> {
        let value = self.value(tensor)?;
        Ok(self.span(value))
    }

    /// Whether no operator after the current one reads `tensor`.
    pub fn is_last_use(&mut self, tensor: &TensorInfo) -> bool {
        tensor.data.is_none() && self.slot(tensor.index).last_reader <= self.operator
    }

    /// The next operator, if nothing else needs `node`'s one output, so that the two can become one step.
    pub fn sole_reader<'m>(&mut self, node: &Node<'m>) -> Result<Option<Node<'m>>> {
        let (output, next) = (node.output(0)?, node.index() + 1);
        if self.config.preserve == Preserve::Everything
            || output.is_variable
            || self.slot(output.index).last_reader as usize != next
        {
            return Ok(None);
        }
        let next = node.graph().node(next)?;
        Ok((next.input_indices().filter(|&index| index as u32 == output.index).count() == 1).then_some(next))
    }

    /// Says that the steps of this operator do the work of its [`sole_reader`](Self::sole_reader) too.
    pub fn absorb_next(&mut self) {
        self.absorbed_next = true;
    }

    /// Adds a step that runs `R`, which the kernel must list.
    pub fn emit<R: Routine>(&mut self, params: R::Params, spec: StepSpec) -> Result<()> {
        self.emit_erased(TypeId::of::<R>(), params.as_bytes(), spec, &|rows| R::reads(&params, rows))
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
        let wanted = (self.backend().piece_cost() / rows.cost.max(1)).max(1);
        let scratch = if scratch == 0 { Value::EMPTY } else { self.temporary(scratch.next_multiple_of(4))? };
        let mut step = Step {
            kernel: self.kernel,
            routine: routine as u8,
            backwards: 0,
            operator: self.operator,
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
        self.store(at, &step);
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
        let buffer = &mut self.work.buffers()[index as usize];
        if buffer.first_step != now || buffer.size as usize != output.len {
            return;
        }
        let (mut below, mut above) = (i32::MIN, i32::MIN);
        for done in (0..step.rows as usize).step_by(step.rows_per_piece as usize) {
            let rows = step.piece(done);
            let Some(read) = reads(rows.clone()) else { return };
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

    pub(super) fn store<T: IntoBytes + zerocopy::Immutable + ?Sized>(&mut self, at: usize, value: &T) {
        if let Some(plan) = &mut self.plan {
            plan[at..][..size_of_val(value)].copy_from_slice(value.as_bytes());
        }
    }
}

type Reads<'a> = &'a dyn Fn(Range<usize>) -> Option<Range<usize>>;

/// Takes `len` bytes at `cursor`, and returns their offset.
fn advance(cursor: &mut usize, len: usize, alignment: usize) -> Result<usize> {
    let start = cursor.next_multiple_of(alignment);
    refuse(start.saturating_add(len) > MAX_SIZE, "a plan or a state of 1 GiB or more")?;
    *cursor = start + len;
    Ok(start)
}
