//! Operations that change shapes, or build tensors from others.

use flatling_schema::MirrorMode;
use flatling_schema::options::{DepthToSpaceOptions, SpaceToDepthOptions};

use super::math::with_stated_type;
use crate::Result;
use crate::graph::{Operator, TensorType, ValueId};
use crate::import::keras::call::Call;
use crate::import::keras::layers::images::channels_last;
use crate::import::keras::table;

/// The operand and its axis. With none named, the operations in `first_by_default` take the first, and the
/// rest flatten the operand as NumPy does.
pub fn along_axis(call: &mut Call, mut input: ValueId, first_by_default: &str) -> Result<(ValueId, usize)> {
    if call.json("axis").is_none() && !table::lists(first_by_default, &call.layer.class) {
        input = call.graph.flatten(input)?;
    }
    Ok((input, call.axis(input, 0)?))
}

pub fn shape(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let dims = call.graph.indices(&call.shape(input))?;
    call.graph.cast(dims, call.dtype("out_type")?.unwrap_or(TensorType::Int32))
}

/// Dimensions where `None` is the batch, which was unknown when the model was built.
fn dims_with_batch(call: &Call, input: ValueId, key: &'static str) -> Result<Option<Vec<i64>>> {
    let batch = call.shape(input).first().map_or(1, |&batch| batch as i64);
    Ok(call.list::<Option<i64>>(key)?.map(|dims| dims.into_iter().map(|dim| dim.unwrap_or(batch)).collect()))
}

pub fn reshape(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    call.graph.reshape_open(input, &dims_with_batch(call, input, "newshape shape")?.unwrap_or(vec![-1]))
}

pub fn broadcast(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let dims = dims_with_batch(call, input, "shape")?.ok_or_else(|| call.missing("shape"))?;
    call.graph.broadcast_to(input, &crate::graph::Shape::from_signed(dims)?)
}

pub fn expand_dims(call: &mut Call) -> Result<ValueId> {
    let (input, named) = (call.input()?, call.list::<i64>("axis")?.unwrap_or_default());
    let rank = call.shape(input).len() + named.len();
    let mut axes = named.into_iter().map(|axis| call.axis_among(rank, axis)).collect::<Result<Vec<_>>>()?;
    axes.sort_unstable();
    axes.into_iter().try_fold(input, |value, axis| call.graph.expand_dims(value, axis))
}

pub fn squeeze(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    call.graph.squeeze(input, call.axes(input, "axis")?.as_deref())
}

pub fn transpose(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let order =
        call.axes(input, "axes perm")?.unwrap_or_else(|| (0..call.shape(input).len()).rev().collect());
    call.graph.transpose(input, &order)
}

pub fn swap_axes(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let axis = |key| call.axis_among(call.shape(input).len(), call.get(key)?);
    let (first, second) = (axis("axis1")?, axis("axis2")?);
    call.graph.swap_axes(input, first, second)
}

pub fn move_axes(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let [sources, places] =
        ["source", "destination"].map(|key| call.axes(input, key).map(Option::unwrap_or_default));
    let (sources, places, rank) = (sources?, places?, call.shape(input).len());
    let mut others = (0..rank).filter(|axis| !sources.contains(axis));
    let source =
        |place| places.iter().zip(&sources).find(|(other, _)| **other == place).map(|(_, &source)| source);
    call.graph.transpose(
        input,
        &Vec::from_iter((0..rank).filter_map(|place| source(place).or_else(|| others.next()))),
    )
}

pub fn tile(call: &mut Call) -> Result<ValueId> {
    let (mut input, mut repeats) = (call.input()?, call.list("repeats multiples")?.unwrap_or_default());
    while call.shape(input).len() < repeats.len() {
        input = call.graph.expand_dims(input, 0)?;
    }
    repeats.splice(..0, vec![1; call.shape(input).len() - repeats.len()]);
    call.graph.tile(input, &repeats)
}

pub fn repeat(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let (input, axis) = along_axis(call, input, "")?;
    match call.list("repeats")?.as_deref() {
        Some(&[count]) => call.graph.repeat(input, axis, count),
        _ => Err(call.refuse("a different count for each element")),
    }
}

pub fn pad(call: &mut Call) -> Result<ValueId> {
    let (input, mut amounts) = (call.input()?, call.get::<Vec<[usize; 2]>>("pad_width paddings")?);
    if let [all] = amounts[..] {
        amounts = vec![all; call.shape(input).len()];
    }
    let fill = call.or((1, "constant_values"), 0.0)?;
    let modes = [
        ("constant", None),
        ("reflect", Some(MirrorMode::Reflect)),
        ("symmetric", Some(MirrorMode::Symmetric)),
    ];
    match call.choice("mode", &modes)? {
        Some(mode) => call.graph.mirror_pad(input, &amounts, mode),
        None => call.graph.pad_with(input, &amounts, fill),
    }
}

/// The items of the first argument, of one type.
fn parts(call: &mut Call) -> Result<Vec<ValueId>> {
    let mut parts = call.inputs()?;
    call.promote(&mut parts)?;
    Ok(parts)
}

pub fn concatenate(call: &mut Call, default_axis: i64) -> Result<ValueId> {
    let parts = parts(call)?;
    call.graph.concat(&parts, call.axis(parts[0], default_axis)?)
}

pub fn stack(call: &mut Call) -> Result<ValueId> {
    let parts = parts(call)?;
    call.graph.stack(&parts, call.axis_among(call.shape(parts[0]).len() + 1, call.or("axis", 0)?)?)
}

/// A constant like the operand, with `element` everywhere.
pub fn filled(call: &mut Call, element: i32) -> Result<ValueId> {
    let input = call.input()?;
    call.graph.filled(element, call.dtype("dtype")?.unwrap_or(call.graph[input].dtype), &call.shape(input))
}

/// Floats with a new `axis` of `classes`: the first of `values` at each index in `input`, and else the second.
pub fn encode_one_hot(
    call: &mut Call,
    input: ValueId,
    classes: usize,
    axis: usize,
    values: [f32; 2],
) -> Result<ValueId> {
    let (indices, values) = (call.index(input)?, values.map(|value| call.graph.scalar(value)));
    call.graph.one_hot(indices, classes, axis, values)
}

pub fn one_hot(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let axis = call.axis_among(call.shape(input).len() + 1, call.or("axis", -1)?)?;
    let values = [call.or("on_value", 1.0)?, call.or("off_value", 0.0)?];
    let encoded = encode_one_hot(call, input, call.get("num_classes depth")?, axis, values)?;
    with_stated_type(call, encoded)
}

/// Spreads the channels over blocks of pixels, or gathers them from those.
pub fn move_blocks(call: &mut Call, is_to_space: bool) -> Result<ValueId> {
    let (input, block) = (call.input()?, call.get("block_size")?);
    // The order of the channels in a block differs there, so a transpose alone would be wrong.
    if call.json("data_format").is_some_and(|format| format == "channels_first") {
        return Err(call.refuse("the option data_format=channels_first"));
    }
    let operator = if is_to_space {
        Operator::DepthToSpace(DepthToSpaceOptions { block })
    } else {
        Operator::SpaceToDepth(SpaceToDepthOptions { block })
    };
    channels_last(call, input, |call, image| call.graph.rearrange(operator, &[image]))
}
