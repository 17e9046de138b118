//! Scales and shifts by constants: what biases, batch normalization and rescaling come down to.

use super::layer::{Layer, activation_mut, has_activation};
use super::{Rewritten, or_decline};
use crate::graph::{Graph, Node, Operator, Value, ValueId};

/// A float ADD or MUL with one constant operand that does not enlarge the other.
struct Affine {
    operator: Operator,
    input: ValueId,
    constant: ValueId,
}

impl Affine {
    fn of(graph: &Graph, node: &Node) -> Option<Self> {
        let operator =
            node.builtin().filter(|operator| matches!(operator, Operator::Add(_) | Operator::Mul(_)))?;
        let side = (0..2).find(|&side| graph[node.input(side)].elements::<f32>().is_some())?;
        let (input, constant) = (node.input(1 - side), node.input(side));
        (graph[input].shape == graph[node.outputs[0]].shape).then(|| Self {
            operator: operator.clone(),
            input,
            constant,
        })
    }

    /// The one that gives `value` and nothing else, if it has no activation.
    fn before(graph: &Graph, value: ValueId) -> Option<Self> {
        Self::of(graph, graph.sole_producer(value)?).filter(|affine| !has_activation(&affine.operator))
    }

    fn is_scale(&self) -> bool {
        matches!(self.operator, Operator::Mul(_))
    }

    /// The constant for each index along a last axis of `len`, if the input can be reshaped to have that.
    fn per_channel(&self, graph: &Graph, len: usize) -> Option<Vec<f32>> {
        repeating(&graph[self.constant], &graph[self.input].shape, len)
            .filter(|values| values.iter().all(|value| value.is_finite()))
    }
}

/// The first `len` elements of a float `constant` broadcast to `shape`, if the rest repeats them.
pub(super) fn repeating(constant: &Value, shape: &[usize], len: usize) -> Option<Vec<f32>> {
    let values = constant.elements::<f32>().filter(|values| !values.is_empty())?;
    let leading_ones = constant.shape.iter().take_while(|&&dim| dim == 1).count();
    (shape.ends_with(&constant.shape[leading_ones..]) && len.is_multiple_of(values.len()))
        .then(|| values.repeat(len / values.len()))
}

/// Whether a scale or a shift of `value` would fold into what computes it.
pub(super) fn absorbs_scale(graph: &Graph, value: ValueId) -> bool {
    let is_layer = |node| Layer::of(graph, node).is_some_and(|layer| !has_activation(&layer.operator));
    graph.sole_producer(value).is_some_and(is_layer) || Affine::before(graph, value).is_some()
}

/// `x * 1` and `x + 0`.
pub fn drop_neutral(graph: &mut Graph, node: &Node) -> Rewritten {
    let affine = or_decline!(Affine::of(graph, node).filter(|affine| !has_activation(&affine.operator)));
    // A product such as 6 * (1 / 6) may have been rounded.
    let (neutral, tolerance) = if affine.is_scale() { (1.0, f32::EPSILON) } else { (0.0, 0.0) };
    let values = or_decline!(graph[affine.constant].elements::<f32>());
    Ok(values.iter().all(|value| (value - neutral).abs() <= tolerance).then_some(affine.input))
}

/// Brings any chain of scales and shifts to one scale followed by one shift.
pub fn merge(graph: &mut Graph, node: &Node) -> Rewritten {
    let outer = or_decline!(Affine::of(graph, node));
    let inner = or_decline!(Affine::before(graph, outer.input));
    let sizes = [inner.constant, outer.constant].map(|constant| graph[constant].shape);
    let is_no_larger =
        sizes[0].broadcast(&sizes[1])?.elements() <= sizes[0].elements().max(sizes[1].elements());
    if !is_no_larger || inner.is_scale() && !outer.is_scale() {
        return Ok(None);
    }
    let mut last = inner.operator.clone();
    *or_decline!(activation_mut(&mut last)) = *or_decline!(activation_mut(&mut outer.operator.clone()));
    let (input, constant) = match (inner.is_scale(), outer.is_scale()) {
        (false, false) => (inner.input, graph.plus(inner.constant, outer.constant)?),
        (false, true) => {
            (graph.times(inner.input, outer.constant)?, graph.times(inner.constant, outer.constant)?)
        }
        (true, _) => (inner.input, graph.times(inner.constant, outer.constant)?),
    };
    graph.add(last, &[input, constant]).map(Some)
}

/// A scale or a shift of a layer's channels becomes part of its weights and bias.
pub fn fold_backward(graph: &mut Graph, node: &Node) -> Rewritten {
    let mut affine = or_decline!(Affine::of(graph, node));
    let producer = or_decline!(graph.sole_producer(affine.input));
    let mut layer = or_decline!(Layer::of(graph, producer).filter(|layer| !has_activation(&layer.operator)));
    let values = or_decline!(affine.per_channel(graph, layer.channels(graph)));
    let mut bias = layer.bias_values(graph);
    if affine.is_scale() {
        layer.scale_weights(graph, |output, _| values[output]);
        bias.iter_mut().zip(&values).for_each(|(bias, scale)| *bias *= scale);
    } else {
        bias.iter_mut().zip(&values).for_each(|(bias, shift)| *bias += shift);
    }
    layer.set_bias(graph, bias)?;
    *or_decline!(activation_mut(&mut layer.operator)) = *or_decline!(activation_mut(&mut affine.operator));
    layer.add_to(graph).map(Some)
}

/// A scale or a shift of a layer's input becomes part of its weights and bias.
pub fn fold_forward(graph: &mut Graph, node: &Node) -> Rewritten {
    let mut layer = or_decline!(Layer::of(graph, node));
    let shape = graph[layer.input].shape;
    let source = graph.reshaped(layer.input).filter(|_| graph.uses(layer.input) == 1);
    let affine = or_decline!(Affine::before(graph, source.unwrap_or(layer.input)));
    let values = or_decline!(affine.per_channel(graph, shape.innermost()));
    let depth = graph[layer.weights].shape.innermost();
    if layer.sliding().is_none() && !depth.is_multiple_of(values.len()) {
        return Ok(None);
    }
    let mut input = affine.input;
    if affine.is_scale() {
        layer.scale_weights(graph, |_, input| values[input]);
    } else if layer.sees_whole_windows(graph) {
        let mut bias: Vec<f64> = layer.bias_values(graph).into_iter().map(f64::from).collect();
        layer.for_each_weight(graph, |weight, output, input| {
            bias[output] += f64::from(weight) * f64::from(values[input])
        });
        layer.set_bias(graph, bias.into_iter().map(|bias| bias as f32).collect())?;
    } else {
        // Padding stays zero, so the shift must stay too. A scale before it can still change places with it.
        let scale = or_decline!(Affine::before(graph, affine.input).filter(Affine::is_scale));
        let scales = or_decline!(scale.per_channel(graph, shape.innermost()));
        if !values.iter().zip(&scales).all(|(shift, scale)| (shift / scale).is_finite()) {
            return Ok(None);
        }
        let shift = graph.divide(affine.constant, scale.constant)?;
        input = graph.plus(scale.input, shift)?;
        layer.scale_weights(graph, |_, input| scales[input]);
    }
    layer.input = graph.reshape(input, &shape)?;
    layer.add_to(graph).map(Some)
}
