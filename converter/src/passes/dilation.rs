//! Dilated convolutions, which TensorFlow spells as plain ones on the interleaved parts of an image.

use flatling_schema::BuiltinOperator::SpaceToBatchNd;

use super::layer::Layer;
use super::matching::made_by;
use super::{Rewritten, or_decline};
use crate::graph::{Graph, Node, Operator};

/// A convolution between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND.
pub fn recognize(graph: &mut Graph, node: &Node) -> Rewritten {
    let mut layer = or_decline!(plain_layer_before(graph, node));
    let parts = graph.reshaped(layer.input).unwrap_or(layer.input);
    let Some(split) = made_by(graph, parts, SpaceToBatchNd) else {
        return past_pointwise(graph, node, layer);
    };
    let numbers = |node: &Node, position| graph[node.input(position)].integers();
    let (blocks, pads, crops) =
        or_decline!((|| Some((numbers(node, 1)?, numbers(split, 2)?, numbers(node, 2)?)))());
    let (image, window) = (graph[layer.input].shape, graph[layer.weights].shape);
    // A sequence is an image with a height or a width of 1.
    let axes: &[usize] = match (&*graph[parts].shape, blocks.len()) {
        (shape, 2) if *shape == *image => &[1, 2],
        (&[batch, len, depth], 1) if *image == [batch, 1, len, depth] => &[2],
        (&[batch, len, depth], 1) if *image == [batch, len, 1, depth] => &[1],
        _ => return Ok(None),
    };
    let (whole, convolved) = (split.input(0), graph[node.input(0)].shape);
    let (mut dims, mut padding, mut dilations) = (image.to_vec(), [[0; 2]; 4], [1; 2]);
    let mut expected = graph[parts].shape.with(axes.len() + 1, layer.channels(graph))?;
    dims[0] = graph[whole].shape[0];
    for (index, &axis) in axes.iter().enumerate() {
        // What is padded to fill the last block is cropped again.
        let net = |end: usize| usize::try_from(pads[2 * index + end] - crops[2 * index + end]).ok();
        padding[axis] = [or_decline!(net(0)), or_decline!(net(1))];
        (dims[axis], dilations[axis - 1]) = (graph[whole].shape[index + 1], blocks[index] as i32);
        expected = expected.with(index + 1, image[axis] + 1 - window[axis])?;
    }
    if numbers(split, 1) != Some(blocks) || convolved != expected {
        return Ok(None);
    }
    let whole = graph.reshape(whole, &dims)?;
    layer.input = graph.pad(whole, &padding)?;
    layer.set_dilations(dilations);
    let (result, shape) = (layer.add_to(graph)?, graph[node.outputs[0]].shape);
    graph.reshape(result, &shape).map(Some)
}

/// The convolution without stride, dilation or padding whose result `node` puts together again.
fn plain_layer_before(graph: &Graph, node: &Node) -> Option<Layer> {
    let parts = node.optional(0).filter(|_| node.builtin() == Some(&Operator::BatchToSpaceNd))?;
    let layer = Layer::of(graph, graph.sole_producer(graph.reshaped(parts).unwrap_or(parts))?)?;
    let sliding = layer.sliding()?;
    let is_plain = [sliding.stride_x, sliding.stride_y, sliding.dilation_x, sliding.dilation_y] == [1; 4];
    (is_plain && layer.sees_whole_windows(graph) && graph.uses(parts) == 1).then_some(layer)
}

/// The second half of a separable convolution may as well come after the parts are put together.
fn past_pointwise(graph: &mut Graph, node: &Node, mut layer: Layer) -> Rewritten {
    let (input, result) = (graph[layer.input].shape, graph[node.input(0)].shape);
    let follows_layer = graph.sole_producer(layer.input).and_then(|node| Layer::of(graph, node)).is_some();
    if !follows_layer
        || graph[layer.weights].shape[1..3] != [1, 1]
        || result != input.with(3, layer.channels(graph))?
    {
        return Ok(None);
    }
    layer.input = graph.add(Operator::BatchToSpaceNd, &[layer.input, node.input(1), node.input(2)])?;
    layer.add_to(graph).map(Some)
}
