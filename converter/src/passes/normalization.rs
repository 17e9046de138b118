//! Softmax and other normalizations that are spelled with reductions and arithmetic.

use std::ops::Range;

use flatling_schema::Activation;
use flatling_schema::BuiltinOperator::{
    Add, Div, Exp, Log, LogSoftmax, Maximum, Mean, Mul, Rsqrt, SquaredDifference, Sub, Sum,
};

use super::matching::{self, is_close, is_plain, made_by, operands_both_ways, scalar};
use super::{Rewritten, or_decline};
use crate::Result;
use crate::graph::{Graph, NORM_EPSILON, Node, Operator, Shape, TensorType, ValueId, activation_of};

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

/// `x * rsqrt(max(sum(x * x), epsilon))` along the last axis, where only a vector of almost zeros meets `epsilon`.
pub fn unit_norm(graph: &mut Graph, node: &Node) -> Rewritten {
    let normalized = |(x, factor): (ValueId, ValueId)| {
        let bounded = made_by(graph, made_by(graph, factor, Rsqrt)?.input(0), Maximum)?;
        let (sum, _) = operands_both_ways(bounded)
            .find(|&(_, least)| scalar(graph, least).is_some_and(|least| least <= NORM_EPSILON))?;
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
/// That takes fewer operators, and in int8 no large terms cancel.
pub fn centre_first(graph: &mut Graph, node: &Node) -> Rewritten {
    let operator = or_decline!(node.builtin().filter(|operator| matches!(operator, Operator::Add(_))));
    let parts = |(scaled, rest)| {
        let product = graph.sole_producer(scaled).filter(|product| is_plain(product, Mul))?;
        let (offset, sign, beta) = less_constant(graph, rest)?;
        let (scale, factors) = matching::factors(graph, graph.sole_producer(offset)?)?;
        let [a, b] = factors[..] else { return None };
        let pair = |(x, factor)| Some((x, factor, if factor == a { b } else { (factor == b).then_some(a)? }));
        let (x, factor, mean) = operands_both_ways(product).find_map(pair)?;
        (scale * sign == -1.0 && graph[x].shape == graph[node.outputs[0]].shape)
            .then_some((x, factor, mean, beta))
    };
    let (x, factor, mean, beta) = or_decline!(operands_both_ways(node).find_map(parts));
    if beta.is_none() && activation_of(operator) != Activation::None {
        return Ok(None);
    }
    let centred = graph.minus(x, mean)?;
    let scaled = graph.times(centred, factor)?;
    beta.map_or(Ok(scaled), |beta| graph.add(operator.clone(), &[scaled, beta])).map(Some)
}

/// `x * (f * gamma)` is `(x * f) * gamma` where `f` is the smaller. The constant can then fold onward.
pub fn scale_last(graph: &mut Graph, node: &Node) -> Rewritten {
    let parts = |(x, factors): (ValueId, ValueId)| {
        let (factor, gamma) = matching::scaled(graph, factors).filter(|_| graph.uses(factors) == 1)?;
        let is_worthwhile =
            graph[x].data.is_none() && graph[factor].shape.elements() < graph[factors].shape.elements();
        (is_worthwhile && graph[x].shape == graph[node.outputs[0]].shape).then_some((x, factor, gamma))
    };
    let (x, factor, gamma) =
        or_decline!(operands_both_ways(node).filter(|_| is_plain(node, Mul)).find_map(parts));
    let product = graph.times(x, factor)?;
    graph.times(product, gamma).map(Some)
}

/// A sum over the number of its terms.
pub fn mean(graph: &mut Graph, node: &Node) -> Rewritten {
    let total = or_decline!(node.optional(0).filter(|_| is_plain(node, Mul)));
    let scales = or_decline!(graph[node.input(1)].elements::<f32>());
    let sum = or_decline!(
        graph.sole_producer(total).filter(|_| graph[total].shape == graph[node.outputs[0]].shape)
    );
    let Some(Operator::Sum(options)) = sum.builtin() else { return Ok(None) };
    let share = graph[total].shape.elements() as f32 / graph[sum.input(0)].shape.elements() as f32;
    let (operator, inputs) = (Operator::Mean(options.clone()), [sum.input(0), sum.input(1)]);
    scales.iter().all(|&scale| is_close(scale, share)).then(|| graph.add(operator, &inputs)).transpose()
}

/// `mean(d * d) - mean(d)^2` where `d` is centred already, as in `tf.nn.moments`. The second term is only rounding.
pub fn plain_variance(graph: &mut Graph, node: &Node) -> Rewritten {
    let operator = or_decline!(node.builtin().filter(|operator| matches!(operator, Operator::Sub(_))));
    let root = |value| {
        made_by(graph, value, Mul).filter(|node| node.input(0) == node.input(1)).map(|node| node.input(0))
    };
    let is_centred = || {
        let (spread, drift) =
            (made_by(graph, node.input(0), Mean)?, made_by(graph, root(node.input(1))?, Mean)?);
        let difference = made_by(graph, drift.input(0), Sub)?;
        let centre =
            made_by(graph, difference.input(1), Mean).filter(|mean| mean.input(0) == difference.input(0))?;
        let is_alike = |mean: &Node| {
            matches!(mean.builtin(), Some(Operator::Mean(options)) if options.keep_dims)
                && graph[mean.outputs[0]].shape == graph[node.outputs[0]].shape
        };
        Some([spread, drift, centre].into_iter().all(is_alike) && root(spread.input(0))? == drift.input(0))
    };
    // A variance is not negative, so a RELU does nothing to it.
    let is_linear = matches!(activation_of(operator), Activation::None | Activation::Relu);
    Ok((is_linear && is_centred() == Some(true)).then(|| node.input(0)))
}

/// The RELU that guards a mean of squares.
pub fn drop_guard(graph: &mut Graph, node: &Node) -> Rewritten {
    let variance = or_decline!(node.optional(0).filter(|_| node.builtin() == Some(&Operator::Relu)));
    let squares = or_decline!(made_by(graph, variance, Mean).and_then(|mean| graph.producer(mean.input(0))));
    let is_square = is_plain(squares, SquaredDifference)
        || is_plain(squares, Mul) && squares.input(0) == squares.input(1);
    Ok((is_square && graph[variance].dtype == TensorType::Float32).then_some(variance))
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
