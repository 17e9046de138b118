//! Softmax and other normalizations that are spelled with reductions and arithmetic.

use std::ops::Range;

use flatling_schema::BuiltinOperator::{Add, Div, Exp, Log, LogSoftmax, Maximum, Mul, Rsqrt, Sub, Sum};

use super::layer::activation_of;
use super::matching::{self, is_plain, made_by, operands_both_ways, scalar};
use super::{Rewritten, or_decline};
use crate::Result;
use crate::graph::{Graph, NORM_EPSILON, Node, Operator, Shape, TensorType, ValueId};

/// What `value` is the sum of, and over which neighbouring axes, if it broadcasts back along those.
fn summed(graph: &Graph, value: ValueId) -> Option<(ValueId, Range<usize>)> {
    let sum = made_by(graph, graph.reshaped(value).unwrap_or(value), Sum)?;
    let (terms, shape) = (sum.input(0), graph[sum.input(0)].shape);
    let listed = graph[sum.input(1)].integers()?.into_iter().map(|axis| shape.axis(axis).ok());
    let listed = listed.collect::<Option<Vec<_>>>()?;
    let axes = *listed.iter().min()?..listed.iter().max()? + 1;
    let is_right = |axis: usize| {
        let is_summed = axes.contains(&axis);
        (!is_summed || listed.contains(&axis))
            && graph[value].shape.aligned(shape.len(), axis) == if is_summed { 1 } else { shape[axis] }
    };
    let fits = graph[value].shape.len() <= shape.len() && (0..shape.len()).all(is_right);
    (fits && graph[terms].dtype == TensorType::Float32).then_some((terms, axes))
}

/// `value` as something of its shape less a shift that is the same all along `axes`.
fn shifted(graph: &Graph, value: ValueId, axes: &Range<usize>) -> Option<(ValueId, ValueId)> {
    let (node, shape) = (made_by(graph, value, Sub)?, graph[value].shape);
    let is_level = axes.clone().all(|axis| graph[node.input(1)].shape.aligned(shape.len(), axis) == 1);
    (is_level && graph[node.input(0)].shape == shape).then(|| (node.input(0), node.input(1)))
}

/// Applies `function`, for which a shift changes nothing, to `axes` as one.
fn across(
    graph: &mut Graph,
    function: fn(&mut Graph, ValueId, usize) -> Result<ValueId>,
    input: ValueId,
    axes: Range<usize>,
) -> Rewritten {
    let (input, shape) = (shifted(graph, input, &axes).map_or(input, |(plain, _)| plain), graph[input].shape);
    let merged = [shape[axes.clone()].iter().product()];
    let rows = graph.reshape(input, &Shape::joined(&[&shape[..axes.start], &merged, &shape[axes.end..]])?)?;
    let result = function(graph, rows, axes.start)?;
    graph.reshape(result, &shape).map(Some)
}

/// `exp(x) / sum(exp(x))`, or the exponential of a LOG_SOFTMAX.
pub fn softmax(graph: &mut Graph, node: &Node) -> Rewritten {
    if is_plain(node, Exp) && graph[node.input(0)].dtype == TensorType::Float32 {
        let logits = or_decline!(made_by(graph, node.input(0), LogSoftmax)).input(0);
        return graph.softmax(logits, graph[logits].shape.len().saturating_sub(1)).map(Some);
    }
    let powers = or_decline!(is_plain(node, Div).then(|| node.input(0)));
    let (_, axes) = or_decline!(summed(graph, node.input(1)).filter(|(terms, _)| *terms == powers));
    let logits = or_decline!(made_by(graph, powers, Exp)).input(0);
    across(graph, Graph::softmax, logits, axes)
}

/// `x - log(sum(exp(x)))`, where the logarithm may be `log(sum(exp(x - m))) + m`.
pub fn log_softmax(graph: &mut Graph, node: &Node) -> Rewritten {
    let (x, total) = or_decline!(is_plain(node, Sub).then(|| (node.input(0), node.input(1))));
    let exponents = |logarithm| {
        let (powers, axes) = summed(graph, made_by(graph, logarithm, Log)?.input(0))?;
        Some((made_by(graph, powers, Exp)?.input(0), axes))
    };
    let restored = |(logarithm, shift)| {
        exponents(logarithm).filter(|(lowered, axes)| shifted(graph, *lowered, axes) == Some((x, shift)))
    };
    let found = exponents(total).filter(|(own, _)| *own == x);
    let found = found.or_else(|| operands_both_ways(made_by(graph, total, Add)?).find_map(restored));
    across(graph, Graph::log_softmax, x, or_decline!(found).1)
}

