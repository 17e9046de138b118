//! What kernels lower their operators with.
//!
//! A model is lowered twice. The first pass only counts bytes and records when each buffer is alive. The
//! buffers are then placed, and the second pass writes the same steps with their final offsets.

use super::value::Home;
use super::work::{Buffer, NONE, Slot, Work};
use super::{Config, Mode, Value};
use crate::backend::Backend;
use crate::error::{Cause, Error, Result, refuse, require};
use crate::ops::linear::padded::FusedPad;
use crate::plain;
use crate::plan::{ALIGNMENT, Header, Region, Reset, Site, Span};
use crate::shape::MAX_SIZE;
use crate::tensor::Plain;

/// The work that any model may take, in units of about one look at a tensor...
const BASE_BUDGET: u32 = 1 << 17;
/// ...and what each of its bytes adds. Only a file that refers to its own parts over and over needs more.
const BUDGET_PER_BYTE: u32 = 4;
/// How many pieces are examined for overlap. Steps beyond that get separate buffers.
const OVERLAP_ALLOWANCE: u32 = 1 << 22;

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
    pub(super) site: Site,
    /// Set when the kernel has taken over the next operator too.
    pub(super) absorbed_next: bool,
    /// For the next operator that is lowered.
    pub(super) fused_pad: Option<FusedPad>,
    /// The clock that lifetimes are measured by. A step takes two ticks: its streamed input may die at the
    /// first, and every other operand lasts through the second.
    pub(super) step: u32,
    pub(super) buffer_count: u32,
    /// How many calls deep the current subgraph is.
    pub(super) depth: u8,
    /// What went wrong in a called subgraph. The caller's kernel can hand on only the cause.
    pub(super) callee_error: Option<Error>,
    pub(super) overlap_allowance: u32,
    budget: u32,
    #[cfg(feature = "std")]
    pub(super) memo: super::memo::Memo,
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
            site: Site::default(),
            absorbed_next,
            fused_pad: None,
            step: 0,
            buffer_count: 0,
            depth: 0,
            callee_error: None,
            overlap_allowance: OVERLAP_ALLOWANCE,
            budget: (model.len() as u32).saturating_mul(BUDGET_PER_BYTE).saturating_add(BASE_BUDGET),
            #[cfg(feature = "std")]
            memo: Default::default(),
        }
    }

    /// The back end that will run the plan.
    pub fn backend(&self) -> Backend {
        self.config.backend
    }

    /// Whether large tables are worth their memory: they are in flash or on a heap, and not in a small arena.
    pub(crate) fn tables_are_cheap(&self) -> bool {
        self.config.mode != Mode::Loaded
    }

    /// Whether the plan is for an app, where speed matters much more than memory.
    pub(crate) fn is_hosted(&self) -> bool {
        cfg!(feature = "alloc") && self.config.mode == Mode::Hosted
    }

    /// Accounts for work that a file could have repeated without limit.
    pub(crate) fn spend(&mut self, units: usize) -> Result<()> {
        const SPENT: Cause = Cause::Unsupported("a model that reuses its subgraphs or lists this often");
        self.budget = self.budget.checked_sub(units as u32).ok_or(SPENT)?;
        Ok(())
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
        self.store(at, &[reset]);
        Ok(value)
    }

    pub(super) fn reserve_state(&mut self, home: Home, len: usize) -> Result<Value> {
        Ok(Value { home, offset: advance(&mut self.cursors.state, len, ALIGNMENT)?, len })
    }

    /// Bytes of the model. A built-in plan gets a copy, so that the model itself stays out of flash.
    pub(super) fn constant(&mut self, data: &[u8]) -> Result<Value> {
        if data.is_empty() {
            return Ok(Value::EMPTY);
        }
        if self.config.mode == Mode::BuiltIn {
            return self.list_value(data);
        }
        let offset = data.as_ptr().addr() - self.model.as_ptr().addr();
        require(offset.is_multiple_of(4), "a constant is not aligned")?;
        Ok(Value { home: Home::Model, offset, len: data.len() })
    }

    /// Stores `len` precomputed values in the plan. `fill` runs only in the second pass, on zeros.
    pub(crate) fn table_value<T: Plain>(
        &mut self,
        len: usize,
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Value> {
        let len = len.saturating_mul(size_of::<T>());
        let offset = advance(&mut self.cursors.tables, len, align_of::<T>().max(4))?;
        if let Some(plan) = &mut self.plan {
            fill(bytemuck::try_cast_slice_mut(&mut plan[offset..offset + len]).unwrap_or_default())?;
        }
        Ok(Value { home: Home::Plan, offset, len })
    }

    /// A table of `len` elements in the plan, which `fill` writes, for a routine's parameters to point to.
    pub fn table<T: Plain>(&mut self, len: usize, fill: impl FnOnce(&mut [T]) -> Result<()>) -> Result<Span> {
        let value = self.table_value(len, fill)?;
        Ok(self.span(value))
    }

    /// Stores a copy of `values` in the plan.
    pub fn list<T: Plain>(&mut self, values: &[T]) -> Result<Span> {
        let value = self.list_value(values)?;
        Ok(self.span(value))
    }

    pub(crate) fn list_value<T: Plain>(&mut self, values: &[T]) -> Result<Value> {
        self.table_value(values.len(), |table| {
            table.copy_from_slice(values);
            Ok(())
        })
    }

    /// The address of `value`, for the parameters of the next step. Keeps the value alive until then.
    pub fn span(&mut self, value: Value) -> Span {
        let (region, base) = match value.home {
            Home::Model => (Region::Model, 0),
            Home::Plan => (Region::Plan, 0),
            Home::Handle => return Span::default(),
            Home::Preserved | Home::Variable => (Region::State, 0),
            Home::Buffer(index) => {
                let buffer = &mut self.work.buffers()[index as usize];
                buffer.last_step = buffer.last_step.max(self.step + 1);
                (Region::Scratch, if self.plan.is_some() { buffer.offset as usize } else { 0 })
            }
        };
        Span::new(region, base + value.offset, value.len)
    }

    pub(super) fn store<T: Plain>(&mut self, at: usize, values: &[T]) {
        if let Some(plan) = &mut self.plan {
            plan[at..][..size_of_val(values)].copy_from_slice(plain::bytes(values));
        }
    }
}

/// Takes `len` bytes at `cursor`, and returns their offset.
pub(super) fn advance(cursor: &mut usize, len: usize, alignment: usize) -> Result<usize> {
    let start = cursor.next_multiple_of(alignment);
    refuse(start.saturating_add(len) > MAX_SIZE, "a plan or a state of 1 GiB or more")?;
    *cursor = start + len;
    Ok(start)
}
