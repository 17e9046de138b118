//! Activations that are spelled with several operators, and those that the operator before them can apply.

use flatling_schema::Activation;

use super::matching::{self, Cubic, is_close, operands_both_ways, scalar};
use super::{Rewritten, or_decline};
use crate::graph::{
    Function, Graph, Node, Op, Operator, TensorType, ValueId, activation_mut, activation_of, has_activation,
};

/// TANH is never fused: LiteRT refuses it in FULLY_CONNECTED, and TensorFlow Lite Micro ignores it.
pub fn fuse(graph: &mut Graph, node: &Node) -> Rewritten {
    let activation = or_decline!(node.builtin().and_then(rectifier));
    let input = node.input(0);
    let producer =
        or_decline!(graph.sole_producer(input).filter(|_| graph[input].dtype == TensorType::Float32)).clone();
    let mut operator = or_decline!(producer.builtin()).clone();
    if let Some(first) = rectifier(&operator) {
        let both = if first == Activation::Relu6 { operator } else { or_decline!(node.builtin()).clone() };
        return graph.add(both, &[producer.input(0)]).map(Some);
    }
    let fused = or_decline!(activation_mut(&mut operator));
    *fused = match *fused {
        Activation::None | Activation::Relu => activation,
        Activation::Relu6 => Activation::Relu6,
        _ => return Ok(None),
    };
    graph.scope = producer.name;
    Ok(graph.add_node(operator, producer.inputs)?.pop())
}

pub(super) fn rectifier(operator: &Operator) -> Option<Activation> {
    match operator {
        Operator::Relu => Some(Activation::Relu),
        Operator::Relu6 => Some(Activation::Relu6),
        _ => None,
    }
}

/// The operand of a float MAXIMUM or MINIMUM whose other operand is one number, and that number.
fn bounded(graph: &Graph, node: &Node, operator: &Operator) -> Option<(ValueId, f32)> {
    let pairs = operands_both_ways(node).filter(|_| node.builtin() == Some(operator));
    let fitting = pairs.filter(|&(input, _)| graph[input].shape == graph[node.outputs[0]].shape);
    fitting.into_iter().find_map(|(input, bound)| Some((input, scalar(graph, bound)?)))
}

/// MAXIMUM with 0 is RELU, and that with MINIMUM and 6, in either order, is RELU6.
pub fn from_clip(graph: &mut Graph, node: &Node) -> Rewritten {
    let is_rectified = |value| {
        let operator = graph.producer(value).and_then(Node::builtin);
        operator.is_some_and(|operator| {
            *operator == Operator::Relu || activation_of(operator) == Activation::Relu
        })
    };
    let capped = |value| bounded(graph, graph.producer(value)?, &Operator::Minimum);
    if let Some((input, 0.0)) = bounded(graph, node, &Operator::Maximum) {
        graph.activate(input, Function::Relu).map(Some)
    } else if let Some((input, 6.0)) = bounded(graph, node, &Operator::Minimum)
        && is_rectified(input)
    {
        graph.activate(input, Function::Relu6).map(Some)
    } else if node.builtin() == Some(&Operator::Relu)
        && let Some((input, 6.0)) = capped(node.input(0))
    {
        graph.activate(input, Function::Relu6).map(Some)
    } else {
        Ok(None)
    }
}

/// `x` times a gate that makes it `function` of `x`, however the product is bracketed and scaled.
fn gated(
    graph: &mut Graph,
    node: &Node,
    recognize: fn(&Graph, ValueId, ValueId) -> Option<(Function, f32)>,
) -> Rewritten {
    let (scale, factors) = or_decline!(matching::factors(graph, node));
    let [first, second] = factors[..] else { return Ok(None) };
    let fitting = [(first, second), (second, first)].into_iter().filter(|&(x, _)| {
        (graph[x].dtype, graph[x].shape) == (TensorType::Float32, graph[node.outputs[0]].shape)
    });
    let found = fitting.into_iter().find_map(|(x, gate)| Some((x, recognize(graph, x, gate)?)));
    let (x, (function, height)) = or_decline!(found);
    let result = graph.activate(x, function)?;
    graph.scale_shift(result, scale * height, 0.0).map(Some)
}

/// `x * clip(x + 3, 0, 6)` in any scaling.
pub fn hard_swish(graph: &mut Graph, node: &Node) -> Rewritten {
    gated(graph, node, |graph, x, gate| {
        let ([offset, slope, 0.0, 0.0], top) = clipped(graph, gate, x, true)? else { return None };
        let fits = slope > 0.0 && is_close(offset, 3.0 * slope) && is_close(top, 6.0 * slope);
        fits.then_some((Function::HardSwish, top))
    })
}

