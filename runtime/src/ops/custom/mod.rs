//! The custom operators that TensorFlow Lite Micro ships.
//!
//! Where TFLM leaves part of an output unwritten, these write zeros.

pub mod detection;
pub mod fft;
pub mod filter_bank;
pub mod noise;
pub mod rfft;
pub mod spectrum;
pub mod streaming;

use core::ops::RangeBounds;

use super::prelude::*;

/// Checks the number of operands, and returns the first input and the first output.
fn ends<'a>(node: &'a Node, inputs: usize, outputs: usize) -> Result<(TensorInfo<'a>, TensorInfo<'a>)> {
    node.require_operands(inputs, outputs)?;
    Ok((node.input(0)?, node.output(0)?))
}

/// The integer option `name`, which must lie in `range`.
fn option(node: &Node, name: &'static str, range: impl RangeBounds<u32>) -> Result<u32> {
    let value = node.custom_options()?.get(name)?;
    if range.contains(&value) { Ok(value) } else { Err(Cause::BadOption(name)) }
}

/// Fails unless `tensor` has as many elements as the product of `dims`.
fn require_size(tensor: &TensorInfo, dims: &[usize]) -> Result<()> {
    let size = dims.iter().fold(1, |size: usize, &dim| size.saturating_mul(dim));
    require(tensor.elements() == size, "an operand's size does not follow from the inputs and options")
}

/// The number of rows along the last axis, and their length, which is not zero.
fn rows_of(tensor: &TensorInfo) -> Result<(usize, usize)> {
    let len = tensor.shape.innermost();
    refuse(tensor.elements() == 0, "an empty signal")?;
    Ok((tensor.elements() / len, len))
}

/// A step from the first input to the first output.
fn spec(node: &Node, rows: Rows, plan: &mut PlanBuilder) -> Result<StepSpec> {
    Ok(StepSpec::new(plan.value(&node.input(0)?)?, plan.output(&node.output(0)?)?, rows))
}

/// Room for an output after the first, for the parameters of the next step.
fn further_output(
    node: &Node,
    index: usize,
    dtype: TensorType,
    elements: usize,
    plan: &mut PlanBuilder,
) -> Result<Span> {
    let output = node.output(index)?;
    require(output.dtype == dtype, "an output has the wrong type")?;
    require_size(&output, &[elements])?;
    let value = plan.output(&output)?;
    Ok(plan.span(value))
}

/// The operator's state, which starts as zeros: `header` bytes, then an array of `T` with `dims`.
fn state<T>(header: usize, dims: &[usize], plan: &mut PlanBuilder) -> Result<[Span; 2]> {
    let len = dims.iter().fold(size_of::<T>(), |len, &dim| len.saturating_mul(dim)).saturating_add(header);
    let state = plan.operator_state(len, 0)?;
    Ok([plan.span(state.slice(0..header)?), plan.span(state.slice(header..len)?)])
}
