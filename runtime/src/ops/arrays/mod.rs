//! Operators that move elements of any type, and do no arithmetic on them.

pub mod blocks;
pub mod concat;
pub mod gather;
pub mod generate;
pub mod mirror;
pub mod pick;
pub mod repeat;
pub mod reverse;
pub mod slice;
pub mod splice;
pub mod split;
pub mod update;

use super::prelude::*;
use super::walk::Walk;

/// The shape that `rule` makes of the constant input at `index`, or else the one that the file states.
pub fn sized_by(
    inputs: &dyn Inputs,
    index: usize,
    rule: impl FnOnce(Integers) -> Result<Shape>,
) -> Result<Shape> {
    let sizes = inputs.input(index)?;
    if sizes.data.is_some() { rule(Integers::of(&sizes)?) } else { inputs.declared_output(0) }
}

/// A walk from the length and the stride of each axis. Their product must fit a [`Shape`].
fn walk(axes: impl IntoIterator<Item = (usize, usize)>) -> Result<Walk> {
    let mut walk = Walk::default();
    axes.into_iter().try_for_each(|(len, stride)| walk.push(len, stride.cast_signed()))?;
    Ok(walk)
}

/// Makes the output the elements of input 0 that `walk` visits from `start`.
fn view(start: usize, walk: &Walk, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    super::copy::view(plan.value(&node.input(0)?)?, start, walk, &node.output(0)?, plan)
}