/// `value` as a polynomial of `x` that is kept between 0 and the number returned.
fn clipped(graph: &Graph, value: ValueId, x: ValueId, may_be_capped: bool) -> Option<(Cubic, f32)> {
    let node = graph.producer(value)?;
    if let Some((input, cap)) = bounded(graph, node, &Operator::Minimum).filter(|_| may_be_capped) {
        return clipped(graph, input, x, false).map(|(line, top)| (line, top.min(cap)));
    }
    let operator = node.builtin()?;
    let top = |activation| match activation {
        Activation::Relu => Some(f32::INFINITY),
        Activation::Relu6 => Some(6.0),
        _ => None,
    };
    if *operator == Operator::Relu0To1 {
        return Some((matching::polynomial(graph, node.input(0), x)?, 1.0));
    }
    let Some(activation) = rectifier(operator) else {
        return Some((matching::before_activation(graph, node, x)?, top(activation_of(operator))?));
    };
    let inner = graph.producer(node.input(0)).and_then(|inner| bounded(graph, inner, &Operator::Minimum));
    let (input, cap) = inner.unwrap_or((node.input(0), f32::INFINITY));
    Some((matching::polynomial(graph, input, x)?, top(activation)?.min(cap)))
}

/// The odd coefficients of the polynomial inside the approximate GELU's tanh.
pub(super) const GELU_TANH: [f32; 2] = [0.797_884_6, 0.797_884_6 * 0.044_715];

/// `x * (1 + erf(x / sqrt(2)))`, or the same with the tanh of a cubic, in any scaling.
pub fn gelu(graph: &mut Graph, node: &Node) -> Rewritten {
    gated(graph, node, |graph, x, gate| {
        let core = matching::under_scales_and_shifts(graph, gate)?;
        let (approximate, expected) = match core.op {
            Op::Erf => (false, [0.0, std::f32::consts::FRAC_1_SQRT_2, 0.0, 0.0]),
            Op::Builtin(Operator::Tanh) => (true, [0.0, GELU_TANH[0], 0.0, GELU_TANH[1]]),
            _ => return None,
        };
        let [offset, slope, ..] = matching::polynomial(graph, gate, core.outputs[0])?;
        let inner = matching::polynomial(graph, core.input(0), x)?;
        let fits = is_close(offset, slope) && inner.iter().zip(expected).all(|(&a, b)| is_close(a, b));
        fits.then_some((Function::Gelu { approximate }, 2.0 * slope))
    })
}

/// A rectifier whose negative side has a constant slope: one for LEAKY_RELU, or many for PRELU.
pub fn leaky(graph: &mut Graph, node: &Node) -> Rewritten {
    let (x, slopes, factor) = or_decline!(leaky_parts(graph, node));
    if graph[x].shape != graph[node.outputs[0]].shape || graph[slopes].shape.len() > 4 {
        return Ok(None);
    }
    let slopes = graph.scale_shift(slopes, factor, 0.0)?;
    graph.prelu(x, slopes).map(Some)
}

/// The input, and the slopes as a constant and a factor.
fn leaky_parts(graph: &Graph, node: &Node) -> Option<(ValueId, ValueId, f32)> {
    let scaled = |value| matching::scaled(graph, value);
    let rectified = |value| {
        graph.producer(value).filter(|node| node.builtin() == Some(&Operator::Relu)).map(|node| node.input(0))
    };
    let sum = |positive, negative, sign: f32| {
        let (x, (part, slopes)) = (rectified(positive)?, scaled(negative)?);
        Some((x, slopes, sign * negative_side(graph, part, x)?))
    };
    match node.builtin().filter(|operator| !has_activation(operator))? {
        Operator::Maximum => operands_both_ways(node).find_map(|(x, other)| {
            let (input, slopes) = scaled(other)?;
            let is_gentle = graph[slopes].elements::<f32>()?.iter().all(|&slope| slope <= 1.0);
            (input == x && is_gentle).then_some((x, slopes, 1.0))
        }),
        Operator::Add(_) => operands_both_ways(node).find_map(|(a, b)| sum(a, b, 1.0)),
        Operator::Sub(_) => sum(node.input(0), node.input(1), -1.0),
        Operator::Select | Operator::SelectV2 => {
            let test = graph.producer(node.input(0))?;
            let (x, other) = match test.builtin()? {
                Operator::Greater | Operator::GreaterEqual => (node.input(1), node.input(2)),
                Operator::Less | Operator::LessEqual => (node.input(2), node.input(1)),
                _ => return None,
            };
            let (input, slopes) = scaled(other)?;
            let fits = input == x && test.input(0) == x && scalar(graph, test.input(1)) == Some(0.0);
            fits.then_some((x, slopes, 1.0))
        }
        _ => None,
    }
}

/// The factor by which `value` is a multiple of `min(x, 0)`.
fn negative_side(graph: &Graph, value: ValueId, x: ValueId) -> Option<f32> {
    let node = graph.producer(value)?;
    if bounded(graph, node, &Operator::Minimum) == Some((x, 0.0)) {
        return Some(1.0);
    }
    if matches!(node.builtin()?, operator @ Operator::Sub(_) if !has_activation(operator)) {
        let size = graph.producer(node.input(1)).filter(|node| node.builtin() == Some(&Operator::Abs))?;
        return (node.input(0) == x && size.input(0) == x).then_some(2.0);
    }
    match clipped(graph, value, x, false)? {
        ([0.0, slope @ ..0.0, 0.0, 0.0], f32::INFINITY) => Some(slope),
        _ => None,
    }
}
