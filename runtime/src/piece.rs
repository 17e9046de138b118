//! What a routine is given: some rows of one step.

use core::ops::Range;

use crate::arena::{Memory, Reader};
use crate::backend::Backend;
use crate::error::{Cause, Result};
use crate::plan::{Span, Step};
use crate::tensor::Plain;

/// How many spans a routine can write besides its output and scratch memory.
const MOST_EXTRA_WRITES: usize = 4;

type Writes = heapless::Vec<Span, { 2 + MOST_EXTRA_WRITES }, u8>;

type Loan<'a, In, Out, const N: usize> = (Operands<'a, In, Out>, [&'a mut [u8]; N]);

/// A bounded part of a step's work.
pub struct Piece<'p, 'm> {
    /// The rows of the output to compute.
    pub rows: Range<usize>,
    /// Whether this piece runs before the step's others. Scratch memory lasts for the whole step.
    pub is_first: bool,
    /// The back end that the plan was made for.
    pub backend: Backend,
    pub(crate) step: &'p Step,
    pub(crate) memory: &'p mut Memory<'m>,
    /// The bytes of the input that these rows need.
    pub(crate) window: Range<usize>,
    pub(crate) flow: &'p mut Flow,
    #[cfg(hosted)]
    pub(crate) threads: Option<&'p crate::Threads>,
}

/// How routines steer an invocation.
#[derive(Clone, Copy, Default)]
pub(crate) struct Flow {
    /// The offset in the plan to go on from once the step is finished, or 0 for the next step.
    pub jump: u32,
    /// How often the bodies of loops have run.
    pub iterations: u32,
}

/// A piece's memory, as elements.
pub struct Operands<'a, In, Out> {
    /// The part of the input that the routine's `reads` asked for.
    pub input: &'a [In],
    /// The index of `input[0]` in the whole input.
    pub input_start: usize,
    /// The piece's rows of the output.
    pub output: &'a mut [Out],
    /// The step's scratch memory.
    pub scratch: &'a mut [u32],
    /// The operands that the routine's parameters point to.
    pub reader: Reader<'a>,
}

impl Piece<'_, '_> {
    /// Skips the steps after this one, as a strided streaming layer does until it has enough input.
    /// See [`Interpreter::ended_early`](crate::Interpreter::ended_early).
    pub fn end_invocation(&mut self) {
        self.flow.jump = u32::MAX;
    }

    /// Calls `work` with the step's input, output and scratch memory.
    #[inline(always)]
    pub fn open<In: Plain, Out: Plain>(
        &mut self,
        work: impl FnOnce(Operands<In, Out>) -> Result<()>,
    ) -> Result<()> {
        self.open_with([], |operands, []| work(operands))
    }

    /// Like [`Piece::open`], with write access to more spans, such as state.
    #[inline(always)]
    pub fn open_with<In: Plain, Out: Plain, const N: usize>(
        &mut self,
        more: [Span; N],
        work: impl FnOnce(Operands<In, Out>, [&mut [u8]; N]) -> Result<()>,
    ) -> Result<()> {
        const { assert!(N <= MOST_EXTRA_WRITES) };
        let mut writes = Writes::new();
        let (operands, extra) = self.lend(more, &mut writes)?;
        work(operands, extra)
    }

    /// A library for apps has every routine, so there this is shared. Firmware has few, and wants the speed.
    #[cfg_attr(hosted, inline(never))]
    #[cfg_attr(not(hosted), inline(always))]
    fn lend<'a, In: Plain, Out: Plain, const N: usize>(
        &'a mut self,
        more: [Span; N],
        writes: &'a mut Writes,
    ) -> Result<Loan<'a, In, Out, N>> {
        *writes = Writes::from_array([self.step.output(self.rows.clone()), self.step.scratch]);
        writes.extend(more);
        let mut lender = self.memory.split(writes);
        let (output, scratch) = (lender.next()?, lender.next()?);
        let mut extra: [&mut [u8]; N] = core::array::from_fn(|_| Default::default());
        for bytes in &mut extra {
            *bytes = lender.next()?;
        }
        #[cfg(hosted)]
        {
            lender.reader.backend = self.backend;
        }
        let reader = lender.reader;
        let input = reader.get_activation(self.step.input.at(self.window.clone()))?;
        Ok((
            Operands { input, input_start: self.window.start / size_of::<In>(), output, scratch, reader },
            extra,
        ))
    }
}

/// The bytes that [`Piece::open_with`] lends, as elements.
#[inline]
pub fn elements<T: Plain>(bytes: &mut [u8]) -> Result<&mut [T]> {
    if bytes.is_empty() {
        return Ok(&mut []);
    }
    bytemuck::try_cast_slice_mut(bytes)
        .map_err(|_| Cause::Invalid("an operand does not hold whole, aligned elements"))
}
