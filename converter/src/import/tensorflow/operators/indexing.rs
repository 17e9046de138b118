//! Operators that pick elements by position, and those on the diagonals of matrices.

use super::prelude::*;

const ONE_DIAGONAL: &str = "One diagonal.";
pub(super) const IN_RANGE: &str = "An index out of range is an error.";

pub(super) const OPERATORS: Family = &[
    one("DynamicStitch ParallelDynamicStitch", "", stitch).limits("Constant indices that leave no gap."),
    one("Gather", "validate_indices", |g, n| g.gather(n.input(0)?, n.input(1)?, 0)),
    one("GatherNd", "bad_indices_policy", |g, n| gather_nd(g, n, n.input(0)?)).limits(IN_RANGE),
    one("GatherV2", "batch_dims", gather),
    one("MatrixBandPart", "", |g, n| {
        let (below, above) = (n.integer_at(1)?, n.integer_at(2)?);
        g.band(n.input(0)?, |offset| (below < 0 || -offset <= below) && (above < 0 || offset <= above))
    }),
    one("MatrixDiag MatrixDiagV2 MatrixDiagV3", "align", from_diagonal).limits(ONE_DIAGONAL),
    one("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", "align", |g, n| {
        diagonal(g, n.input(0)?, diagonal_offset(n, 1)?)
    })
    .limits(ONE_DIAGONAL),
    one("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", "align", |g, n| {
        g.replace(n.input(0)?, n.input(1)?, |g, all| diagonal(g, all, diagonal_offset(n, 2)?))
    })
    .limits(ONE_DIAGONAL),
    one("OneHot", "axis", |g, n| {
        let (indices, axis) = (as_indices(g, n.input(0)?)?, n.shape(0)?.new_axis(n.integer("axis", -1)?)?);
        g.one_hot(indices, size(n.integer_at(1)?)?, axis, [n.input(2)?, n.input(3)?])
    }),
];

/// Whether the int64 `value` is known to fit in 32 bits.
pub(super) fn fits_int32(g: &Graph, mut value: ValueId) -> bool {
    const MOST_STEPS: usize = 8;
    for _ in 0..MOST_STEPS {
        if let Some(all) = g[value].integers() {
            return all.into_iter().all(|one| i32::try_from(one).is_ok());
        }
        let Some(node) = g.producer(value) else { break };
        value = match node.builtin() {
            Some(Operator::ArgMax(_) | Operator::ArgMin(_)) => return true,
            Some(Operator::Cast(options)) => {
                return !matches!(options.from, TensorType::Float32 | TensorType::Uint32);
            }
            Some(
                Operator::Reshape(_) | Operator::Slice | Operator::StridedSlice(_) | Operator::Gather(_),
            ) => node.input(0),
            Some(Operator::FloorMod) => node.input(1),
            _ => break,
        };
    }
    false
}

/// `indices` in a type that runtimes take, which is int32 wherever that costs nothing.
pub(super) fn as_indices(g: &mut Graph, indices: ValueId) -> Result<ValueId> {
    if g[indices].dtype == TensorType::Int64 && !(g[indices].data.is_some() && fits_int32(g, indices)) {
        return Ok(indices);
    }
    g.cast(indices, TensorType::Int32)
}

/// Refuses a node that skips the indices that are out of range.
pub(super) fn check_policy(n: &Node) -> Result<()> {
    n.choice("bad_indices_policy", &[("DEFAULT", ()), ("ERROR", ()), ("", ())])
}

fn gather(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (input, indices, axis) = (n.input(0)?, as_indices(g, n.input(1)?)?, axis_at(n, 2, 0)?);
    let stated = n.integer("batch_dims", 0)?;
    match size(if stated < 0 { stated + n.shape(1)?.len() as i64 } else { stated })? {
        0 => g.gather(input, indices, axis),
        batch_axes => g.gather_in_batches(input, indices, axis, batch_axes),
    }
}

pub(super) fn gather_nd(g: &mut Graph, n: &Node, input: ValueId) -> Result<ValueId> {
    check_policy(n)?;
    let indices = as_indices(g, n.input(1)?)?;
    g.rearrange(Operator::GatherNd, &[input, indices])
}

fn stitch(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (count, mut targets, mut parts) = (n.input_count() / 2, Vec::new(), Vec::new());
    for index in 0..count {
        let (own, shape) = (n.sizes_at(index)?, n.shape(count + index)?);
        let row = shape
            .strip_prefix(&*n.shape(index)?)
            .ok_or_else(|| invalid("its data does not fit its indices"))?;
        parts.push(g.reshape(n.input(count + index)?, &[&[own.len()], row].concat())?);
        targets.extend(own);
    }
    // The last row for each place wins.
    let sources: std::collections::BTreeMap<_, i32> = targets.into_iter().zip(0..).collect();
    if !sources.keys().copied().eq(0..sources.len()) {
        return Err(refusal("its indices leave a gap: give every row a value"));
    }
    let (rows, sources) = (g.concat(&parts, 0)?, g.vector(sources.into_values().collect())?);
    g.gather(rows, sources, 0)
}

/// How far above the main diagonal the one lies that the input at `index` names, if there is that input.
fn diagonal_offset(n: &Node, index: usize) -> Result<i64> {
    match *if n.input_count() > index { n.integers(index)? } else { vec![0] } {
        [offset] => Ok(offset),
        [low, high] if low == high => Ok(low),
        _ => Err(refusal("a band of diagonals is not supported: take one at a time")),
    }
}

fn diagonal(g: &mut Graph, matrices: ValueId, offset: i64) -> Result<ValueId> {
    let shape = g[matrices].shape;
    let [ref batch @ .., rows, columns] = *shape else {
        return Err(invalid("its input is not a matrix"));
    };
    let (row, column) = (size(offset.min(0).saturating_neg())?, size(offset.max(0))?);
    let len = rows.saturating_sub(row).min(columns.saturating_sub(column));
    let positions = g.table(&[len], |at| ((row + at) * columns + column + at) as i32)?;
    let flat = g.reshape(matrices, &[batch, &[rows * columns]].concat())?;
    g.gather(flat, positions, batch.len())
}

fn from_diagonal(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (shape, offset, is_plain) = (n.shape(0)?, diagonal_offset(n, 1)?, n.input_count() == 1);
    let (&len, batch) = shape.split_last().ok_or_else(|| invalid("its input is a scalar"))?;
    let least = [len + size(offset.min(0).saturating_neg())?, len + size(offset.max(0))?];
    // A size of -1 is the least that will do. With both so, the matrix is square.
    let dims = match if is_plain { [-1, -1] } else { [n.integer_at(2)?, n.integer_at(3)?] } {
        [-1, -1] => [least[0].max(least[1]); 2],
        stated => [0, 1].map(|axis| size(stated[axis]).unwrap_or(least[axis])),
    };
    let fill = if is_plain { g.number_like(0.0, n.input(0)?)? } else { n.input(4)? };
    let filled = g.broadcast_to(fill, &[batch, &dims].concat())?;
    g.replace(filled, n.input(0)?, |g, all| diagonal(g, all, offset))
}
