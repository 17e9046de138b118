//! Operators that place or combine rows by position.

use super::indexing::{IN_RANGE, as_indices, check_policy, gather_nd};
use super::prelude::*;
use crate::graph::{Binary, Reduction};

const POLICY: &str = "bad_indices_policy";
const BY_MASK: &str = "Its memory grows with the number of segments times the size of the data.";
const OVERWRITES: &str = "With computed indices, its memory grows with their number times the tensor's rows.";

pub(super) const OPERATORS: Family = &[
    one("ScatterNd", POLICY, |g, n| sum_into(g, n, n.input(0)?, n.input(1)?, &n.sizes_at(2)?))
        .limits(IN_RANGE),
    one("SegmentSum", "", |g, n| segment_sums(g, n, n.sizes_at(1)?.last().map_or(0, |last| last + 1)))
        .limits("Constant segments."),
    one("SparseToDense", "validate_indices", sparse_to_dense).limits(OVERWRITES),
    one("TensorScatterAdd", POLICY, |g, n| adjust(g, n, Graph::plus)).limits(IN_RANGE),
    one("TensorScatterSub", POLICY, |g, n| adjust(g, n, Graph::minus)).limits(IN_RANGE),
    one("TensorScatterUpdate", POLICY, overwrite).limits(OVERWRITES),
    one("UnsortedSegmentMax", "", |g, n| segments(g, n, Reduction::Max)).limits(BY_MASK),
    one("UnsortedSegmentMin", "", |g, n| segments(g, n, Reduction::Min)).limits(BY_MASK),
    one("UnsortedSegmentProd", "", |g, n| segments(g, n, Reduction::Product)).limits(BY_MASK),
    one("UnsortedSegmentSum", "", |g, n| segment_sums(g, n, size(n.integer_at(2)?)?)),
];

/// Zeros of `dims`, with `updates` added at `indices`.
fn sum_into(g: &mut Graph, n: &Node, indices: ValueId, updates: ValueId, dims: &[usize]) -> Result<ValueId> {
    check_policy(n)?;
    let (indices, dims) = (g.cast(indices, TensorType::Int32)?, g.indices(dims)?);
    g.widened([updates], |g, [updates]| g.add(Operator::ScatterNd, &[indices, updates, dims]))
}

fn adjust(g: &mut Graph, n: &Node, combine: Binary) -> Result<ValueId> {
    let changes = sum_into(g, n, n.input(1)?, n.input(2)?, &n.shape(0)?)?;
    g.widened([n.input(0)?, changes], |g, [input, changes]| combine(g, input, changes))
}

/// The first input as rows, the segment of each in a column, and the dimensions of a row.
fn rows_and_segments(g: &mut Graph, n: &Node) -> Result<(ValueId, ValueId, Vec<usize>)> {
    let (shape, ids) = (n.shape(0)?, n.shape(1)?);
    let row = shape.strip_prefix(&*ids).ok_or_else(|| invalid("its segments do not fit its data"))?;
    let rows = g.reshape(n.input(0)?, &[ids.elements(), row.iter().product()])?;
    let segments = g.cast(n.input(1)?, TensorType::Int32)?;
    Ok((rows, g.reshape(segments, &[ids.elements(), 1])?, row.to_vec()))
}

/// Rows with a negative segment are to be dropped, so they go to an extra one in front.
fn segment_sums(g: &mut Graph, n: &Node, count: usize) -> Result<ValueId> {
    let ((rows, segments, row), [least, one]) =
        (rows_and_segments(g, n)?, [-1, 1].map(|number| g.scalar(number)));
    let segments = g.maximum(segments, least)?;
    let segments = g.plus(segments, one)?;
    let sums = sum_into(g, n, segments, rows, &[count + 1, g[rows].shape[1]])?;
    let sums = g.slice(sums, 0, 1..count + 1)?;
    g.reshape(sums, &[&[count], &row[..]].concat())
}

fn segments(g: &mut Graph, n: &Node, kind: Reduction) -> Result<ValueId> {
    let ((rows, segments, row), count) = (rows_and_segments(g, n)?, size(n.integer_at(2)?)?);
    let results = by_mask(g, kind, rows, segments, count)?;
    g.reshape(results, &[&[count], &row[..]].concat())
}

/// For each of `count` segments, the `rows` that the column `segments` puts in it, combined.
fn by_mask(
    g: &mut Graph,
    kind: Reduction,
    rows: ValueId,
    segments: ValueId,
    count: usize,
) -> Result<ValueId> {
    let side = usize::from(kind == Reduction::Min);
    let neutral = match (kind, g[rows].dtype) {
        (Reduction::Product, _) => g.number_like(1.0, rows)?,
        (_, TensorType::Float32) => g.scalar([f32::MIN, f32::MAX][side]),
        (_, TensorType::Int32) => g.scalar([i32::MIN, i32::MAX][side]),
        (_, TensorType::Int64) => g.scalar([i64::MIN, i64::MAX][side]),
        (_, dtype) => return Err(refusal(format!("{dtype} is not supported here: cast it to int32"))),
    };
    let all = g.iota(&[count, 1, 1])?;
    let belongs = g.add(Operator::Equal, &[all, segments])?;
    let members = g.select(belongs, rows, neutral)?;
    g.widened([members], |g, [members]| g.reduce(kind, members, &[1], false))
}

/// Each row of the result is picked from the tensor or the updates. Of several updates, the last wins.
fn overwrite(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (input, indices, updates) = (n.input(0)?, as_indices(g, n.input(1)?)?, n.input(2)?);
    if g[indices].data.is_some() {
        return g.replace(input, updates, |g, all| gather_nd(g, n, all));
    }
    let (shape, depth) = (n.shape(0)?, n.shape(1)?.innermost());
    require(depth <= shape.len(), "its indices do not fit its tensor")?;
    let (rows, width) = (shape.outer(depth), shape[depth..].iter().product());
    let all = g.iota(&shape[..depth])?;
    let targets = gather_nd(g, n, all)?;
    let count = g[targets].shape.elements();
    let (targets, numbers) =
        (g.reshape(targets, &[count, 1])?, g.table(&[count, 1], |at| (rows + at) as i32)?);
    let (winners, own) = (by_mask(g, Reduction::Max, numbers, targets, rows)?, g.iota(&[rows, 1])?);
    let sources = g.maximum(winners, own)?;
    let both = [g.reshape(input, &[rows, width])?, g.reshape(updates, &[count, width])?];
    let both = g.concat(&both, 0)?;
    g.gather(both, sources, 0).and_then(|picked| g.reshape(picked, &shape))
}

fn sparse_to_dense(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (dims, count) = (n.sizes_at(1)?, n.shape(0)?.first().copied().unwrap_or(1));
    let inputs = [
        g.broadcast_to(n.input(3)?, &dims)?,
        g.reshape(n.input(0)?, &[count, dims.len()])?,
        g.broadcast_to(n.input(2)?, &[count])?,
    ];
    overwrite(g, &n.with_inputs(g, &inputs))
}
