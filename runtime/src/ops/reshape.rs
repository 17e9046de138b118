//! Operators that give the same bytes another shape.

use super::copy;
use super::prelude::*;

pub fn shape(options: &ReshapeOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let input = inputs.input(0)?;
    // The file's own statement comes first: old converters wrote shape operands that TFLite ignores.
    let shape = match (inputs.declared_output(0), inputs.optional(1)?) {
        (Ok(declared), _) => declared,
        (_, Some(dims)) => resolve(dims.integers()?, input.elements())?,
        (_, None) => resolve(options.shape.iter().map(|&dim| dim.into()), input.elements())?,
    };
    require(shape.elements() == input.elements(), "the new shape has another number of elements")?;
    outputs(input.dtype, shape)
}

/// Replaces a dimension of -1 with whatever makes the shape hold `elements`.
fn resolve(dims: impl Iterator<Item = i64> + Clone, elements: usize) -> Result<Shape> {
    require(dims.clone().filter(|&dim| dim == -1).count() <= 1, "more than one dimension is -1")?;
    let known = Shape::from_signed(dims.clone().filter(|&dim| dim != -1))?.elements();
    let missing = elements.checked_div(known).unwrap_or(0) as i64;
    Shape::from_signed(dims.map(|dim| if dim == -1 { missing } else { dim }))
}

pub fn lower<O>(_: &O, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    copy::forward(plan.value(&node.input(0)?)?, &node.output(0)?, plan)
}
