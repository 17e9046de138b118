//! Operators that reshape, join, cut and pad.

use flatling_schema::MirrorMode;
use flatling_schema::options::{DepthToSpaceOptions, SpaceToDepthOptions};

use super::prelude::*;
use super::resize::resize;
use crate::graph::Steps;

pub(super) const OPERATORS: Family = &[
    one("CenterCropPad", "axes", center_crop_pad),
    one("Concat", "axis", |g, n| concat(g, &n.inputs()?, n.required_integer("axis")?)).moving(),
    one("DepthToSpace", "blocksize mode", depth_to_space).moving(),
    one("Expand", "", expand).moving(),
    one("Flatten", "axis", flatten).moving(),
    one("Identity", "", |_, n| n.input(0)).accepting_quantized(),
    one("Pad", "mode pads value", pad).moving(),
    one("Reshape", "allowzero", reshape).moving(),
    one(
        "Resize",
        "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value \
         keep_aspect_ratio_policy mode nearest_mode",
        resize,
    )
    .limits(
        "No `tf_crop_and_resize`. Modes that TFLite lacks become a GATHER or a matrix product for each axis.",
    )
    .moving(),
    one("Slice", "axes ends starts", slice).moving(),
    one("SpaceToDepth", "blocksize mode", space_to_depth).moving(),
    many("Split", "axis num_outputs split", split).moving(),
    one("Squeeze", "axes", squeeze).moving(),
    one("Tile", "", |g, n| g.tile(n.input(0)?, &node::sizes(&n.integers(1)?)?)).moving(),
    one("Transpose", "perm", transpose).moving(),
    one("Unsqueeze", "axes", unsqueeze).moving(),
    one("Upsample", "mode scales", resize).moving(),
];

fn reshape(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (old, wanted, keeps_zero) = (n.shape(0)?, n.integers(1)?, n.flag("allowzero", false)?);
    let size = |(axis, &dim): (usize, &i64)| match dim {
        0 if !keeps_zero => old
            .get(axis)
            .map(|&dim| dim as i64)
            .ok_or_else(|| invalid("it copies a dimension that is not there")),
        _ => Ok(dim),
    };
    g.reshape_open(n.input(0)?, &wanted.iter().enumerate().map(size).collect::<Result<Vec<_>>>()?)
}

fn flatten(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let shape = n.shape(0)?;
    let axis = if n.integer("axis", 1)? == shape.len() as i64 { shape.len() } else { n.axis(1)? };
    g.reshape(n.input(0)?, &[shape[..axis].iter().product(), shape[axis..].iter().product()])
}

fn squeeze(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let axes = node::axes(&n.list("axes", 1)?.unwrap_or_default(), n.shape(0)?.len())?;
    g.squeeze(n.input(0)?, (!axes.is_empty()).then_some(&axes))
}

fn unsqueeze(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (mut dims, list) = (n.shape(0)?.to_vec(), n.list("axes", 1)?.ok_or_else(|| node::missing("axes"))?);
    let mut axes = node::axes(&list, dims.len() + list.len())?;
    axes.sort_unstable();
    axes.into_iter().for_each(|axis| dims.insert(axis, 1));
    g.reshape(n.input(0)?, &dims)
}

fn transpose(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let rank = n.shape(0)?.len();
    let order = n
        .integer_list("perm")?
        .map_or(Ok((0..rank).rev().collect()), |list| node::permutation(list, rank))?;
    g.transpose(n.input(0)?, &order)
}

fn expand(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let shape = n.shape(0)?.broadcast(&Shape::from_signed(n.integers(1)?)?)?;
    g.broadcast_to(n.input(0)?, &shape)
}

pub(super) fn concat(g: &mut Graph, inputs: &[ValueId], axis: i64) -> Result<ValueId> {
    let filled: Vec<_> = inputs.iter().copied().filter(|&input| g[input].shape.elements() > 0).collect();
    match filled.first() {
        Some(&first) => g.concat(&filled, g[first].shape.axis(axis)?),
        None => inputs.first().copied().ok_or_else(|| invalid("it has nothing to join")),
    }
}

fn split(g: &mut Graph, n: &Node) -> Result<Vec<ValueId>> {
    let (axis, count) = (n.axis(0)?, n.output_count().max(1));
    require(n.integer("num_outputs", count as i64)? == count as i64, "its num_outputs is wrong")?;
    let len = n.shape(0)?[axis];
    let sizes = match n.list("split", 1)? {
        Some(list) => node::sizes(&list)?,
        None => (0..count)
            .map(|part| len.saturating_sub(part * len.div_ceil(count)).min(len.div_ceil(count)))
            .collect(),
    };
    g.split(n.input(0)?, axis, &sizes)
}

