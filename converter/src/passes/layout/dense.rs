//! Transposes that a fully connected layer absorbs, by having its weights in another order.

use super::flexible::{is_elementwise, is_plain, is_reshape};
use super::order::Order;
use super::transposition;
use crate::Result;
use crate::graph::{Graph, Node, Operator, Value, ValueId};
use crate::passes::{Rewritten, or_decline};

/// How far from the layer a transpose is looked for, which keeps the pass linear.
const MOST_STEPS: usize = 10;

/// For each new position in a row, the old one.
type Columns = Vec<usize>;

fn has_float_weights(graph: &Graph, node: &Node) -> bool {
    matches!(node.builtin(), Some(Operator::FullyConnected(_)))
        && is_plain(graph, node)
        && node.operands().skip(1).all(|operand| graph[operand].elements::<f32>().is_some())
}

/// Whether `node` is a layer on flattened rows, which is likely to absorb a transpose before it.
pub(super) fn takes_any_order(graph: &Graph, node: &Node) -> bool {
    has_float_weights(graph, node) && graph[node.input(0)].shape.len() == 2
}

/// A layer that reads a transposed and flattened tensor reads the tensor itself instead.
pub(super) fn reorder_inputs(graph: &mut Graph, node: &Node) -> Rewritten {
    if !has_float_weights(graph, node) {
        return Ok(None);
    }
    let depth = graph[node.input(1)].shape.innermost();
    let (input, columns) = or_decline!(untransposed(graph, node.input(0), depth, MOST_STEPS)?);
    let mut inputs = node.inputs.clone();
    inputs[0] = Some(input);
    inputs[1] = Some(reordered(graph, node.input(1), &columns, 1));
    Ok(graph.add_like(node, inputs)?.pop())
}

/// `value` with a transpose before it left out, if that only reorders each of its rows of `depth`.
fn untransposed(
    graph: &mut Graph,
    value: ValueId,
    depth: usize,
    steps: usize,
) -> Result<Option<(ValueId, Columns)>> {
    let node = or_decline!(graph.producer(value).filter(|node| is_plain(graph, node))).clone();
    let shape = graph[value].shape;
    let steps = or_decline!(steps.checked_sub(1));
    let mut inputs = node.inputs.clone();
    let columns = if let Some(order) = transposition(graph, &node) {
        let columns = or_decline!(columns_of(&order.inverse(), &shape, depth));
        return Ok(Some((graph.reshape(node.input(0), &shape)?, columns)));
    } else if let Some(Operator::Concatenation(options)) = node.builtin() {
        if shape.axis(options.axis.into())? + 1 != shape.len() || shape.innermost() != depth {
            return Ok(None);
        }
        let mut columns = Columns::new();
        for input in inputs.iter_mut().flatten() {
            let (start, width) = (columns.len(), graph[*input].shape.innermost());
            // Halving the steps bounds the work in nested concatenations.
            let part = untransposed(graph, *input, width, steps / 2)?;
            let (new, part) = part.unwrap_or_else(|| (*input, (0..width).collect()));
            *input = new;
            columns.extend(part.into_iter().map(|column| start + column));
        }
        or_decline!((!columns.is_sorted()).then_some(columns))
    } else {
        let position = or_decline!(passed_operand(graph, &node, depth));
        let (input, columns) = or_decline!(untransposed(graph, node.input(position), depth, steps)?);
        inputs = with_constants_reordered(graph, &node, &columns);
        inputs[position] = Some(input);
        columns
    };
    Ok(graph.add_like(&node, inputs)?.pop().map(|value| (value, columns)))
}

