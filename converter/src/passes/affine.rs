//! Scales and shifts by constants: what biases, batch normalization and rescaling come down to.

use super::layer::{Layer, activation_mut, has_activation};
use super::{Rewritten, or_decline};
use crate::graph::{Graph, Node, Operator, ValueId};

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

    /// The constant for each index along the input's last axis, if it varies along no other.
    fn per_channel(&self, graph: &Graph) -> Option<Vec<f32>> {
        let (constant, channels) = (&graph[self.constant], graph[self.input].shape.innermost());
        match constant.elements()? {
            &[value] => Some(vec![value; channels]),
            values => (values.len() == constant.shape.innermost()).then(|| values.to_vec()),
        }
        .filter(|values| values.iter().all(|value: &f32| value.is_finite()))
    }
}

/// `x * 1` and `x + 0`.
pub fn drop_neutral(graph: &mut Graph, node: &Node) -> Rewritten {
    let affine = or_decline!(Affine::of(graph, node).filter(|affine| !has_activation(&affine.operator)));
    let neutral = if affine.is_scale() { 1.0 } else { 0.0 };
    let values = or_decline!(graph[affine.constant].elements::<f32>());
    Ok(values.iter().all(|&value| value == neutral).then_some(affine.input))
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
    let values = or_decline!(affine.per_channel(graph));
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
    let affine = or_decline!(Affine::before(graph, layer.input));
    let values = or_decline!(affine.per_channel(graph));
    let depth = graph[layer.weights].shape.innermost();
    if layer.sliding().is_none() && !depth.is_multiple_of(values.len()) {
        return Ok(None);
    }
    if affine.is_scale() {
        layer.scale_weights(graph, |_, input| values[input]);
    } else {
        // Padding stays zero, so at the borders the shift would count for too many taps.
        if layer.sliding().is_some_and(|sliding| layer.padding_amounts(graph, sliding.padding) != [[0; 2]; 2])
        {
            return Ok(None);
        }
        let mut bias: Vec<f64> = layer.bias_values(graph).into_iter().map(f64::from).collect();
        layer.for_each_weight(graph, |weight, output, input| {
            bias[output] += f64::from(weight) * f64::from(values[input])
        });
        layer.set_bias(graph, bias.into_iter().map(|bias| bias as f32).collect())?;
    }
    layer.input = affine.input;
    layer.add_to(graph).map(Some)
}
