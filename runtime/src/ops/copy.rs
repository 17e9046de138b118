//! Steps that only move bytes.

use super::prelude::*;
use super::walk::{Axis, Walk, for_each_run};
use crate::backend::Backend;

/// Copies its input.
pub struct Contiguous;

impl Routine for Contiguous {
    type Params = ();

    fn reads(_: &(), rows: Range<usize>) -> Option<Range<usize>> {
        Some(rows)
    }

    fn run(_: &(), piece: &mut Piece) -> Result<()> {
        piece.open::<u8, u8>(|operands| {
            operands.output.copy_from_slice(operands.input);
            Ok(())
        })
    }
}

/// Copies `input` to `output` with [`Contiguous`].
pub fn copy(input: Value, output: Value, plan: &mut PlanBuilder) -> Result<()> {
    require(input.len() == output.len(), "the input and the output differ in size")?;
    plan.emit::<Contiguous>(
        (),
        StepSpec::new(input, output, Rows { count: output.len(), multiple: 16, cost: 16 }),
    )
}

/// Makes `value` the tensor `output`: in place if possible, or else with [`Contiguous`].
pub fn forward(value: Value, output: &TensorInfo, plan: &mut PlanBuilder) -> Result<()> {
    if plan.alias(output, value)? { Ok(()) } else { copy(value, plan.output(output)?, plan) }
}

plan_data! {
    pub struct GatherParams {
        axes: Span,
        start: u32,
        element_bytes: u32,
    }
}

/// Fills its output with the input elements that a walk visits.
pub struct Gather;

/// Fills `output` with [`Gather`]. The walk starts at element `start`, and must stay within `input`.
pub fn gather(input: Value, start: usize, walk: &Walk, output: Value, plan: &mut PlanBuilder) -> Result<()> {
    let count = walk.elements();
    let element_bytes = output.len().checked_div(count).unwrap_or(0) as u32;
    let params = GatherParams { axes: plan.list(walk.axes())?, start: start as u32, element_bytes };
    let multiple = walk.axes().last().map(|inner| inner.len as usize).filter(|len| SHORT_RUNS.contains(len));
    plan.emit::<Gather>(
        params,
        StepSpec::new(input, output, Rows { count, multiple: multiple.unwrap_or(1), cost: 6 }),
    )
}

/// Makes the elements that `walk` visits the tensor `output`: with [`forward`] if it can, or else [`gather`].
pub fn view(
    input: Value,
    start: usize,
    walk: &Walk,
    output: &TensorInfo,
    plan: &mut PlanBuilder,
) -> Result<()> {
    if walk.is_contiguous() && walk.elements() > 0 {
        forward(input.slice(scaled(start..start + walk.elements(), output.element_bytes()?))?, output, plan)
    } else {
        output.element_bytes()?;
        gather(input, start, walk, plan.output(output)?, plan)
    }
}

impl Routine for Gather {
    type Params = GatherParams;

    fn run(params: &GatherParams, piece: &mut Piece) -> Result<()> {
        let (rows, size) = (piece.rows.clone(), params.element_bytes as usize);
        piece.open::<u8, u8>(|Operands { input, output, reader, .. }| {
            gather_rows(input, params.start as usize, reader.get(params.axes)?, rows, size, output);
            Ok(())
        })
    }
}

/// Fills `output` with the elements, each of `size` bytes, that a walk from `start` visits at `rows`.
pub fn gather_rows(
    input: &[u8],
    start: usize,
    axes: &[Axis],
    rows: Range<usize>,
    size: usize,
    output: &mut [u8],
) {
    gather_side((input, 0), start, axes, rows, size, output);
}

/// Along an innermost axis of such a length, starting each run would take longer than copying it.
const SHORT_RUNS: Range<usize> = 1..9;

/// Like [`gather_rows`], from either operand of the walk.
pub fn gather_side(
    (input, side): (&[u8], usize),
    start: usize,
    axes: &[Axis],
    rows: Range<usize>,
    size: usize,
    output: &mut [u8],
) {
    let (axes, len, step) = match axes {
        [outer @ .., inner]
            if !outer.is_empty()
                && SHORT_RUNS.contains(&(inner.len as usize))
                && [rows.start, rows.end].iter().all(|row| row.is_multiple_of(inner.len as usize)) =>
        {
            (outer, inner.len as usize, inner.strides[side] as isize)
        }
        _ => (axes, 1, 0),
    };
    let rows = if len == 1 { rows } else { rows.start / len..rows.end / len };
    for_each_run(axes, rows, |run| {
        let (first, stride) = (start.wrapping_add_signed(run.starts[side]), run.strides[side]);
        let (output, block) =
            (&mut output[scaled(run.positions, len * size)], Block { first, stride, len, step });
        match (stride, len, size) {
            (1, 1, _) => output.copy_from_slice(&input[first * size..][..output.len()]),
            (.., 1) => block.copy::<1>(input, output),
            (.., 4) => block.copy::<4>(input, output),
            _ => block.copy_each(input, output, size),
        }
    });
}

/// Rows that start `stride` elements apart, each with `len` elements that lie `step` apart.
#[derive(Clone, Copy)]
struct Block {
    first: usize,
    stride: isize,
    len: usize,
    step: isize,
}

impl Block {
    #[inline]
    fn copy<const SIZE: usize>(self, input: &[u8], output: &mut [u8]) {
        let (elements, slots) = (input.as_chunks::<SIZE>().0, output.as_chunks_mut::<SIZE>().0);
        match (self.stride, self.len) {
            (0, 1) => slots.fill(elements[self.first]),
            // Three planes into pixels, as nearly every image model from PyTorch begins.
            (1, 3) if Backend::HAS_VECTORS => {
                let [red, green, blue] = [0, 1, 2].map(|plane| {
                    &elements[self.first.wrapping_add_signed(plane * self.step)..][..slots.len() / 3]
                });
                Backend::native().vectorized(
                    #[inline(always)]
                    || {
                        for (pixel, ((&red, &green), &blue)) in
                            slots.as_chunks_mut().0.iter_mut().zip(red.iter().zip(green).zip(blue))
                        {
                            *pixel = [red, green, blue];
                        }
                    },
                );
            }
            _ => self.copy_each(input, output, SIZE),
        }
    }

    /// Inlined, so that a constant `size` turns each copy into a load and a store.
    #[inline(always)]
    fn copy_each(self, input: &[u8], output: &mut [u8], size: usize) {
        for column in 0..self.len {
            let mut at = self.first.wrapping_add_signed(column.cast_signed() * self.step);
            for row in output[column * size..].chunks_mut(self.len * size) {
                row[..size].copy_from_slice(&input[at * size..][..size]);
                at = at.wrapping_add_signed(self.stride);
            }
        }
    }
}
