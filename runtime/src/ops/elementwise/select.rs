//! SELECT and SELECT_V2.

use core::hint::select_unpredictable;

use crate::ops::prelude::*;
use crate::ops::strided::Strided;
use crate::ops::walk::{Axis, Run, Walk, for_each_run};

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
        let (rows, size, backend) = (piece.rows.clone(), params.element_bytes as usize, piece.backend);
        piece.open::<u8, u8>(|Operands { input, output, reader, .. }| {
            let (condition, if_true) =
                (reader.get::<u8>(params.condition)?, reader.get::<u8>(params.if_true)?);
            Strided::new(input, size, reader.get(params.input_axes)?, 0).copy(backend, rows.clone(), output);
            for_each_run(reader.get::<Axis>(params.axes)?, rows, |run| {
                let (operands, output) =
                    ([condition, if_true], &mut output[scaled(run.positions.clone(), size)]);
                match size {
                    1 if cfg!(hosted) => choose::<1>(&run, operands, output),
                    4 if cfg!(hosted) => choose::<4>(&run, operands, output),
                    _ => {
                        for (index, output) in output.chunks_exact_mut(size).enumerate() {
                            if condition[run.offset(0, index).cast_unsigned()] != 0 {
                                output.copy_from_slice(
                                    &if_true[run.offset(1, index).cast_unsigned() * size..][..size],
                                );
                            }
                        }
                    }
                }
            });
            Ok(())
        })
    }
}

/// Overwrites the elements of a run whose condition holds, without the branches that a host would mispredict.
fn choose<const SIZE: usize>(run: &Run, [condition, if_true]: [&[u8]; 2], output: &mut [u8]) {
    let if_true = if_true.as_chunks::<SIZE>().0;
    for (index, output) in output.as_chunks_mut().0.iter_mut().enumerate() {
        let [holds, value] = [0, 1].map(|side| run.offset(side, index).cast_unsigned());
        *output = select_unpredictable(condition[holds] != 0, if_true[value], *output);
    }
}
