//! Steps that only move bytes.

use super::prelude::*;
use super::strided::Strided;
use super::walk::Walk;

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
    let multiple = match walk.axes() {
        // Hosts transpose whole tiles.
        #[cfg(hosted)]
        [.., outer, inner] if outer.strides[0] == 1 && plan.is_hosted() => {
            crate::backend::host::Vectors::TRANSPOSED_ROWS * inner.len as usize
        }
        _ => 1,
    };
    plan.emit::<Gather>(params, StepSpec::new(input, output, Rows { count, multiple, cost: 6 }))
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
        let (rows, size, backend) = (piece.rows.clone(), params.element_bytes as usize, piece.backend);
        piece.open::<u8, u8>(|Operands { input, output, reader, .. }| {
            Strided::new(input, size, reader.get(params.axes)?, params.start as usize)
                .copy(backend, rows, output);
            Ok(())
        })
    }
}
