//! Brings arithmetic to the few forms that other rules know, and that every runtime has in int8.

use flatling_schema::BuiltinOperator;
use flatling_schema::options::{AddOptions, BatchMatmulOptions, MulOptions};

use super::affine::absorbs_scale;
use super::matching::{made_by, operands_both_ways, scalar};
use super::{Rewritten, or_decline};
use crate::graph::{Graph, Node, Operator, TensorType, ValueId, activation_of};

pub fn simplify(graph: &mut Graph, node: &Node) -> Rewritten {
    let operator =
        or_decline!(node.builtin().filter(|_| graph[node.outputs[0]].dtype == TensorType::Float32));
    let activation = activation_of(operator);
    let add = Operator::Add(AddOptions { activation, ..Default::default() });
    let multiply = Operator::Mul(MulOptions { activation });
    let x = or_decline!(node.optional(0));
    let is_constant = |graph: &Graph, value: ValueId| graph[value].data.is_some();
    match operator {
        Operator::Neg => graph.scale_shift(x, -1.0, 0.0),
        Operator::Square => graph.times(x, x),
        Operator::AddN => node.operands().skip(1).try_fold(x, |sum, term| graph.plus(sum, term)),
        Operator::Sub(_) if is_constant(graph, node.input(1)) => {
            let negated = graph.scale_shift(node.input(1), -1.0, 0.0)?;
            graph.add(add, &[x, negated])
        }
        Operator::Sub(_) if is_constant(graph, x) && absorbs_scale(graph, node.input(1)) => {
            let negated = graph.scale_shift(node.input(1), -1.0, 0.0)?;
            graph.add(add, &[negated, x])
        }
        Operator::Div(_) => {
            let reciprocal = or_decline!(reciprocal(graph, node.input(1))?);
            graph.add(multiply, &[x, reciprocal])
        }
        Operator::Pow if graph[x].shape == graph[node.outputs[0]].shape => {
            return power(graph, x, or_decline!(scalar(graph, node.input(1))));
        }
        _ => return Ok(None),
    }
    .map(Some)
}

/// A choice that always goes one way, as that of a dropout that keeps everything does.
pub fn drop_select(graph: &mut Graph, node: &Node) -> Rewritten {
    let is_select = matches!(node.builtin(), Some(Operator::Select | Operator::SelectV2));
    let holds = or_decline!(node.optional(0).filter(|_| is_select).and_then(|test| graph[test].truth()));
    let (chosen, output) = (node.input(if holds { 1 } else { 2 }), &graph[node.outputs[0]]);
    let shape = or_decline!((graph[chosen].scales == output.scales).then_some(output.shape));
    graph.broadcast_to(chosen, &shape).map(Some)
}

/// Spells the integer operators that LiteRT, or in an embedding TensorFlow Lite Micro, lacks with those that it has.
pub fn spell_integers(graph: &mut Graph, node: &Node) -> Rewritten {
    let x = or_decline!(node.optional(0));
    match (or_decline!(node.builtin()), graph[node.outputs[0]].dtype) {
        (Operator::Abs, TensorType::Int64) => {
            let negated = graph.add(Operator::Neg, &[x])?;
            graph.maximum(x, negated)
        }
        (Operator::Sign, TensorType::Int64) => {
            let ends = [-1i64, 1].map(|end| Some(graph.scalar(end)));
            graph.clip_between(x, ends)
        }
        (Operator::SquaredDifference, TensorType::Int64) => {
            let difference = graph.minus(x, node.input(1))?;
            graph.times(difference, difference)
        }
        // Keras counts a negative index from the end with `where(i < 0, i + n, i)`.
        (Operator::SelectV2, TensorType::Int32) => {
            let (base, sum) =
                (node.input(2), or_decline!(made_by(graph, node.input(1), BuiltinOperator::Add)));
            let (_, shift) = or_decline!(operands_both_ways(sum).find(|&(term, _)| term == base));
            let ones = graph.cast(x, TensorType::Int32)?;
            let shifts = graph.times(ones, shift)?;
            graph.plus(base, shifts)
        }
        _ => return Ok(None),
    }
    .map(Some)
}

/// One over `divisor`, if that costs no operator more.
fn reciprocal(graph: &mut Graph, divisor: ValueId) -> Rewritten {
    if let Some(values) = graph[divisor].elements::<f32>() {
        let (shape, values) =
            (graph[divisor].shape, values.iter().map(|value| value.recip()).collect::<Vec<_>>());
        return values
            .iter()
            .all(|value| value.is_normal())
            .then(|| graph.constant(&shape, values))
            .transpose();
    }
    let root =
        or_decline!(graph.sole_producer(divisor).filter(|node| node.builtin() == Some(&Operator::Sqrt)));
    graph.add(Operator::Rsqrt, &[root.input(0)]).map(Some)
}

fn power(graph: &mut Graph, x: ValueId, exponent: f32) -> Rewritten {
    match exponent {
        -0.5 => graph.add(Operator::Rsqrt, &[x]),
        0.5 => graph.add(Operator::Sqrt, &[x]),
        1.0 => Ok(x),
        2.0 => graph.times(x, x),
        3.0 | 4.0 => {
            let square = graph.times(x, x)?;
            graph.times(square, if exponent == 3.0 { x } else { square })
        }
        _ => return Ok(None),
    }
    .map(Some)
}

/// BATCH_MATMUL with a constant matrix is FULLY_CONNECTED, and it can transpose its right side by itself.
pub fn simplify_matmul(graph: &mut Graph, node: &Node) -> Rewritten {
    let Some(Operator::BatchMatmul(options)) = node.builtin() else { return Ok(None) };
    let (left, right) = (node.input(0), node.input(1));
    let (shape, rank) = (graph[right].shape, graph[right].shape.len());
    if graph[right].dtype != TensorType::Float32 {
        return Ok(None);
    }
    if graph[right].data.is_some() && !options.transpose_left && shape[..rank - 2].iter().all(|&dim| dim == 1)
    {
        let right = if options.transpose_right { graph.swap_axes(right, rank - 2, rank - 1)? } else { right };
        return graph.matmul(left, right).map(Some);
    }
    let transpose =
        or_decline!(graph.sole_producer(right).filter(|node| node.builtin() == Some(&Operator::Transpose)));
    let swap = (0..rank - 2).chain([rank - 1, rank - 2]).map(|axis| axis as i64);
    if graph[transpose.input(1)].integers() != Some(swap.collect()) {
        return Ok(None);
    }
    let options = BatchMatmulOptions { transpose_right: !options.transpose_right, ..*options };
    graph.add(Operator::BatchMatmul(options), &[left, transpose.input(0)]).map(Some)
}
