//! Changes of shape that need not happen.

use flatling_schema::BuiltinOperator::BroadcastTo;
use flatling_schema::options::FullyConnectedOptions;

use super::activation::rectifier;
use super::affine::{absorbs_scale, repeating};
use super::layer::Layer;
use super::matching::{made_by, scalar};
use super::{Rewritten, or_decline};
use crate::graph::{Graph, Node, Operator, TensorType, ValueId};

/// Runtimes broadcast only so many dimensions.
const MOST_AXES: usize = 4;

/// A reshape of a reshape, or to the same shape.
pub fn merge_reshapes(graph: &mut Graph, node: &Node) -> Rewritten {
    let output = node.outputs[0];
    if !matches!(node.builtin(), Some(Operator::Reshape(_)))
        || graph[node.input(0)].scales != graph[output].scales
    {
        return Ok(None);
    }
    let (input, shape) = (node.input(0), graph[output].shape);
    let source = or_decline!(graph.reshaped(input).or((graph[input].shape == shape).then_some(input)));
    graph.reshape(source, &shape).map(Some)
}

/// FULLY_CONNECTED flattens its input by itself.
pub fn drop_flatten(graph: &mut Graph, node: &Node) -> Rewritten {
    let Some(Operator::FullyConnected(options)) = node.builtin() else { return Ok(None) };
    let source = or_decline!(graph.reshaped(node.input(0)));
    let output = graph[node.outputs[0]].clone();
    if output.shape.len() != 2 || graph[source].shape.is_empty() {
        return Ok(None);
    }
    let operator = Operator::FullyConnected(FullyConnectedOptions { keep_dims: false, ..*options });
    let mut inputs = node.inputs.clone();
    inputs[0] = Some(source);
    Ok(graph.add_node_with(operator, inputs, |_, new| new.clone_from(&output))?.pop())
}

/// The input of `node`, if that is a RESHAPE of floats.
pub(super) fn reshaped_by(graph: &Graph, node: &Node) -> Option<ValueId> {
    let input = node.optional(0).filter(|_| matches!(node.builtin(), Some(Operator::Reshape(_))))?;
    (graph[input].dtype == TensorType::Float32).then_some(input)
}

/// A reshape that only adds or drops dimensions of 1 goes before a broadcast, to meet the one there.
pub fn broadcast_last(graph: &mut Graph, node: &Node) -> Rewritten {
    let wide = or_decline!(reshaped_by(graph, node).filter(|&wide| graph.uses(wide) == 1));
    let narrow = or_decline!(made_by(graph, wide, BroadcastTo)).input(0);
    let (old, new, own) = (graph[wide].shape, graph[node.outputs[0]].shape, graph[narrow].shape);
    if !old.has_layout_of(&new) || new.len() > MOST_AXES {
        return Ok(None);
    }
    let mut long = (0..old.len()).filter(|&axis| old[axis] != 1).map(|axis| own.aligned(old.len(), axis));
    let dims: Vec<_> = new.iter().map(|&dim| if dim == 1 { 1 } else { long.next().unwrap_or(1) }).collect();
    let narrow = graph.reshape(narrow, &dims)?;
    graph.broadcast_to(narrow, &new).map(Some)
}

/// Keras 2 pools a sequence as a column, and convolves it as a row. Pooling the row lets their reshapes cancel.
pub fn turn_pool(graph: &mut Graph, node: &Node) -> Rewritten {
    let pool = or_decline!(reshaped_by(graph, node).and_then(|pooled| graph.sole_producer(pooled)));
    let mut operator = or_decline!(pool.builtin()).clone();
    let (Operator::MaxPool2d(options) | Operator::AveragePool2d(options)) = &mut operator else {
        return Ok(None);
    };
    let [batch, len, 1, depth] = *graph[pool.input(0)].shape else { return Ok(None) };
    let row =
        or_decline!(graph.reshaped(pool.input(0)).filter(|&row| *graph[row].shape == [batch, 1, len, depth]));
    std::mem::swap(&mut options.height, &mut options.width);
    std::mem::swap(&mut options.stride_y, &mut options.stride_x);
    let (pooled, shape) = (graph.add(operator, &[row])?, graph[node.outputs[0]].shape);
    graph.reshape(pooled, &shape).map(Some)
}

/// FULLY_CONNECTED can keep its input's leading dimensions too, which `tensordot` restores with a reshape.
pub fn drop_unflatten(graph: &mut Graph, node: &Node) -> Rewritten {
    let rows = or_decline!(reshaped_by(graph, node));
    let mut layer = or_decline!(graph.sole_producer(rows).and_then(|node| Layer::of(graph, node)));
    let Operator::FullyConnected(options) = &mut layer.operator else { return Ok(None) };
    layer.input = graph.reshaped(layer.input).unwrap_or(layer.input);
    let (input, shape) = (graph[layer.input].shape, graph[node.outputs[0]].shape);
    let [units, depth] = graph[layer.weights].shape.dims()?;
    let fits =
        shape.len() > 2 && shape.innermost() == units && shape.with(shape.len() - 1, depth) == Ok(input);
    options.keep_dims = true;
    fits.then(|| layer.add_to(graph)).transpose()
}

