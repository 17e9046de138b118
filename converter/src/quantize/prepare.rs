//! Rewrites of the float graph that only its integer form needs.

use super::Precision;
use crate::Result;
use crate::graph::{Graph, Node, Operator, TensorType, has_activation, into_bytes};
use crate::passes::{self, Counts, Rewritten, Rule, TIDYING, or_decline, rule};

pub(crate) const RULES: &[Rule] =
    &[rule(TIDYING, split_division), rule(TIDYING, select_for_cast), rule(TIDYING, fold_into_select)];

/// Only where activations have 16 bits.
pub(crate) const WIDE_RULES: &[Rule] = &[rule(TIDYING, split_squared_difference)];

pub(super) fn prepare(graph: &mut Graph, usual: Precision) -> Result<()> {
    let wide = if usual == Precision::Int16 { WIDE_RULES } else { &[] };
    passes::apply(graph, &[RULES, wide], &mut Counts::new())?;
    bound_constants(graph);
    Ok(())
}

/// It has no int16 kernel, and every normalization has one.
fn split_squared_difference(graph: &mut Graph, node: &Node) -> Rewritten {
    if node.builtin() != Some(&Operator::SquaredDifference)
        || graph[node.outputs[0]].dtype != TensorType::Float32
    {
        return Ok(None);
    }
    let difference = graph.add(Operator::Sub(Default::default()), &[node.input(0), node.input(1)])?;
    graph.times(difference, difference).map(Some)
}

/// A cast of booleans picks one of two numbers.
fn select_for_cast(graph: &mut Graph, node: &Node) -> Rewritten {
    let is_cast = matches!(node.builtin(), Some(Operator::Cast(_)));
    if !is_cast
        || [node.input(0), node.outputs[0]].map(|id| graph[id].dtype)
            != [TensorType::Bool, TensorType::Float32]
    {
        return Ok(None);
    }
    let inputs = [node.input(0), graph.scalar(1f32), graph.scalar(0f32)];
    graph.add(Operator::SelectV2, &inputs).map(Some)
}

/// A division is a product with a reciprocal.
fn split_division(graph: &mut Graph, node: &Node) -> Rewritten {
    let operator = or_decline!(node.builtin().filter(|operator| matches!(operator, Operator::Div(_))));
    let dividend = &graph[node.input(0)];
    let is_number = dividend.data.is_some() && dividend.shape.elements() == 1;
    if dividend.dtype != TensorType::Float32 || is_number || has_activation(operator) {
        return Ok(None);
    }
    let one = graph.scalar(1f32);
    let reciprocal = graph.divide(one, node.input(1))?;
    graph.times(node.input(0), reciprocal).map(Some)
}

/// Arithmetic on a choice between constants is done on the constants. A mask is often built from huge
/// numbers that cancel, which int8 could not follow.
fn fold_into_select(graph: &mut Graph, node: &Node) -> Rewritten {
    let is_arithmetic =
        matches!(node.builtin(), Some(Operator::Add(_) | Operator::Sub(_) | Operator::Mul(_)));
    let is_constant = |id| graph[id].elements::<f32>().is_some();
    let side = or_decline!((0..2).find(|&side| is_arithmetic && is_constant(node.input(1 - side))));
    let select = or_decline!(graph.producer(node.input(side)).filter(|select| {
        select.builtin() == Some(&Operator::SelectV2) && select.operands().skip(1).all(is_constant)
    }));
    let mut inputs: Vec<_> = select.operands().collect();
    for choice in &mut inputs[1..] {
        let mut operands = [node.input(0), node.input(1)];
        operands[side] = *choice;
        *choice = graph.add(node.op.clone(), &operands)?;
    }
    graph.add(Operator::SelectV2, &inputs).map(Some)
}

/// Makes the infinities of masks and clips finite, with room to add a few of them.
fn bound_constants(graph: &mut Graph) {
    const LARGEST: f32 = 1e30;
    for id in graph.value_ids() {
        let values = graph[id].elements::<f32>().unwrap_or_default();
        if values.iter().any(|value| value.abs() > LARGEST) {
            graph[id].data =
                Some(into_bytes(values.iter().map(|value| value.clamp(-LARGEST, LARGEST)).collect()));
        }
    }
}
