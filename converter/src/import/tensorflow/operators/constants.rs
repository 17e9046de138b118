//! Operators whose results are known when converting, since every shape is.

use std::collections::HashSet;

use super::prelude::*;

const CONSTANT: &str = "Constant inputs.";

pub(super) const OPERATORS: Family = &[
    one("BroadcastArgs", "", |g, n| {
        let shape = Shape::new(n.sizes_at(0)?)?.broadcast(&Shape::new(n.sizes_at(1)?)?)?;
        list(g, &shape, n.value(0)?.dtype)
    })
    .limits(CONSTANT),
    one("Empty", "dtype init", |g, n| g.filled(0, n.dtype("dtype", TensorType::Float32)?, &n.sizes_at(0)?)),
    one("Fill", "index_type", |g, n| g.broadcast_to(n.input(1)?, &n.sizes_at(0)?)),
    one("InvertPermutation", "", |g, n| list(g, &inverse(&n.sizes_at(0)?), n.value(0)?.dtype))
        .limits(CONSTANT),
    one("LinSpace", "", |g, n| {
        let (start, stop, count) = (n.real_at(0)?, n.real_at(1)?, size(n.integer_at(2)?)?);
        g.table(&[count], |at| start + (stop - start) / (count - 1).max(1) as f32 * at as f32)
    })
    .limits(CONSTANT),
    many("ListDiff", "out_idx", |g, n| {
        let (all, dropped) = (n.integers(0)?, n.integers(1)?.into_iter().collect::<HashSet<_>>());
        let kept = Vec::from_iter((0..all.len()).filter(|&at| !dropped.contains(&all[at])));
        let positions = list(g, &kept, n.dtype("out_idx", TensorType::Int32)?)?;
        Ok(vec![g.gather(n.input(0)?, positions, 0)?, positions])
    })
    .giving("out idx")
    .limits("Constant integers."),
    one("OnesLike", "", |g, n| g.filled(1, n.value(0)?.dtype, &n.shape(0)?)),
    one("Range", "", |g, n| {
        (0..3).try_for_each(|index| n.real_at(index).map(drop))?;
        g.add(Operator::Range, &n.inputs()?)
    })
    .limits(CONSTANT),
    one("Rank", "", |g, n| Ok(g.scalar(n.shape(0)?.len() as i32))),
    many("Shape ShapeN", "out_type", |g, n| {
        (0..n.input_count().max(1)).map(|index| list(g, &n.shape(index)?, out_type(n)?)).collect()
    }),
    one("Size", "out_type", |g, n| g.filled(n.shape(0)?.elements() as i32, out_type(n)?, &[])),
    one("Where", "", |g, n| {
        let columns = g.nonzero(n.shape(0)?, &n.reals(0)?)?;
        g.swap_axes(columns, 0, 1).and_then(|rows| g.cast(rows, TensorType::Int64))
    })
    .limits(CONSTANT),
    one("ZerosLike", "", |g, n| g.filled(0, n.value(0)?.dtype, &n.shape(0)?)),
];

fn out_type(n: &Node) -> Result<TensorType> {
    n.dtype("out_type", TensorType::Int32)
}

fn list(g: &mut Graph, numbers: &[usize], dtype: TensorType) -> Result<ValueId> {
    g.indices(numbers).and_then(|numbers| g.cast(numbers, dtype))
}
