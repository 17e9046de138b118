//! TRANSPOSE.

use super::copy;
use super::prelude::*;
use super::walk::Walk;

/// The input's axis for each axis of the output.
fn permutation(input: &Shape, inputs: &dyn Inputs) -> Result<heapless::Vec<usize, MAX_RANK>> {
    const INVALID: &str = "the permutation does not list each axis once";
    let mut axes = heapless::Vec::new();
    for axis in inputs.input(1)?.integers()? {
        let axis = input.axis(axis)?;
        require(!axes.contains(&axis) && axes.push(axis).is_ok(), INVALID)?;
    }
    require(axes.len() == input.len(), INVALID)?;
    Ok(axes)
}

pub fn shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let input = inputs.input(0)?;
    outputs(
        input.dtype,
        Shape::new(permutation(&input.shape, inputs)?.iter().map(|&axis| input.shape[axis]))?,
    )
}

pub fn lower(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let input = node.input(0)?;
    let mut walk = Walk::default();
    for axis in permutation(&input.shape, node)? {
        walk.push(input.shape[axis], input.shape.stride(axis).cast_signed())?;
    }
    copy::view(plan.value(&input)?, 0, &walk, &node.output(0)?, plan)
}
