//! Operators that reshape, join, cut and pad.

use flatling_schema::MirrorMode;
use flatling_schema::options::ReverseSequenceOptions;

use super::prelude::*;
use crate::limits::PARTS;

pub(super) const OPERATORS: Family = &[
    one("BroadcastTo", "", |g, n| g.broadcast_to(n.input(0)?, &n.sizes_at(1)?)),
    one("Concat", "", |g, n| concat(g, &n.inputs()?[1..], n.integer_at(0)?)),
    one("ConcatV2", "", |g, n| {
        let last = n.input_count().saturating_sub(1);
        concat(g, &n.inputs()?[..last], n.integer_at(last)?)
    }),
    one("EnsureShape", "shape", ensure_shape),
    one("ExpandDims", "", |g, n| g.expand_dims(n.input(0)?, n.shape(0)?.new_axis(n.integer_at(1)?)?)),
    one("MirrorPad", "mode", |g, n| {
        let mode =
            n.choice("mode", &[("REFLECT", MirrorMode::Reflect), ("SYMMETRIC", MirrorMode::Symmetric)])?;
        g.mirror_pad(n.input(0)?, &padding(n)?, mode)
    }),
    one("Pack", "axis", |g, n| g.stack(&n.inputs()?, n.shape(0)?.new_axis(n.integer("axis", 0)?)?)),
    one("Pad", "", |g, n| g.pad(n.input(0)?, &padding(n)?)),
    one("PadV2", "", |g, n| g.pad_by(n.input(0)?, &padding(n)?, n.input(2)?))
        .limits("An infinite constant pads with the largest finite one."),
    one("Reshape", "", |g, n| g.reshape_open(n.input(0)?, &n.integers(1)?)),
    one("Reverse", "", |g, n| {
        let flags = n.integers(1)?;
        require(flags.len() == n.shape(0)?.len(), "its dims are not one for each axis")?;
        g.reverse(n.input(0)?, &Vec::from_iter((0..flags.len()).filter(|&axis| flags[axis] != 0)))
    }),
    one("ReverseSequence", "batch_dim seq_dim", |g, n| {
        let both = axes(&[n.required_integer("seq_dim")?, n.integer("batch_dim", 0)?], n.shape(0)?.len())?;
        let options = ReverseSequenceOptions { sequence_axis: both[0] as i32, batch_axis: both[1] as i32 };
        g.rearrange(Operator::ReverseSequence(options), &[n.input(0)?, n.input(1)?])
    }),
    one("ReverseV2", "", |g, n| g.reverse(n.input(0)?, &axes(&n.integers(1)?, n.shape(0)?.len())?)),
    one("Roll", "", |g, n| {
        let (shifts, axes, shape) = (n.integers(1)?, n.integers(2)?, n.shape(0)?);
        require(shifts.len() == axes.len(), "its shifts are not one for each axis")?;
        let roll = |input, (shift, axis)| g.roll(input, shape.axis(axis)?, shift);
        shifts.into_iter().zip(axes).try_fold(n.input(0)?, roll)
    }),
    many("Split", "num_split", |g, n| {
        let (axis, count) = (axis_at(n, 0, 1)?, size(n.required_integer("num_split")?)?);
        let len = n.shape(1)?[axis];
        require(
            (1..=PARTS).contains(&count) && len.is_multiple_of(count),
            "its parts do not divide its input",
        )?;
        g.split(n.input(1)?, axis, &vec![len / count; count])
    }),
    many("SplitV", "num_split", |g, n| {
        let (axis, stated) = (axis_at(n, 2, 0)?, n.integers(1)?);
        let rest = stated.iter().fold(n.shape(0)?[axis] as i64, |rest, &len| rest.saturating_sub(len.max(0)));
        let lens: Vec<_> = stated.into_iter().map(|len| if len == -1 { rest } else { len }).collect();
        g.split(n.input(0)?, axis, &sizes(&lens)?)
    }),
    one("Squeeze", "squeeze_dims", |g, n| {
        let axes = axes(n.integer_list("squeeze_dims")?, n.shape(0)?.len())?;
        g.squeeze(n.input(0)?, (!axes.is_empty()).then_some(&axes))
    }),
    one("Tile", "", |g, n| g.tile(n.input(0)?, &n.sizes_at(1)?)),
    one("Transpose", "", |g, n| g.transpose(n.input(0)?, &permutation(&n.integers(1)?, n.shape(0)?.len())?)),
    many("Unpack", "axis num", |g, n| g.unstack(n.input(0)?, n.shape(0)?.axis(n.integer("axis", 0)?)?)),
];

fn concat(g: &mut Graph, parts: &[ValueId], axis: i64) -> Result<ValueId> {
    let &first = parts.first().ok_or_else(|| invalid("it has nothing to join"))?;
    g.concat(parts, g[first].shape.axis(axis)?)
}

fn padding(n: &Node) -> Result<Vec<[usize; 2]>> {
    margins_at(n, 1, n.shape(0)?.len())
}

fn ensure_shape(_: &mut Graph, n: &Node) -> Result<ValueId> {
    let shape = n.shape(0)?;
    let fits = n.declared_shape("shape")?.is_none_or(|stated| {
        stated.len() == shape.len()
            && stated.iter().zip(&*shape).all(|(one, dim)| one.is_none_or(|one| one == *dim))
    });
    require(fits, "its input does not have the shape that it states").and(n.input(0))
}
