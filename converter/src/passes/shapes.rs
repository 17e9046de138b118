//! Changes of shape that need not happen.

use super::{Rewritten, or_decline};
use crate::graph::{Graph, Node, Operator, ValueId};

/// What `value` is a reshape of.
fn reshaped(graph: &Graph, value: ValueId) -> Option<ValueId> {
    let node = graph.producer(value).filter(|node| matches!(node.builtin(), Some(Operator::Reshape(_))))?;
    Some(node.input(0))
        .filter(|&input| graph[input].scales == graph[value].scales && !graph.touches_state(node))
}

/// A reshape of a reshape, or to the same shape.
pub fn merge_reshapes(graph: &mut Graph, node: &Node) -> Rewritten {
    let output = node.outputs[0];
    if !matches!(node.builtin(), Some(Operator::Reshape(_)))
        || graph[node.input(0)].scales != graph[output].scales
    {
        return Ok(None);
    }
    let (input, shape) = (node.input(0), graph[output].shape);
    let source = or_decline!(reshaped(graph, input).or((graph[input].shape == shape).then_some(input)));
    graph.reshape(source, &shape).map(Some)
}

/// FULLY_CONNECTED flattens its input by itself.
pub fn drop_flatten(graph: &mut Graph, node: &Node) -> Rewritten {
    let Some(Operator::FullyConnected(options)) = node.builtin() else { return Ok(None) };
    let source = or_decline!(reshaped(graph, node.input(0)));
    let output = graph[node.outputs[0]].clone();
    if output.shape.len() != 2 || graph[source].shape.is_empty() {
        return Ok(None);
    }
    let operator = Operator::FullyConnected(flatling_schema::options::FullyConnectedOptions {
        keep_dims: false,
        ..*options
    });
    let mut inputs = node.inputs.clone();
    inputs[0] = Some(source);
    Ok(graph.add_node_with(operator, inputs, |_, new| new.clone_from(&output))?.pop())
}
