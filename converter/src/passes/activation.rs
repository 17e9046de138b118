//! Activations that the operator before them can apply.

use flatling_schema::Activation;

use super::layer::activation_mut;
use super::{Rewritten, or_decline};
use crate::graph::{Graph, Node, Operator, TensorType};

/// TANH is never fused: LiteRT refuses it in FULLY_CONNECTED, and TensorFlow Lite Micro ignores it.
pub fn fuse(graph: &mut Graph, node: &Node) -> Rewritten {
    let activation = match node.builtin() {
        Some(Operator::Relu) => Activation::Relu,
        Some(Operator::Relu6) => Activation::Relu6,
        _ => return Ok(None),
    };
    let input = node.input(0);
    let producer =
        or_decline!(graph.sole_producer(input).filter(|_| graph[input].dtype == TensorType::Float32)).clone();
    let mut operator = or_decline!(producer.builtin()).clone();
    let fused = or_decline!(activation_mut(&mut operator));
    *fused = match (*fused, activation) {
        (Activation::None, any) | (Activation::Relu, any @ Activation::Relu6) => any,
        (first @ (Activation::Relu | Activation::Relu6), Activation::Relu | Activation::Relu6) => first,
        _ => return Ok(None),
    };
    graph.scope = producer.name;
    Ok(graph.add_node(operator, producer.inputs)?.pop())
}
