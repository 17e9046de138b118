//! Translations that several formats have in common.

use super::operands::Operands;
use super::require;
use crate::Result;
use crate::graph::{Binary, Function, Graph, Shape, TensorType, ValueId};

/// What the manual says of functions that are spelled with `exp` or `log`.
pub(super) const NEAR_ZERO: &str = "Less exact for very small inputs.";

/// `combine` of the two inputs, which may be narrow integers.
pub(super) fn arithmetic(g: &mut Graph, n: &Operands, combine: Binary) -> Result<ValueId> {
    g.widened([n.input(0)?, n.input(1)?], |g, [left, right]| combine(g, left, right))
}

/// All of `inputs`, which may be narrow integers, combined from the left.
pub(super) fn chain(g: &mut Graph, inputs: &[ValueId], combine: Binary) -> Result<ValueId> {
    require(!inputs.is_empty(), "it has no inputs")?;
    let step = |result, &next| g.widened([result, next], |g, [result, next]| combine(g, result, next));
    inputs[1..].iter().try_fold(inputs[0], step)
}

/// [`Function::Relu`] or [`Function::Relu6`] of floats or integers.
pub(super) fn rectify(g: &mut Graph, input: ValueId, function: Function) -> Result<ValueId> {
    if g[input].dtype == TensorType::Float32 {
        return g.activate(input, function);
    }
    let (zero, six) = (g.number_like(0.0, input)?, g.number_like(6.0, input)?);
    g.clip_between(input, [Some(zero), (function == Function::Relu6).then_some(six)])
}

/// `values`, which are one for each index along `axis` of `shape`, in a shape that broadcasts to that.
pub(super) fn along(g: &mut Graph, values: ValueId, shape: Shape, axis: usize) -> Result<ValueId> {
    require(g[values].shape.elements() == shape[axis], "it needs one value for each channel")?;
    g.reshape(values, &[&[shape[axis]], &vec![1; shape.len() - axis - 1][..]].concat())
}
