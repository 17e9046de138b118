//! Explicit padding that a convolution can do itself.

use flatling_schema::Padding;

use super::layer::Layer;
use super::{Rewritten, or_decline};
use crate::graph::{Graph, Node, Operator, TensorType};

/// PAD before an unpadded convolution, when the zeros that it reads are exactly those of SAME padding.
pub fn fold_into_convolution(graph: &mut Graph, node: &Node) -> Rewritten {
    let mut layer = or_decline!(Layer::of(graph, node).filter(|layer| layer.sliding().is_some()));
    let pad = or_decline!(
        graph
            .producer(layer.input)
            .filter(|pad| pad.builtin() == Some(&Operator::Pad) && !graph.touches_state(pad))
    );
    let Some(&[0, 0, top, _, left, _, 0, 0]) = graph[pad.input(1)].integers().as_deref() else {
        return Ok(None);
    };
    if !layer.sees_whole_windows(graph) || graph[pad.input(0)].shape.elements() == 0 {
        return Ok(None);
    }
    layer.input = pad.input(0);
    // The windows are the same if they start alike and are as many. Zeros after the last one are never read.
    if layer.padding_amounts(graph, Padding::Same).map(|[before, _]| before as i64) != [top, left] {
        return Ok(None);
    }
    layer.set_padding(Padding::Same);
    let output = layer.add_to(graph)?;
    Ok((graph[output].shape == graph[node.outputs[0]].shape).then_some(output))
}

/// The padding of a sequence goes after the reshape that makes it an image, to meet the convolution there.
pub fn sink_past_reshape(graph: &mut Graph, node: &Node) -> Rewritten {
    let is_reshape = matches!(node.builtin(), Some(Operator::Reshape(_)));
    let pad =
        or_decline!(node.optional(0).filter(|_| is_reshape).and_then(|input| graph.sole_producer(input)));
    let (&[batch, len, channels], Some(Operator::Pad)) = (&*graph[node.input(0)].shape, pad.builtin()) else {
        return Ok(None);
    };
    let Some(&[0, 0, before, after, 0, 0]) = graph[pad.input(1)].integers().as_deref() else {
        return Ok(None);
    };
    let output = &graph[node.outputs[0]];
    if *output.shape != [batch, 1, len, channels] || output.dtype != TensorType::Float32 {
        return Ok(None);
    }
    let image = graph.expand_dims(pad.input(0), 1)?;
    graph.pad(image, &[[0, 0], [0, 0], [before as usize, after as usize], [0, 0]]).map(Some)
}
