//! Operators that give the same bytes another shape.

use super::arrays::sized_by;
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

pub fn squeeze_shape(options: &SqueezeOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let input = inputs.input(0)?;
    let mut dropped = [options.axes.is_empty(); MAX_RANK];
    for &axis in options.axes.iter() {
        let axis = input.shape.axis(axis.into())?;
        require(input.shape[axis] == 1, "a squeezed dimension is not 1")?;
        dropped[axis] = true;
    }
    let kept = input.shape.iter().zip(dropped).filter(|&(&dim, dropped)| !(dropped && dim == 1));
    outputs(input.dtype, Shape::new(kept.map(|(&dim, _)| dim))?)
}

pub fn expand_shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let input = inputs.input(0)?;
    require(inputs.input(1)?.elements() == 1, "the axis is not a scalar")?;
    outputs(
        input.dtype,
        sized_by(inputs, 1, |axis| input.shape.inserted(input.shape.new_axis(axis.get(0))?, 1))?,
    )
}

pub fn lower<O>(_: &O, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    copy::forward(plan.value(&node.input(0)?)?, &node.output(0)?, plan)
}