fn slice(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let shape = n.shape(0)?;
    let starts = n.list("starts", 1)?.ok_or_else(|| node::missing("starts"))?;
    let ends = n.list("ends", 2)?.ok_or_else(|| node::missing("ends"))?;
    let axes =
        node::axes(&n.list("axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect()), shape.len())?;
    let strides = n.list("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    require([ends.len(), axes.len(), strides.len()] == [starts.len(); 3], "its lists differ in length")?;
    require(!strides.contains(&0), "a step is zero")?;

    let mut steps: Vec<_> = shape.iter().map(|&len| Steps { start: 0, len, step: 1 }).collect();
    for (index, axis) in axes.into_iter().enumerate().filter(|&(_, axis)| shape[axis] > 0) {
        // Unlike Python's, a backward slice from before the axis starts at its first element.
        let start = starts[index].max(-(shape[axis] as i64));
        steps[axis] = Steps::python(shape[axis], Some(start), Some(ends[index]), strides[index]);
    }
    g.strided_slice(n.input(0)?, &steps)
}

/// Where a position beyond the ends of an axis of some length takes its element from.
type Source = fn(i64, i64) -> i64;

const REFLECT: Source = |at, len| {
    let at = at.rem_euclid((2 * len - 2).max(1));
    at.min(2 * len - 2 - at)
};

fn pad(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let rank = n.shape(0)?.len();
    let axes = n.list("axes", 3)?.map_or(Ok((0..rank).collect()), |list| node::axes(&list, rank))?;
    let pads = n.list("pads", 1)?.ok_or_else(|| node::missing("pads"))?;
    require(pads.len() == 2 * axes.len(), "its pads are not two for each axis")?;
    let mut signed = vec![[0, 0]; rank];
    axes.iter().enumerate().for_each(|(index, &axis)| signed[axis] = [pads[index], pads[axes.len() + index]]);
    let (mut result, amounts) = cropped(g, n.input(0)?, &signed)?;
    let (shape, filler) = (g[result].shape, n.optional(2).filter(|&filler| g[filler].shape.elements() > 0));

    let edge: Source = |at, len| at.clamp(0, len - 1);
    let modes = [
        ("constant", None),
        ("reflect", Some(REFLECT)),
        ("edge", Some(edge)),
        ("wrap", Some(i64::rem_euclid)),
    ];
    let Some(source) = n.choice("mode", &modes)? else {
        return match filler {
            Some(filler) => g.pad_by(result, &amounts, filler),
            None => g.pad_with(result, &amounts, n.real("value", 0.0)?),
        };
    };
    let is_short = amounts.iter().zip(&*shape).all(|(amount, len)| amount.iter().all(|amount| amount < len));
    if is_short && n.text("mode", "")? == "reflect" {
        return g.mirror_pad(result, &amounts, MirrorMode::Reflect);
    }
    require(shape.elements() > 0, "it has no elements to repeat")?;
    for (axis, [before, after]) in amounts.into_iter().enumerate().filter(|(_, amount)| *amount != [0, 0]) {
        let position = |at: usize| source(at as i64 - before as i64, shape[axis] as i64) as i32;
        let positions = g.vector(tabulate(before + shape[axis] + after, position)?)?;
        result = g.gather(result, positions, axis)?;
    }
    Ok(result)
}

/// `input` less the negative `amounts`, and the positive ones.
fn cropped(g: &mut Graph, input: ValueId, amounts: &[[i64; 2]]) -> Result<(ValueId, Vec<[usize; 2]>)> {
    let (mut steps, mut added) = (Vec::new(), Vec::new());
    for (amount, &dim) in amounts.iter().zip(&*g[input].shape) {
        let [before, after] = amount.map(|amount| node::size(amount.min(0).saturating_neg()));
        let (start, after) = (before?, after?);
        let len = dim.checked_sub(start + after).ok_or_else(|| invalid("it crops more than there is"))?;
        steps.push(Steps { start, len, step: 1 });
        added.push([node::size(amount[0].max(0))?, node::size(amount[1].max(0))?]);
    }
    Ok((g.strided_slice(input, &steps)?, added))
}

fn center_crop_pad(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (shape, sizes) = (n.shape(0)?, n.integers(1)?);
    let axes = n
        .integer_list("axes")?
        .map_or(Ok((0..shape.len()).collect()), |list| node::axes(list, shape.len()))?;
    require(axes.len() == sizes.len(), "its shape is not one size for each axis")?;
    let mut signed = vec![[0, 0]; shape.len()];
    for (axis, size) in axes.into_iter().zip(sizes) {
        let growth = node::size(size)? as i64 - shape[axis] as i64;
        signed[axis] = [growth / 2, growth - growth / 2];
    }
    let (result, amounts) = cropped(g, n.input(0)?, &signed)?;
    g.pad(result, &amounts)
}

/// Reads the last axis as a matrix with `rows`, column by column. TFLite's blocks are in the `DCR` order.
fn interleaved(g: &mut Graph, n: &Node, input: ValueId, rows: usize) -> Result<ValueId> {
    let depth = g[input].shape.innermost();
    require(rows > 0 && depth.is_multiple_of(rows), "its channels do not fill its blocks")?;
    if !n.choice("mode", &[("DCR", false), ("CRD", true)])? || rows == 1 || rows == depth {
        return Ok(input);
    }
    let positions = g.vector(tabulate(depth, |at| (at % rows * (depth / rows) + at / rows) as i32)?)?;
    g.gather(input, positions, 3)
}

fn depth_to_space(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (block, [_, depth, _, _]) = (n.count("blocksize")?, n.shape(0)?.dims()?);
    g.with_channels_last(n.input(0)?, |g, input| {
        let input = interleaved(g, n, input, depth / (block * block))?;
        g.add(Operator::DepthToSpace(DepthToSpaceOptions { block: block as i32 }), &[input])
    })
}

fn space_to_depth(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let block = n.count("blocksize")?;
    g.with_channels_last(n.input(0)?, |g, input| {
        let result = g.add(Operator::SpaceToDepth(SpaceToDepthOptions { block: block as i32 }), &[input])?;
        interleaved(g, n, result, block * block)
    })
}
