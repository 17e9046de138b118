//! Upsampling that is spelled as copies along a new axis, which a reshape then merges into an old one.

use flatling_schema::options::ResizeNearestOptions;

use super::matching::operands_both_ways;
use super::shapes::reshaped_by;
use super::{Rewritten, or_decline};
use crate::graph::{Graph, Interpolation, Node, Operator, Sampling, ValueId, has_activation};

/// A stretch of `len` elements of a result that comes `count` times in a row.
struct Run {
    count: usize,
    len: usize,
}

/// What `node` copies and how, if it does nothing else.
fn copies(graph: &Graph, node: &Node) -> Option<(ValueId, Vec<Run>)> {
    let (first, result) = (node.optional(0)?, graph[node.outputs[0]].shape);
    let of_all = |len| {
        let runs = vec![Run { count: node.inputs.len(), len }];
        node.operands().all(|other| other == first).then_some((first, runs))
    };
    let is_ones =
        |value: ValueId| graph[value].elements::<f32>().is_some_and(|all| all.iter().all(|&one| one == 1.0));
    let source = match node.builtin()? {
        Operator::Pack(options) => return of_all(result.stride(result.axis(options.axis.into()).ok()?)),
        Operator::Concatenation(options) if options.activation == Default::default() => {
            let axis = result.axis(options.axis.into()).ok()?;
            return of_all(graph[first].shape[axis..].iter().product());
        }
        Operator::BroadcastTo | Operator::Tile => first,
        operator @ Operator::Mul(_) if !has_activation(operator) => {
            operands_both_ways(node).find(|&(_, other)| is_ones(other))?.0
        }
        _ => return None,
    };
    let own = |axis| graph[source].shape.aligned(result.len(), axis);
    let grown = (0..result.len()).filter(|&axis| own(axis) != result[axis]);
    let run = |axis| (own(axis) == 1).then(|| Run { count: result[axis], len: result.stride(axis) });
    Some((source, grown.map(run).collect::<Option<_>>()?))
}

/// A reshape to an image or a sequence in which each row or pixel comes several times.
pub fn recognize(graph: &mut Graph, node: &Node) -> Rewritten {
    let shape = graph[node.outputs[0]].shape;
    let copied = or_decline!(reshaped_by(graph, node).filter(|_| (3..=4).contains(&shape.len())));
    let (source, runs) = or_decline!(graph.sole_producer(copied).and_then(|node| copies(graph, node)));
    let (spatial, mut dims) = (1..shape.len() - 1, shape.to_vec());
    for Run { count, len } in runs {
        let fits = |&axis: &usize| {
            shape.stride(axis) == len
                && dims[axis] == shape[axis]
                && shape[axis] > count
                && shape[axis].is_multiple_of(count)
        };
        let axis = or_decline!(spatial.clone().find(fits));
        dims[axis] /= count;
    }
    let small = graph.reshape(source, &dims)?;
    graph.resize(small, &shape[spatial], Interpolation::Nearest, Sampling::HalfPixel).map(Some)
}

/// Repeating the rows and then the pixels is one resizing.
pub fn merge(graph: &mut Graph, node: &Node) -> Rewritten {
    const NEAREST: Operator = Operator::ResizeNearestNeighbor(ResizeNearestOptions {
        align_corners: false,
        half_pixel_centers: true,
    });
    let repeats = |node: &&Node| {
        let divides =
            |axis: usize| graph[node.outputs[0]].shape[axis].is_multiple_of(graph[node.input(0)].shape[axis]);
        node.builtin() == Some(&NEAREST) && divides(1) && divides(2)
    };
    let first =
        Some(node).filter(repeats).and_then(|node| graph.sole_producer(node.input(0))).filter(repeats);
    let source = or_decline!(first).input(0);
    graph.rearrange(NEAREST, &[source, node.input(1)]).map(Some)
}
