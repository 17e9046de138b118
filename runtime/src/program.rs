//! A plan together with the model and the kernels that it refers to.

use core::mem::offset_of;
use core::ops::Range;

use crate::backend::Backend;
use crate::error::{Cause, Result};
use crate::kernel::{Kernel, RoutineRef};
use crate::plain;
use crate::plan::{Entry, Header, PortRecord, Region, Reset, Span, Step};
use crate::port::Port;
use crate::tensor::Plain;

const BAD_PLAN: Cause = Cause::Invalid("the plan is damaged, or belongs to other kernels");

/// A prepared model. It is read-only, so any number of interpreters can share it.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub(crate) model: &'a [u8],
    pub(crate) plan: &'a [u8],
    pub(crate) kernels: &'a [Kernel],
}

/// One step of a program, for profiling and reports.
#[derive(Clone, Debug)]
pub struct StepInfo<'a> {
    /// The subgraph of its operator; 0 is the main one.
    pub subgraph: usize,
    /// The position of its operator in its subgraph.
    pub operator: usize,
    /// The kernel that runs it.
    pub kernel: &'a Kernel,
    /// The bytes of the scratch arena that it writes its output to, if that is where it goes.
    pub output: Option<Range<usize>>,
}

impl<'a> Program<'a> {
    /// For `include_model!`. Parts that do not belong together give errors or panics, never undefined behaviour.
    #[doc(hidden)]
    pub const fn from_parts(model: &'a [u8], plan: &'a [u8], kernels: &'a [Kernel]) -> Self {
        Self { model, plan, kernels }
    }

    /// The file that the plan reads its weights from. It is empty for a built-in model, whose plan has them.
    pub const fn model(&self) -> &'a [u8] {
        self.model
    }

    /// The size of the arena for [`Interpreter::new`](crate::Interpreter::new).
    pub const fn arena_size(&self) -> usize {
        self.state_size() + self.scratch_size()
    }

    /// The size of the persistent arena for [`Resident::new`](crate::Resident::new).
    pub const fn state_size(&self) -> usize {
        self.header_word(offset_of!(Header, state_bytes))
    }

    /// The size of the scratch arena for [`Resident::attach`](crate::Resident::attach).
    pub const fn scratch_size(&self) -> usize {
        self.header_word(offset_of!(Header, scratch_bytes))
    }

    const fn header_word(&self, offset: usize) -> usize {
        match self.plan.split_at(offset).1.first_chunk() {
            Some(bytes) => u32::from_le_bytes(*bytes) as usize,
            None => 0,
        }
    }

    pub(crate) fn header(&self) -> Result<&'a Header> {
        plain::split_first(self.plan).map(|(header, _)| header).ok_or(BAD_PLAN)
    }

    /// The back end that the plan was made for.
    pub(crate) fn backend(&self) -> Result<Backend> {
        Backend::ALL.get(usize::from(self.header()?.backend)).copied().ok_or(BAD_PLAN)
    }

    /// Constants in the model or the plan.
    pub(crate) fn constants<T: Plain>(&self, span: Span) -> Result<&'a [T]> {
        let region = if span.region_index() == Region::Model as usize { self.model } else { self.plan };
        region.get(span.range()).and_then(|bytes| bytemuck::try_cast_slice(bytes).ok()).ok_or(BAD_PLAN)
    }

    pub(crate) fn entries(&self) -> Result<&'a [Entry]> {
        self.constants(self.header()?.entries)
    }

    pub(crate) fn resets(&self) -> Result<&'a [Reset]> {
        self.constants(self.header()?.resets)
    }

    pub(crate) fn port(&self, record: &'a PortRecord) -> Port<'a> {
        Port::new(
            record,
            self.constants(record.name).unwrap_or_default(),
            self.constants(record.shape).unwrap_or_default(),
        )
    }

    /// The step at `offset`, its routine, and the bytes that its parameters start.
    #[inline]
    pub(crate) fn step(&self, offset: usize) -> Result<(&'a Step, &'a RoutineRef, &'a [u8])> {
        let bytes = self.plan.get(offset..).ok_or(BAD_PLAN)?;
        let (step, params) = plain::split_first::<Step>(bytes).ok_or(BAD_PLAN)?;
        let kernel = self.kernels.get(usize::from(step.kernel)).ok_or(BAD_PLAN)?;
        Ok((step, kernel.routines.get(usize::from(step.routine)).ok_or(BAD_PLAN)?, params))
    }

    pub(crate) fn describe(&self, step: &Step) -> StepInfo<'a> {
        let output = step.output(0..step.rows as usize);
        StepInfo {
            subgraph: step.site.subgraph(),
            operator: step.site.operator() as usize,
            kernel: &self.kernels[usize::from(step.kernel)],
            output: (output.region_index() == Region::Scratch as usize).then(|| output.range()),
        }
    }

    /// The steps of every signature, in the order that they are stored.
    pub fn steps(self) -> impl Iterator<Item = StepInfo<'a>> {
        let entries = self.entries().unwrap_or_default();
        let mut offset = entries.first().map_or(0, |entry| entry.first_step as usize);
        let end = entries.last().map_or(0, |entry| entry.end_step as usize);
        core::iter::from_fn(move || {
            let (step, routine, _) = self.step(offset).ok().filter(|_| offset < end)?;
            offset += size_of::<Step>() + routine.params_bytes;
            Some(self.describe(step))
        })
    }
}
