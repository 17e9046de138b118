//! Scales and shifts by constants: what biases, batch normalization and rescaling come down to.

use std::collections::{HashMap, HashSet};

use super::layer::Layer;
use super::matching::scalar;
use super::{Counts, Rewritten, or_decline};
use crate::Result;
use crate::graph::{Graph, Node, Operator, Value, ValueId, activation_mut, has_activation};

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

    /// The one that gives `value`, if it has no activation and is free to run later.
    fn giving(graph: &Graph, value: ValueId) -> Option<Self> {
        let node = graph.producer(value).filter(|node| !graph.touches_state(node))?;
        Self::of(graph, node).filter(|affine| !has_activation(&affine.operator))
    }

    /// The same, if only one node needs `value`.
    fn before(graph: &Graph, value: ValueId) -> Option<Self> {
        Self::giving(graph, value).filter(|_| graph.uses(value) == 1)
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
    linear_layer(graph, value).is_some() || Affine::before(graph, value).is_some()
}

/// The layer that gives `value` and nothing else, if it has no activation.
fn linear_layer(graph: &Graph, value: ValueId) -> Option<Layer> {
    Layer::of(graph, graph.sole_producer(value)?).filter(|layer| !has_activation(&layer.operator))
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
    let mut layer = or_decline!(linear_layer(graph, affine.input));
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

/// A scale by one number goes back through transposes and products of matrices, to a layer that takes it in.
///
/// That spares attention a pass over its scores, and in integers their rounding.
pub fn hoist_scale(graph: &mut Graph, node: &Node) -> Rewritten {
    const MOST_STEPS: usize = 5;

    let affine =
        or_decline!(Affine::of(graph, node).filter(|it| it.is_scale() && !has_activation(&it.operator)));
    let factor = or_decline!(scalar(graph, affine.constant));
    let path = or_decline!(path_from_layer(graph, affine.input, MOST_STEPS));
    let (first, position) = or_decline!(path.first());
    let mut value = graph.scale_shift(first.input(*position), factor, 0.0)?;
    for (node, position) in path {
        let mut inputs = node.inputs.clone();
        inputs[position] = Some(value);
        value = graph.add_like(&node, inputs)?[0];
    }
    Ok(Some(value))
}

/// The nodes that pass a scale on from a layer to `value`, each with the position of the operand that has it.
fn path_from_layer(graph: &Graph, value: ValueId, steps: usize) -> Option<Vec<(Node, usize)>> {
    if linear_layer(graph, value).is_some() {
        return Some(Vec::new());
    }
    let (node, steps) = (graph.sole_producer(value)?, steps.checked_sub(1)?);
    let mut positions = match node.builtin()? {
        Operator::BatchMatmul(_) => 0..2,
        Operator::Reshape(_) | Operator::Transpose => 0..1,
        _ => return None,
    };
    positions.find_map(|position| {
        let mut path = path_from_layer(graph, node.input(position), steps)?;
        path.push((node.clone(), position));
        Some(path)
    })
}

/// What the summary calls [`fold_forward`].
pub(super) const FOLDED_FORWARD: &str = "scale or shift folded into the layer after";

/// A scale or a shift of a layer's input becomes part of its weights and bias.
pub fn fold_forward(graph: &mut Graph, node: &Node) -> Rewritten {
    let mut layer = or_decline!(Layer::of(graph, node));
    let pad = graph.sole_producer(layer.input).filter(|pad| {
        pad.builtin() == Some(&Operator::Pad)
            && graph[pad.input(0)].shape.innermost() == graph[layer.input].shape.innermost()
    });
    let pad = pad.cloned();
    let read = pad.as_ref().map_or(layer.input, |pad| pad.input(0));
    let source = graph.reshaped(read).filter(|_| graph.uses(read) == 1);
    let affine = or_decline!(Affine::before(graph, source.unwrap_or(read)));
    let is_padded = pad.is_some() || !layer.sees_whole_windows(graph);
    let (input, shape) = (or_decline!(absorb(graph, &mut layer, &affine, is_padded)?), graph[read].shape);
    layer.input = graph.reshape(input, &shape)?;
    if let Some(pad) = pad {
        layer.input = graph.add_like(&pad, vec![Some(layer.input), pad.optional(1)])?[0];
    }
    layer.add_to(graph).map(Some)
}

/// Does [`fold_forward`] for a result that several layers read and nothing else, as queries, keys and values do.
pub(super) fn fold_into_readers(graph: &mut Graph, counts: &mut Counts) -> Result<()> {
    // Once for a shift, and once for the scale before it.
    for _ in 0..2 {
        let mut readers = HashMap::<_, usize>::new();
        let layers = graph.nodes().filter_map(|node| Layer::of(graph, node));
        for layer in layers.filter(|layer| layer.sees_whole_windows(graph) && graph.uses(layer.weights) == 1)
        {
            *readers.entry(layer.input).or_default() += 1;
        }
        readers.retain(|&value, count| *count == graph.uses(value) && Affine::giving(graph, value).is_some());
        let shared: HashSet<_> = readers.into_keys().collect();
        if shared.is_empty() {
            break;
        }
        graph.sweep(|graph, node| {
            let mut layer = or_decline!(Layer::of(graph, node).filter(|layer| shared.contains(&layer.input)));
            let affine = or_decline!(Affine::giving(graph, layer.input));
            layer.input = or_decline!(absorb(graph, &mut layer, &affine, false)?);
            *counts.entry(FOLDED_FORWARD).or_default() += 1;
            Ok(Some(vec![layer.add_to(graph)?]))
        })?;
    }
    Ok(())
}

/// Has the weights and the bias of `layer` do what `affine` does, and returns what is left for it to read.
fn absorb(graph: &mut Graph, layer: &mut Layer, affine: &Affine, is_padded: bool) -> Rewritten {
    let shape = graph[layer.input].shape;
    let values = or_decline!(affine.per_channel(graph, shape.innermost()));
    let depth = graph[layer.weights].shape.innermost();
    if layer.sliding().is_none() && !depth.is_multiple_of(values.len()) {
        return Ok(None);
    }
    let mut input = affine.input;
    if affine.is_scale() {
        layer.scale_weights(graph, |_, input| values[input]);
    } else if !is_padded {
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
    Ok(Some(input))
}
