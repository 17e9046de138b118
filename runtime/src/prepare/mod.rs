//! Prepare: checks a model and turns it into a plan. It runs alike on a device, in a macro and on a host.

mod builder;
mod call;
mod entry;
mod graph;
mod lower;
#[cfg(feature = "std")]
mod memo;
mod placement;
mod shared;
mod steps;
mod tensors;
mod value;
mod work;

use builder::Cursors;
pub use builder::PlanBuilder;
pub(crate) use call::{Callee, Label, require_alike};
use flatling_schema::view::Model;
pub use graph::{ModelGraph, Node};
pub use steps::{Rows, StepSpec};
pub use value::Value;
use work::Work;

use crate::arena::{Arena, aligned};
use crate::backend::Backend;
use crate::error::{ArenaKind, Cause, Error, refuse};
use crate::kernel::Kernel;
use crate::plan::{ALIGNMENT, Header, Region, Span};
use crate::program::Program;
use crate::shape::MAX_SIZE;

/// Where a plan is kept, which decides how much is worth precomputing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// In the arena of a device. Weights stay in the model, and tables are few.
    Loaded,
    /// In flash. The plan holds the weights, and the model is not needed.
    BuiltIn,
    /// On the heap of a host, beside the model.
    Hosted,
}

/// Which tensors keep their values, at the cost of persistent memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preserve {
    /// Only outputs, until an input is set.
    #[default]
    Outputs,
    /// Inputs too, so that a sliding window can be updated in place.
    Inputs,
    /// Every tensor, for calibration and debugging.
    Everything,
}

/// How to prepare a model.
#[derive(Clone, Copy, Debug)]
pub struct Config<'a> {
    /// The kernels to choose from.
    pub kernels: &'a [Kernel],
    /// The back end that will run the plan.
    pub backend: Backend,
    /// Where the plan is kept.
    pub mode: Mode,
    /// Which tensors keep their values.
    pub preserve: Preserve,
    /// How often the bodies of all loops together may run in one invocation. The default is 1,048,576.
    pub loop_limit: u32,
}

impl<'a> Config<'a> {
    /// For loading on this machine with the given kernels.
    pub fn new(kernels: &'a [Kernel]) -> Self {
        Self {
            kernels,
            backend: Backend::native(),
            mode: Mode::Loaded,
            preserve: Preserve::default(),
            loop_limit: 1 << 20,
        }
    }
}

/// The memory that a model needs, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// The steps and their tables.
    pub plan: usize,
    /// Variables and preserved tensors.
    pub state: usize,
    /// Activations, and the kernels' temporary memory.
    pub scratch: usize,
    /// The planner's own tables, which borrow the scratch arena while a model loads.
    pub work: usize,
}

impl Sizes {
    /// The persistent arena for [`Resident::load`](crate::Resident::load).
    pub const fn loaded_persistent(&self) -> usize {
        self.plan + self.state
    }

    /// The scratch arena for [`Resident::load`](crate::Resident::load).
    pub const fn loaded_scratch(&self) -> usize {
        if self.work > self.scratch { self.work } else { self.scratch }
    }

    /// The arena for [`Interpreter::load`](crate::Interpreter::load).
    pub const fn loaded_arena(&self) -> usize {
        self.loaded_persistent() + self.loaded_scratch()
    }

    /// The arena for [`Interpreter::new`](crate::Interpreter::new), where the plan is kept elsewhere.
    pub const fn planned_arena(&self) -> usize {
        self.state + self.scratch
    }
}

/// A model that has been checked and measured, and whose buffers are placed.
pub(crate) struct Measured<'a> {
    pub sizes: Sizes,
    model: &'a [u8],
    config: Config<'a>,
    ends: Cursors,
    tensors: usize,
    buffers: usize,
}

/// On hosts, buffers start where no vector straddles two cache lines.
const VECTOR_ALIGNMENT: usize = 32;

