//! Plans and arenas on the heap, for hosts and build tools.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::{Deref, DerefMut, Range};

use crate::error::{Cause, Error};
use crate::kernel::Kernel;
use crate::prepare::{self, Config, Measured, Sizes};
use crate::program::Program;

/// Bytes on the heap that start at a multiple of 64, the size of a cache line.
#[derive(Debug, Default)]
pub struct HeapArena {
    // Asking the allocator for the alignment would make it write the zeros, instead of mapping them on demand.
    padded: Vec<u8>,
    start: usize,
}

impl HeapArena {
    const ALIGNMENT: usize = 64;

    /// `len` zero bytes.
    pub fn new(len: usize) -> Self {
        Self::within(vec![0; len + Self::ALIGNMENT], len)
    }

    /// Like [`HeapArena::new`], but running out of memory is an error.
    pub fn try_new(len: usize) -> Result<Self, Cause> {
        let padded = bytemuck::try_zeroed_vec(len.saturating_add(Self::ALIGNMENT));
        Ok(Self::within(padded.map_err(|()| Cause::OutOfMemory(len))?, len))
    }

    fn within(mut padded: Vec<u8>, len: usize) -> Self {
        let start = padded.as_ptr().addr().wrapping_neg() % Self::ALIGNMENT;
        padded.truncate(start + len);
        Self { padded, start }
    }
}

impl From<&[u8]> for HeapArena {
    fn from(bytes: &[u8]) -> Self {
        let mut copy = Self::new(bytes.len());
        copy.copy_from_slice(bytes);
        copy
    }
}

impl Clone for HeapArena {
    fn clone(&self) -> Self {
        Self::from(&**self)
    }
}

impl Deref for HeapArena {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.padded[self.start..]
    }
}

impl DerefMut for HeapArena {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.padded[self.start..]
    }
}

impl AsRef<[u8]> for HeapArena {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// Prepare's first pass, and the memory that holds its tables.
fn measure<'a>(model: &'a [u8], config: Config<'a>) -> Result<(Measured<'a>, HeapArena), Error> {
    let mut work = HeapArena::new(1 << 14);
    loop {
        match prepare::measure(model, config, &mut work) {
            Err(Error { cause: Cause::ArenaTooSmall { needed, .. }, .. }) => {
                work = HeapArena::try_new(8 * needed)?
            }
            other => return Ok((other?, work)),
        }
    }
}

impl Sizes {
    /// The memory that `model` needs, found without writing its plan.
    pub fn of(model: &[u8], config: Config) -> Result<Self, Error> {
        Ok(measure(model, config)?.0.sizes)
    }
}

/// A piece of the scratch arena.
#[derive(Clone, Debug)]
pub struct ArenaBuffer {
    /// Where it is.
    pub bytes: Range<usize>,
    /// When it is in use. Each signature takes one moment for its inputs, one for each of its steps, and one for
    /// its outputs.
    pub life: Range<usize>,
}

impl ArenaBuffer {
    /// The buffers of `model`, in the order that they come into use.
    pub fn all(model: &[u8], config: Config) -> Result<Vec<Self>, Error> {
        let (measured, mut work) = measure(model, config)?;
        measured.buffers(&mut work)
    }
}

/// A model's plan, for any back end. Its sizes are exactly what the device will need.
///
/// ```no_run
/// # use flatling_runtime::*;
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let model = std::fs::read("model.tflite")?;
/// let plan = Plan::new(&model, Config { mode: Mode::Hosted, ..Config::new(kernels::ALL) })?;
/// let mut arena = plan.arena();
/// let mut interpreter = Interpreter::new(plan.program(), &mut arena)?;
/// # Ok(())
/// # }
/// ```
pub struct Plan<'a> {
    model: &'a [u8],
    config: Config<'a>,
    bytes: HeapArena,
    sizes: Sizes,
    used_kernels: Vec<usize>,
}

impl<'a> Plan<'a> {
    /// Prepares `model`.
    pub fn new(model: &'a [u8], config: Config<'a>) -> Result<Self, Error> {
        let (measured, mut work) = measure(model, config)?;
        let mut bytes = HeapArena::try_new(measured.sizes.plan)?;
        let mut used_kernels = Vec::new();
        measured.write(&mut work, &mut bytes, &mut |kernel| used_kernels.push(kernel))?;
        used_kernels.sort_unstable();
        used_kernels.dedup();
        Ok(Self { model, config, bytes, sizes: measured.sizes, used_kernels })
    }

    /// The memory that the model needs.
    pub fn sizes(&self) -> Sizes {
        self.sizes
    }

    /// The positions, among the configured kernels, of those that the model uses.
    pub fn used_kernels(&self) -> &[usize] {
        &self.used_kernels
    }

    /// The kernels that any of `plans` uses, which all have one configuration. They keep their order, so each
    /// operator gets the same kernel from this short list.
    pub fn kernels_for(plans: &[Self]) -> Vec<Kernel> {
        let all = plans.first().map_or(&[][..], |plan| plan.config.kernels);
        let is_used = |index: &usize| plans.iter().any(|plan| plan.used_kernels.contains(index));
        (0..all.len()).filter(is_used).map(|index| all[index]).collect()
    }

    /// The plan as it is stored.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The stored plan, which no longer borrows the model.
    #[cfg(feature = "std")]
    pub(crate) fn into_bytes(self) -> HeapArena {
        self.bytes
    }

    /// An arena for [`Interpreter::new`](crate::Interpreter::new).
    pub fn arena(&self) -> HeapArena {
        HeapArena::new(self.sizes.planned_arena())
    }

    /// The prepared model.
    pub fn program(&self) -> Program<'_> {
        Program::from_parts(self.model, &self.bytes, self.config.kernels)
    }
}
