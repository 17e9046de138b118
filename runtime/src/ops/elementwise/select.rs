//! SELECT and SELECT_V2.

use crate::ops::copy;
use crate::ops::prelude::*;
use crate::ops::walk::{Axis, Walk, for_each_run};

/// The shape of the condition as it broadcasts, and the output's. SELECT aligns a vector with the first axis.
fn shapes(aligns_first: bool, inputs: &dyn Inputs) -> Result<(Shape, Shape)> {
    let (mut condition, if_true, if_false) = (inputs.input(0)?.shape, inputs.input(1)?, inputs.input(2)?);
    require(if_true.dtype == if_false.dtype, "the inputs differ in type")?;
    let shape = if_true.shape.broadcast(&if_false.shape)?;
    if aligns_first && condition.len() == 1 {
        (1..shape.len()).try_for_each(|_| condition.push(1))?;
    }
    Ok((condition, shape.broadcast(&condition)?))
}

pub fn shape<const ALIGNS_FIRST: bool>(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(inputs.input(1)?.dtype, shapes(ALIGNS_FIRST, inputs)?.1)
}

plan_data! {
    /// The step's input is the operand for a false condition.
    pub struct SelectParams {
        condition: Span,
        if_true: Span,
        /// A walk through those two, and one through the input.
        axes: Span,
        input_axes: Span,
        element_bytes: u32,
    }
}

pub fn lower<const ALIGNS_FIRST: bool>(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let ((condition, shape), if_true, if_false) =
        (shapes(ALIGNS_FIRST, node)?, node.input(1)?, node.input(2)?);
    let params = SelectParams {
        condition: plan.read(&node.input(0)?)?,
        if_true: plan.read(&if_true)?,
        axes: plan.list(Walk::broadcast(&shape, [&condition, &if_true.shape])?.axes())?,
        input_axes: plan.list(Walk::broadcast(&shape, [&if_false.shape; 2])?.axes())?,
        element_bytes: if_true.element_bytes()? as u32,
    };
    let spec = StepSpec::new(
        plan.value(&if_false)?,
        plan.output(&node.output(0)?)?,
        Rows::new(shape.elements(), 30),
    );
    plan.emit::<Select>(params, spec)
}

pub struct Select;

impl Routine for Select {
    type Params = SelectParams;

    fn run(params: &SelectParams, piece: &mut Piece) -> Result<()> {
        let (rows, size) = (piece.rows.clone(), params.element_bytes as usize);
        piece.open::<u8, u8>(|Operands { input, output, reader, .. }| {
            let (condition, if_true) =
                (reader.get::<u8>(params.condition)?, reader.get::<u8>(params.if_true)?);
            copy::gather_rows(input, 0, reader.get(params.input_axes)?, rows.clone(), size, output);
            for_each_run(reader.get::<Axis>(params.axes)?, rows, |run| {
                for (index, output) in
                    output[scaled(run.positions.clone(), size)].chunks_exact_mut(size).enumerate()
                {
                    if condition[run.offset(0, index).cast_unsigned()] != 0 {
                        output
                            .copy_from_slice(&if_true[run.offset(1, index).cast_unsigned() * size..][..size]);
                    }
                }
            });
            Ok(())
        })
    }
}
