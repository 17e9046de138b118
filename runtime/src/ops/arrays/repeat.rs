//! Operators that repeat elements: TILE, BROADCAST_TO, FILL and ZEROS_LIKE.

use super::{sized_by, view, walk};
use crate::ops::copy;
use crate::ops::prelude::*;
use crate::ops::walk::Walk;

fn tiled(inputs: &dyn Inputs) -> Result<Shape> {
    let input = inputs.input(0)?.shape;
    require(inputs.input(1)?.elements() == input.len(), "the multiples are not one for each axis")?;
    let shape = sized_by(inputs, 1, |multiples| {
        require(multiples.iter().all(|times| times >= 0), "a multiple is negative")?;
        Shape::from_signed(
            multiples.iter().zip(&*input).map(|(times, &dim)| times.saturating_mul(dim as i64)),
        )
    })?;
    let repeats = shape.iter().zip(&*input).all(|(tiled, &dim)| tiled.is_multiple_of(dim));
    require(repeats && shape.len() == input.len(), "the output is not a multiple of the input")?;
    Ok(shape)
}

pub fn tile_shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(inputs.input(0)?.dtype, tiled(inputs)?)
}

pub fn lower_tile(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = (node.input(0)?.shape, tiled(node)?);
    if output.elements() == 0 {
        return Ok(());
    }
    let axes = (0..input.len())
        .flat_map(|axis| [(output[axis] / input[axis], 0), (input[axis], input.stride(axis))]);
    view(0, &walk(axes)?, node, plan)
}

fn stretched(inputs: &dyn Inputs) -> Result<Shape> {
    let shape = sized_by(inputs, 1, |dims| Shape::from_signed(dims.iter()))?;
    require(inputs.input(0)?.shape.broadcast(&shape)? == shape, "the input does not broadcast to the shape")?;
    Ok(shape)
}

pub fn broadcast_shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(inputs.input(0)?.dtype, stretched(inputs)?)
}

pub fn lower_broadcast(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    view(0, &Walk::broadcast(&stretched(node)?, [&node.input(0)?.shape; 2])?, node, plan)
}

pub fn fill_shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let value = inputs.input(1)?;
    require(value.elements() == 1, "the value is not a scalar")?;
    outputs(value.dtype, sized_by(inputs, 0, |dims| Shape::from_signed(dims.iter()))?)
}

pub fn lower_fill(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    fill(plan.value(&node.input(1)?)?, node, plan)
}

pub fn lower_zeros(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    fill(plan.table_value::<u8>(node.output(0)?.element_bytes()?, |_| Ok(()))?, node, plan)
}

fn fill(element: Value, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let output = node.output(0)?;
    copy::view(element, 0, &walk([(output.elements(), 0)])?, &output, plan)
}
