//! Steps that only move bytes.

use super::prelude::*;
use super::walk::{Axis, Run, Walk, for_each_run};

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
    plan.emit::<Gather>(params, StepSpec::new(input, output, Rows::new(count, 6)))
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
    for_each_run(axes, rows, |mut run| {
        run.starts[0] += start.cast_signed();
        let output = &mut output[scaled(run.positions.clone(), size)];
        match (run.strides[0], size) {
            (1, _) => output.copy_from_slice(&input[run.starts[0].cast_unsigned() * size..][..output.len()]),
            (_, 1) => copy_elements(input, &run, output, 1),
            (_, 4) => copy_elements(input, &run, output, 4),
            _ => copy_elements(input, &run, output, size),
        }
    });
}

/// Inlined, so that a constant `size` turns each copy into a load and a store.
#[inline(always)]
fn copy_elements(input: &[u8], run: &Run, output: &mut [u8], size: usize) {
    for (index, element) in output.chunks_exact_mut(size).enumerate() {
        element.copy_from_slice(&input[run.offset(0, index).cast_unsigned() * size..][..size]);
    }
}