/// The first pass. Its tables stay in the aligned start of `work`, for [`Measured::write`].
pub(crate) fn measure<'a>(
    model: &'a [u8],
    config: Config<'a>,
    work: &mut [u8],
) -> Result<Measured<'a>, Error> {
    let view = Model::read(model)?;
    refuse(model.len() > MAX_SIZE, "a model of 1 GiB or more")?;
    refuse(config.kernels.len() > u16::MAX.into(), "more than 65,535 kernels")?;
    if !model.as_ptr().addr().is_multiple_of(4) {
        return Err(Cause::UnalignedModel.into());
    }
    let tensors = lower::first_slot(view, view.subgraphs()?.len())?;
    let mut work = Work::new(aligned(work), tensors, 0)?;
    let mut builder = PlanBuilder::new(model, config, &mut work);
    entry::lower_entries(view, &mut builder)?;
    let (mut ends, alignment) =
        (builder.cursors, if builder.is_hosted() { VECTOR_ALIGNMENT } else { ALIGNMENT });
    ends.tables = ends.tables.next_multiple_of(4);

    let (buffers, lists) = work.buffers_and_lists();
    let sizes = Sizes {
        plan: (ends.tables + ends.resets + ends.steps).next_multiple_of(ALIGNMENT),
        state: ends.state.next_multiple_of(alignment),
        scratch: placement::place(buffers, lists, alignment)?,
        work: work.bytes().next_multiple_of(ALIGNMENT),
    };
    refuse(sizes.plan > MAX_SIZE, "a plan of 1 GiB or more")?;
    Ok(Measured { sizes, model, config, ends, tensors, buffers: work.buffers().len() })
}

/// Like [`measure`], for a device. If `work` is too small, the error has the size that `needed` picks.
pub(crate) fn measure_in<'a>(
    model: &'a [u8],
    config: Config<'a>,
    work: &mut [u8],
    arena: ArenaKind,
    needed: fn(&Sizes) -> usize,
) -> Result<Measured<'a>, Error> {
    /// Enough for about 30 layers. Only a load that has already failed takes this much stack.
    const SPARE_BYTES: usize = 3072;

    #[cold]
    #[inline(never)]
    fn measure_on_stack(model: &[u8], config: Config) -> Result<Sizes, Error> {
        measure(model, config, &mut Arena::<SPARE_BYTES>::new()).map(|measured| measured.sizes)
    }

    let least = match measure(model, config, work) {
        Err(Error { cause: Cause::ArenaTooSmall { needed, .. }, .. }) => needed,
        other => return other,
    };
    let (needed, exact) = match measure_on_stack(model, config) {
        Ok(sizes) => (needed(&sizes), true),
        Err(Error { cause: Cause::ArenaTooSmall { needed, .. }, .. }) => (needed.max(least), false),
        Err(other) => return Err(other),
    };
    Err(Cause::ArenaTooSmall { arena, needed: needed + crate::arena::padding(work), exact }.into())
}

impl<'a> Measured<'a> {
    /// The placed buffers, from the tables that [`measure`] left in `work`.
    #[cfg(feature = "alloc")]
    pub fn buffers(&self, work: &mut [u8]) -> Result<alloc::vec::Vec<crate::ArenaBuffer>, Error> {
        let mut work = Work::new(aligned(work), self.tensors, self.buffers)?;
        let describe = |buffer: &work::Buffer| crate::ArenaBuffer {
            bytes: buffer.offset as usize..(buffer.offset + buffer.size) as usize,
            life: buffer.first_step as usize / 2..buffer.last_step as usize / 2 + 1,
        };
        Ok(work.buffers().iter().map(describe).collect())
    }

    /// The second pass. `work` starts as [`measure`] left it, and `plan` is aligned and of the measured size.
    /// `on_kernel` is told the position of each kernel that lowers an operator.
    pub fn write<'p>(
        &self,
        work: &mut [u8],
        plan: &'p mut [u8],
        on_kernel: &mut dyn FnMut(usize),
    ) -> Result<Program<'p>, Error>
    where
        'a: 'p,
    {
        let Self { sizes, model, config, ends, .. } = *self;
        plan.fill(0);
        let mut work = Work::new(aligned(work), self.tensors, self.buffers)?;
        let mut builder = PlanBuilder::new(model, config, &mut work);
        let mut on_kernel = |kernel| on_kernel(kernel);
        builder.on_kernel = Some(&mut on_kernel);
        builder.plan = Some(plan);
        builder.cursors.resets = ends.tables;
        builder.cursors.steps = ends.tables + ends.resets;
        let header = Header {
            backend: config.backend as u16,
            keeps_inputs: (config.preserve != Preserve::Outputs).into(),
            state_bytes: sizes.state as u32,
            scratch_bytes: sizes.scratch as u32,
            entries: entry::lower_entries(Model::read(model)?, &mut builder)?,
            resets: Span::new(Region::Plan, ends.tables, ends.resets),
        };
        builder.store(0, &[header]);
        Ok(Program::from_parts(model, plan, config.kernels))
    }
}
