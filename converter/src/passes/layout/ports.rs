//! Inputs and outputs with their channels last.

use std::collections::HashMap;

use super::flexible::Flexible;
use super::order::Order;
use super::transposition;
use crate::Result;
use crate::graph::{Graph, Node, Operator, Port, Shape, Value, ValueId};

/// Moves the channels of each channels-first input and output to its end.
///
/// The convolutions, pools and resizes next to a port tell where its channels are. Where there are none,
/// a port with four dimensions is taken for an image if `images_are_channels_first`.
pub(crate) fn ports_channels_last(graph: &mut Graph, images_are_channels_first: bool) -> Result<()> {
    let [ahead, behind] = [orders_ahead(graph), orders_behind(graph)];
    let new_order = |graph: &Graph, orders: &Orders, value: ValueId| {
        let rank = graph[value].shape.len();
        let is_channels_first = match orders.get(&value) {
            Some(order) => rank > 2 && order.last() == Some(&1),
            None => rank == 4 && images_are_channels_first,
        };
        is_channels_first.then(|| Order::channels_last(rank))
    };
    let mut outputs = graph.outputs().to_vec();
    for Port { name, value } in &mut outputs {
        if let Some(order) = new_order(graph, &behind, *value) {
            graph.scope.clone_from(name);
            *value = graph.transpose(*value, &order)?;
        }
    }
    let (mut inputs, mut replaced) = (graph.inputs().to_vec(), HashMap::new());
    for Port { value, .. } in &mut inputs {
        if let Some(order) = new_order(graph, &ahead, *value) {
            let shape = Shape::new(order.apply(&graph[*value].shape))?;
            let new = graph.add_value(Value { shape, ..graph[*value].clone() });
            replaced.insert(std::mem::replace(value, new), (new, order.inverse()));
        }
    }
    let restore = |graph: &mut Graph, value: ValueId| {
        replaced.get(&value).map_or(Ok(value), |(new, order)| graph.transpose(*new, order))
    };
    outputs.iter_mut().try_for_each(|port| restore(graph, port.value).map(|value| port.value = value))?;
    graph.set_ports(inputs, outputs);
    graph.sweep(|graph, node| {
        if !node.operands().any(|input| replaced.contains_key(&input)) {
            return Ok(None);
        }
        let mut node = node.clone();
        for input in node.inputs.iter_mut().flatten() {
            *input = restore(graph, *input)?;
        }
        node.outputs.iter_mut().for_each(|output| *output = graph.add_value(graph[*output].clone()));
        let outputs = node.outputs.clone();
        graph.push(node);
        Ok(Some(outputs))
    })?;
    Ok(())
}

/// For values near an operator on images, the order that has their channels last.
type Orders = HashMap<ValueId, Order>;

/// The operand of `node` that is an image with its channels last.
fn image_operand(node: &Node) -> Option<ValueId> {
    use Operator::*;
    match node.builtin()? {
        Conv2d(_) | DepthwiseConv2d(_) | AveragePool2d(_) | MaxPool2d(_) => node.optional(0),
        ResizeBilinear(_) | ResizeNearestNeighbor(_) | DepthToSpace(_) | SpaceToDepth(_) => node.optional(0),
        TransposeConv(_) => node.optional(2),
        _ => None,
    }
}

fn orders_ahead(graph: &Graph) -> Orders {
    let mut orders = Orders::new();
    for node in graph.nodes().rev() {
        let known = node.outputs.iter().find_map(|output| orders.get(output)).cloned();
        if let Some(image) = image_operand(node) {
            orders.insert(image, Order::identity(4));
        } else if let Some((permutation, order)) = transposition(graph, node).zip(known.as_ref()) {
            orders.insert(node.input(0), permutation.then(order));
        } else if let Some((flexible, order)) = Flexible::of(graph, node).zip(known) {
            let inputs = flexible.data.iter().map(|&position| node.input(position));
            let inputs = inputs.filter(|&input| graph[input].shape.len() == flexible.rank);
            orders.extend(inputs.filter_map(|input| Some((input, flexible.backward(&order)?))));
        }
    }
    orders
}

fn orders_behind(graph: &Graph) -> Orders {
    let mut orders = Orders::new();
    for node in graph.nodes() {
        let order = if image_operand(node).is_some() {
            Some(Order::identity(4))
        } else if let Some(permutation) = transposition(graph, node) {
            orders.get(&node.input(0)).map(|order| permutation.inverse().then(order))
        } else {
            Flexible::of(graph, node).and_then(|flexible| {
                let mut known =
                    flexible.data.iter().filter_map(|&position| orders.get(&node.input(position)));
                flexible.forward(known.find(|order| order.len() == flexible.rank)?)
            })
        };
        orders.extend(node.outputs.iter().filter_map(|&output| Some((output, order.clone()?))));
    }
    orders
}
