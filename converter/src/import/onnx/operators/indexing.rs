//! Operators that pick or place elements by position.

use super::prelude::*;

const FIXED: &str = "Constant indices, and no `reduction`.";

pub(super) const OPERATORS: Family = &[
    one("Compress", "axis", compress).limits("A constant condition."),
    one("Gather", "axis", gather)
        .limits("Indices into the rows of a constant table, as in an embedding, may be negative only if constant.")
        .moving(),
    one("GatherElements", "axis", |g, n| gather_elements(g, n, n.input(0)?)),
    one("GatherND", "batch_dims", |g, n| gather_nd(g, n, n.input(0)?)),
    one("OneHot", "axis", one_hot),
    one("ReverseSequence", "batch_axis time_axis", reverse_sequence).limits("Constant lengths."),
    one("ScatterElements", "axis reduction", |g, n| scatter(g, n, gather_elements)).limits(FIXED),
    one("ScatterND", "reduction", |g, n| scatter(g, n, gather_nd)).limits(FIXED),
    one("Trilu", "upper", triangle),
];

fn gather(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (data, mut indices, axis, shape) = (n.input(0)?, n.input(1)?, n.axis(0)?, n.shape(0)?);
    // Small runtimes have no integer remainder, and frameworks allow an embedding no negative index.
    let is_embedding = axis == 0 && g[data].data.is_some();
    if g[indices].data.is_none() && !is_embedding && n.shape(1)?.elements() > 0 {
        indices = g.wrap_indices(indices, shape[axis])?;
    }
    g.gather(data, indices, axis)
}

fn compress(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let kept = n.integers(1)?.into_iter().zip(0..).filter(|&(keeps, _)| keeps != 0).map(|(_, at)| at);
    let kept = g.vector(kept.collect::<Vec<i32>>())?;
    let (data, axis) = if n.has("axis") { (n.input(0)?, n.axis(0)?) } else { (g.flatten(n.input(0)?)?, 0) };
    g.gather(data, kept, axis)
}

/// `start + index * stride`, where `indices` run over an axis of `len`.
fn advance(g: &mut Graph, start: ValueId, indices: ValueId, len: usize, stride: usize) -> Result<ValueId> {
    let (indices, stride) = (g.wrap_indices(indices, len)?, g.scalar(stride as i32));
    let offsets = g.times(indices, stride)?;
    g.plus(offsets, start)
}

fn gather_elements(g: &mut Graph, n: &Node, data: ValueId) -> Result<ValueId> {
    let (axis, shape, picked) = (n.axis(0)?, n.shape(0)?, n.shape(1)?);
    let others = (0..shape.len()).filter(|&other| other != axis);
    let fits = picked.len() == shape.len() && others.clone().all(|other| picked[other] <= shape[other]);
    require(fits, "its indices do not fit its data")?;
    let start = |at: usize| {
        others
            .clone()
            .map(|other| at / picked.stride(other) % picked[other] * shape.stride(other))
            .sum::<usize>()
    };
    let starts = g.table(&picked, |at| start(at) as i32)?;
    let (positions, data) =
        (advance(g, starts, n.input(1)?, shape[axis], shape.stride(axis))?, g.flatten(data)?);
    g.gather(data, positions, 0)
}

fn gather_nd(g: &mut Graph, n: &Node, data: ValueId) -> Result<ValueId> {
    let (shape, tuples, batch) = (n.shape(0)?, n.shape(1)?, node::size(n.integer("batch_dims", 0)?)?);
    let end = batch + tuples.innermost();
    let fits = batch < tuples.len() && end <= shape.len() && tuples[..batch] == shape[..batch];
    require(fits, "its indices do not fit its data")?;
    let (rows, last) = (Shape::new(shape[..end].iter().copied())?, tuples.len() - 1);
    let picked = Shape::new(tuples[..last].iter().copied())?;
    let [per_batch, rows_per_batch] = [picked, rows].map(|shape| shape[batch..].iter().product::<usize>());
    let starts = tabulate(picked.elements(), |at| (at / per_batch * rows_per_batch) as i32)?;
    let mut positions = g.constant(&picked, starts)?;
    for axis in batch..end {
        let indices = g.pick(n.input(1)?, last, axis - batch)?;
        positions = advance(g, positions, indices, shape[axis], rows.stride(axis))?;
    }
    let table = g.reshape(data, &[&[rows.elements()], &shape[end..]].concat())?;
    g.gather(table, positions, 0)
}

/// Each element of the result is picked from the data or the updates. `gather` is the scatter's inverse.
fn scatter(
    g: &mut Graph,
    n: &Node,
    gather: fn(&mut Graph, &Node, ValueId) -> Result<ValueId>,
) -> Result<ValueId> {
    n.choice("reduction", &[("none", ())])?;
    if n.integers(1)?.is_empty() {
        return n.input(2).and(n.input(0));
    }
    g.replace(n.input(0)?, n.input(2)?, |g, all| {
        let targets = gather(g, n, all)?;
        require(g[targets].shape == n.shape(2)?, "its updates do not fit its indices").map(|()| targets)
    })
}

fn one_hot(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (rank, depth) = (n.shape(0)?.len() + 1, node::size(n.real_at(1)? as i64)?);
    let axis = node::axes(&[n.integer("axis", -1)?], rank)?[0];
    let indices = g.cast(n.input(0)?, TensorType::Int32)?;
    let indices = g.expand_dims(indices, axis)?;
    let mut dims = vec![1; rank];
    dims[axis] = depth;
    let mut matches = |first: i32| {
        let positions = g.table(&dims, |at| first + at as i32)?;
        g.add(Operator::Equal, &[indices, positions])
    };
    let either = [matches(0)?, matches(-(depth as i32))?];
    let is_hot = g.add(Operator::LogicalOr, &either)?;
    let (off, on) = (g.pick(n.input(2)?, 0, 0)?, g.pick(n.input(2)?, 0, 1)?);
    g.select(is_hot, on, off)
}

fn reverse_sequence(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (shape, lengths) = (n.shape(0)?, node::sizes(&n.integers(1)?)?);
    let axes = node::axes(&[n.integer("batch_axis", 1)?, n.integer("time_axis", 0)?], 2)?;
    let fits = shape.len() >= 2
        && lengths.len() == shape[axes[0]]
        && lengths.iter().all(|&len| len <= shape[axes[1]]);
    require(fits, "its lengths do not fit its input")?;
    if lengths.iter().all(|&len| len == shape[axes[1]]) {
        return g.reverse(n.input(0)?, &axes[1..]);
    }
    let sources = tabulate(shape[0] * shape[1], |at| {
        let mut place = [at / shape[1], at % shape[1]];
        place[axes[1]] = lengths[place[axes[0]]].checked_sub(place[axes[1]] + 1).unwrap_or(place[axes[1]]);
        (place[0] * shape[1] + place[1]) as i32
    })?;
    let rows = g.reshape(n.input(0)?, &[&[sources.len()], &shape[2..]].concat())?;
    let sources = g.constant(&shape[..2], sources)?;
    g.gather(rows, sources, 0)
}

fn triangle(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let diagonal = if n.optional(1).is_some() { n.integer_at(1)? } else { 0 };
    let is_upper = n.flag("upper", true)?;
    g.band(n.input(0)?, |offset| if is_upper { offset >= diagonal } else { offset <= diagonal })
}