/// `x * rsqrt(max(sum(x * x), 1e-12))` along the last axis.
pub fn unit_norm(graph: &mut Graph, node: &Node) -> Rewritten {
    let normalized = |(x, factor): (ValueId, ValueId)| {
        let bounded = made_by(graph, made_by(graph, factor, Rsqrt)?.input(0), Maximum)?;
        let (sum, _) =
            operands_both_ways(bounded).find(|&(_, least)| scalar(graph, least) == Some(NORM_EPSILON))?;
        let ((squares, axes), rank) = (summed(graph, sum)?, graph[x].shape.len());
        let fits = made_by(graph, squares, Mul)?.operands().all(|side| side == x) && axes.start + 1 == rank;
        (fits && rank <= 4 && graph[node.outputs[0]].shape.len() == rank).then_some((x, axes.start))
    };
    let (x, axis) =
        or_decline!(operands_both_ways(node).filter(|_| is_plain(node, Mul)).find_map(normalized));
    graph.l2_normalize(x, &[axis], NORM_EPSILON).map(Some)
}

/// The square of a difference that nothing else needs.
pub fn squared_difference(graph: &mut Graph, node: &Node) -> Rewritten {
    let x = or_decline!(node.optional(0).filter(|&x| is_plain(node, Mul) && node.input(1) == x));
    let fits = graph.uses(x) == 2 && graph[x].dtype == TensorType::Float32 && graph[x].shape.len() <= 4;
    let inputs = or_decline!(made_by(graph, x, Sub).filter(|_| fits)).inputs.clone();
    Ok(graph.add_node(Operator::SquaredDifference, inputs)?.pop())
}

/// `x * f + (beta - mean * f)`, as TensorFlow spells layer and group normalization, is `(x - mean) * f + beta`.
///
/// That takes fewer operators, and in int8 no large terms cancel. A constant in `f` then comes last, to fold onward.
pub fn centre_first(graph: &mut Graph, node: &Node) -> Rewritten {
    let operator = or_decline!(node.builtin().filter(|operator| matches!(operator, Operator::Add(_))));
    let parts = |(scaled, rest)| {
        let product = graph.sole_producer(scaled).filter(|product| is_plain(product, Mul))?;
        let (offset, sign, beta) = less_constant(graph, rest)?;
        let (scale, factors) = matching::factors(graph, graph.sole_producer(offset)?)?;
        let [a, b] = factors[..] else { return None };
        let pair =
            |(x, factor)| Some((x, factor, if factor == a { b } else { Some(a).filter(|_| factor == b)? }));
        let (x, factor, mean) = operands_both_ways(product).find_map(pair)?;
        (scale * sign == -1.0 && graph[x].shape == graph[node.outputs[0]].shape)
            .then_some((x, factor, mean, beta))
    };
    let (x, factor, mean, beta) = or_decline!(operands_both_ways(node).find_map(parts));
    if beta.is_none() && activation_of(operator) != Default::default() {
        return Ok(None);
    }
    let factors = matching::scaled(graph, factor).map_or(vec![factor], |(root, gamma)| vec![root, gamma]);
    let centred = graph.minus(x, mean)?;
    let scaled = factors.into_iter().try_fold(centred, |product, factor| graph.times(product, factor))?;
    beta.map_or(Ok(scaled), |beta| graph.add(operator.clone(), &[scaled, beta])).map(Some)
}

/// `value` as a term, the sign that it has there, and any constant that is added to it.
fn less_constant(graph: &Graph, value: ValueId) -> Option<(ValueId, f32, Option<ValueId>)> {
    let (node, is_constant) = (graph.sole_producer(value)?, |id: ValueId| graph[id].data.is_some());
    if is_plain(node, Add) {
        operands_both_ways(node)
            .find(|&(_, other)| is_constant(other))
            .map(|(term, beta)| (term, 1.0, Some(beta)))
    } else if is_plain(node, Sub) {
        is_constant(node.input(0)).then(|| (node.input(1), -1.0, Some(node.input(0))))
    } else {
        Some((value, 1.0, None))
    }
}