/// A layer whose results are reshaped and transposed gives them in that order itself.
pub(super) fn reorder_outputs(graph: &mut Graph, transpose: &Node, order: &Order) -> Rewritten {
    let (mut chain, mut value) = (Vec::new(), transpose.input(0));
    let layer = loop {
        let node = or_decline!(graph.sole_producer(value).filter(|_| chain.len() < MOST_STEPS)).clone();
        if has_float_weights(graph, &node) {
            break node;
        }
        value = or_decline!(node.operands().find(|&operand| graph[operand].data.is_none()));
        chain.push(node);
    };
    let [units, depth] = graph[layer.input(1)].shape.dims()?;
    let columns = or_decline!(columns_of(order, &graph[transpose.input(0)].shape, units));
    let positions: Vec<_> =
        or_decline!(chain.iter().map(|node| passed_operand(graph, node, units)).collect::<Option<_>>());
    let mut inputs = layer.inputs.clone();
    inputs[1] = Some(reordered(graph, layer.input(1), &columns, depth));
    if let Some(bias) = layer.optional(2) {
        inputs[2] = Some(reordered(graph, bias, &columns, 1));
    }
    let mut value = graph.add_like(&layer, inputs)?[0];
    for (node, position) in chain.iter().zip(positions).rev() {
        let mut inputs = with_constants_reordered(graph, node, &columns);
        inputs[position] = Some(value);
        value = graph.add_like(node, inputs)?[0];
    }
    let shape = graph[transpose.outputs[0]].shape;
    graph.reshape(value, &shape).map(Some)
}

/// What transposing a tensor of `dims` by `order` does to each row of `len`, if it mixes no two rows.
fn columns_of(order: &Order, dims: &[usize], len: usize) -> Option<Columns> {
    let stride = |axis: usize| dims[axis + 1..].iter().product::<usize>();
    let long_axes: Vec<_> = order.iter().copied().filter(|&axis| dims[axis] > 1).collect();
    let (outer, inner) = long_axes.split_at(long_axes.iter().filter(|&&axis| stride(axis) >= len).count());
    let is_row = inner.iter().all(|&axis| stride(axis) < len)
        && inner.iter().map(|&axis| dims[axis]).product::<usize>() == len;
    (is_row && outer.is_sorted()).then(|| {
        inner.iter().fold(vec![0], |starts, &axis| {
            let along = |start: usize| (0..dims[axis]).map(move |index| start + index * stride(axis));
            starts.into_iter().flat_map(along).collect()
        })
    })
}

/// The position of the one computed operand of `node`, if reordering its rows of `len` reorders the result's alike.
fn passed_operand(graph: &Graph, node: &Node, len: usize) -> Option<usize> {
    let position = node
        .operands()
        .position(|operand| graph[operand].data.is_none())
        .filter(|_| is_plain(graph, node))?;
    let is_uniform_or_row = |(other, operand): (usize, ValueId)| {
        let (value, result) = (&graph[operand], &graph[node.outputs[0]]);
        let is_row = value.elements::<f32>().is_some() && value.shape.innermost() == len;
        if other == position {
            value.shape == result.shape
        } else {
            value.data.is_some() && (value.shape.elements() == 1 || is_row)
        }
    };
    let passes = is_elementwise(node) && node.operands().enumerate().all(is_uniform_or_row);
    (passes || node.builtin().is_some_and(is_reshape) && position == 0).then_some(position)
}

fn with_constants_reordered(graph: &mut Graph, node: &Node, columns: &Columns) -> Vec<Option<ValueId>> {
    let mut reorder = |operand: ValueId| match graph[operand].elements::<f32>() {
        Some([_, _, ..]) => reordered(graph, operand, columns, 1),
        _ => operand,
    };
    node.inputs.iter().map(|input| input.map(&mut reorder)).collect()
}

/// A float constant with its pieces of `size` elements put in the order of `columns`, row by row.
fn reordered(graph: &mut Graph, constant: ValueId, columns: &Columns, size: usize) -> ValueId {
    let old = &graph[constant];
    let mut elements: Vec<f32> = Vec::with_capacity(old.shape.elements());
    for row in old.elements().unwrap_or_default().chunks_exact(columns.len() * size) {
        columns.iter().for_each(|column| elements.extend_from_slice(&row[column * size..][..size]));
    }
    graph.add_value(Value { name: old.name.clone(), ..Value::constant(old.shape, elements) })
}