/// Arithmetic stretches its operands by itself.
pub fn drop_broadcast(graph: &mut Graph, node: &Node) -> Rewritten {
    use Operator::{Add, Div, Maximum, Minimum, Mul, Sub};
    let output = &graph[node.outputs[0]];
    let is_arithmetic = matches!(node.builtin(), Some(Add(_) | Div(_) | Maximum | Minimum | Mul(_) | Sub(_)));
    if !is_arithmetic || output.dtype != TensorType::Float32 || output.shape.len() > MOST_AXES {
        return Ok(None);
    }
    let narrowed = |side: usize| {
        let mut inputs = [node.input(0), node.input(1)];
        inputs[side] = made_by(graph, inputs[side], BroadcastTo)?.input(0);
        (graph[inputs[1 - side]].shape == output.shape).then_some(inputs)
    };
    let inputs = or_decline!((0..2).find_map(narrowed));
    graph.add(node.op.clone(), &inputs).map(Some)
}

/// SQUEEZE and EXPAND_DIMS are reshapes, and so is a slice of everything.
pub fn to_reshape(graph: &mut Graph, node: &Node) -> Rewritten {
    let (input, output) = (&graph[or_decline!(node.optional(0))], &graph[node.outputs[0]]);
    let keeps_all = input.shape.elements() == output.shape.elements();
    let only_reshapes = match node.builtin() {
        Some(Operator::Squeeze(_) | Operator::ExpandDims) => true,
        Some(Operator::Slice | Operator::BroadcastTo | Operator::Tile | Operator::Pack(_)) => keeps_all,
        _ => false,
    };
    let shape = or_decline!((only_reshapes && input.scales == output.scales).then_some(output.shape));
    graph.reshape(node.input(0), &shape).map(Some)
}

/// An operator on each element goes before the reshapes of its operands. There it can fuse with the layer
/// before, and the reshapes around one-dimensional layers meet and cancel.
pub fn hoist_over_reshapes(graph: &mut Graph, node: &Node) -> Rewritten {
    let output = graph[node.outputs[0]].clone();
    let variable = or_decline!(node.operands().find(|&id| graph[id].data.is_none()));
    let shape = graph[or_decline!(graph.reshaped(variable))].shape;
    if !node.is_pointwise()
        || output.dtype != TensorType::Float32
        || shape.len() > MOST_AXES
        || shape.is_empty()
    {
        return Ok(None);
    }
    let mut inputs = Vec::new();
    for operand in node.operands() {
        inputs.push(if graph[operand].data.is_some() {
            or_decline!(along_last_axis(graph, operand, &output.shape, shape.innermost())?)
        } else {
            let source = graph.reshaped(operand).filter(|&source| graph[source].shape == shape);
            or_decline!(source.filter(|_| graph[operand].shape == output.shape))
        });
    }
    let hoisted = graph.add(node.op.clone(), &inputs)?;
    graph.reshape(hoisted, &output.shape).map(Some)
}

/// A scale, a shift or a rectifier goes before the cropping of a layer that can then take it in.
pub fn hoist_over_crop(graph: &mut Graph, node: &Node) -> Rewritten {
    let operator = or_decline!(node.builtin());
    let fuses = rectifier(operator).is_some() || matches!(operator, Operator::Add(_) | Operator::Mul(_));
    let input = or_decline!(node.optional(0).filter(|_| fuses));
    let crop =
        or_decline!(graph.sole_producer(input).filter(|crop| crop.builtin() == Some(&Operator::Slice)))
            .clone();
    let (source, shape) = (crop.input(0), graph[input].shape);
    let fits = shape == graph[node.outputs[0]].shape && graph[source].shape.innermost() == shape.innermost();
    if !fits || !absorbs_scale(graph, source) {
        return Ok(None);
    }
    let mut inputs = vec![source];
    if let Some(constant) = node.optional(1) {
        inputs.push(or_decline!(along_last_axis(graph, constant, &shape, shape.innermost())?));
    }
    let hoisted = graph.add(node.op.clone(), &inputs)?;
    graph.rearrange(Operator::Slice, &[hoisted, crop.input(1), crop.input(2)]).map(Some)
}

/// A constant that does for a last axis of `len` what `constant` does for `shape`.
fn along_last_axis(graph: &mut Graph, constant: ValueId, shape: &[usize], len: usize) -> Rewritten {
    match scalar(graph, constant) {
        Some(number) => Ok(Some(graph.scalar(number))),
        None => repeating(&graph[constant], shape, len).map(|values| graph.vector(values)).transpose(),
    }
}
