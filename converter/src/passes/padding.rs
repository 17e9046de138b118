//! Explicit padding that a convolution can do itself.

use flatling_schema::Padding;

use super::layer::Layer;
use super::{Rewritten, or_decline};
use crate::graph::{Graph, Node, Operator};

/// PAD before an unpadded convolution, when the zeros that it reads are exactly those of SAME padding.
pub fn fold_into_convolution(graph: &mut Graph, node: &Node) -> Rewritten {
    let mut layer = or_decline!(Layer::of(graph, node));
    let sliding = or_decline!(layer.sliding());
    let pad = or_decline!(
        graph
            .producer(layer.input)
            .filter(|pad| pad.builtin() == Some(&Operator::Pad) && !graph.touches_state(pad))
    );
    let Some(&[0, 0, top, _, left, _, 0, 0]) = graph[pad.input(1)].integers().as_deref() else {
        return Ok(None);
    };
    if layer.padding_amounts(graph, sliding.padding) != [[0; 2]; 2]
        || graph[pad.input(0)].shape.elements() == 0
    {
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
