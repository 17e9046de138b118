//! Layers that change the extent of an image or a sequence, and what all layers with a `data_format` share.

use crate::Result;
use crate::graph::{Interpolation, Sampling, Steps, ValueId};
use crate::import::keras::call::Call;

/// `input` with its channels last, and whether the layer has them first.
pub fn move_channels_last(call: &mut Call, input: ValueId) -> Result<(ValueId, bool)> {
    let formats = [("channels_last", false), ("NHWC", false), ("channels_first", true), ("NCHW", true)];
    let rank = call.shape(input).len();
    if !call.choice("data_format", &formats)? || rank < 3 {
        return Ok((input, false));
    }
    Ok((call.graph.channels_last(input)?, true))
}

/// Does `work` with the channels last, whatever the layer's `data_format`.
pub fn channels_last(
    call: &mut Call,
    input: ValueId,
    work: impl FnOnce(&mut Call, ValueId) -> Result<ValueId>,
) -> Result<ValueId> {
    let (input, was_moved) = move_channels_last(call, input)?;
    let output = work(call, input)?;
    if was_moved && call.shape(output).len() >= 3 { call.graph.channels_first(output) } else { Ok(output) }
}

/// The dimensions between the batch and the channels. They must be as many as the layer's name says.
pub fn spatial_dims(call: &Call, input: ValueId) -> Result<Vec<usize>> {
    let (shape, named) = (call.shape(input), call.layer.class.chars().find_map(|letter| letter.to_digit(10)));
    match &*shape {
        [_, dims @ .., _] if !dims.is_empty() && named.is_none_or(|rank| rank as usize == dims.len()) => {
            Ok(dims.to_vec())
        }
        _ => Err(call.refuse(format_args!("an input of shape {shape}"))),
    }
}

/// The amounts before and after every axis, from an option that has them for the spatial ones.
fn margins(call: &Call, input: ValueId, key: &'static str) -> Result<Vec<[usize; 2]>> {
    let rank = spatial_dims(call, input)?.len();
    let spatial: Vec<[u32; 2]> = if rank == 1 { vec![call.get(key)?] } else { call.get(key)? };
    if spatial.len() != rank {
        return Err(call.damaged(format_args!("has {key} for {} axes", spatial.len())));
    }
    let spatial = spatial.into_iter().map(|pair| pair.map(|amount| amount as usize));
    Ok([[0; 2]].into_iter().chain(spatial).chain([[0; 2]]).collect())
}

pub fn zero_padding(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    channels_last(call, input, |call, input| call.graph.pad(input, &margins(call, input, "padding")?))
}

pub fn cropping(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    channels_last(call, input, |call, input| {
        let (shape, margins) = (call.shape(input), margins(call, input, "cropping")?);
        let kept = shape.iter().zip(margins).map(|(dim, [before, after])| before..dim.saturating_sub(after));
        call.graph.strided_slice(input, &kept.map(Steps::from).collect::<Vec<_>>())
    })
}

fn interpolation(call: &Call, default: &str) -> Result<Interpolation> {
    let mut kinds = [("nearest", Interpolation::Nearest), ("bilinear", Interpolation::Linear)];
    kinds.sort_by_key(|&(name, _)| name != default);
    call.choice("interpolation method", &kinds)
}

pub fn up_sampling(call: &mut Call, input: ValueId) -> Result<ValueId> {
    channels_last(call, input, |call, input| {
        let dims = spatial_dims(call, input)?;
        let factors = call.sizes("size", dims.len())?.ok_or_else(|| call.missing("size"))?;
        if dims.len() == 3 {
            let mut axes = factors.into_iter().enumerate();
            return axes.try_fold(input, |x, (axis, factor)| call.graph.repeat(x, axis + 1, factor));
        }
        let size: Vec<_> = dims.iter().zip(factors).map(|(dim, factor)| dim * factor).collect();
        call.graph.resize(input, &size, interpolation(call, "nearest")?, Sampling::HalfPixel)
    })
}

fn height_and_width(call: &Call, image: ValueId) -> Result<[usize; 2]> {
    let dims = spatial_dims(call, image)?;
    dims.try_into().map_err(|_| call.refuse("an input that is not a batch of images"))
}

fn wanted_size(call: &Call) -> Result<[usize; 2]> {
    let size: [std::num::NonZeroU32; 2] = call
        .optional("size")?
        .map_or_else(|| Ok([call.get("height")?, call.get("width")?]), Ok::<_, crate::Error>)?;
    Ok(size.map(|dim| dim.get() as usize))
}

fn crop_centre(call: &mut Call, mut image: ValueId, size: [usize; 2]) -> Result<ValueId> {
    for (axis, len) in [(1, size[0]), (2, size[1])] {
        let start = call.shape(image)[axis].saturating_sub(len) / 2;
        image = call.graph.slice(image, axis, start..start + len)?;
    }
    Ok(image)
}

/// For each side of an image, how long it would be if the other stayed and they had the proportions of `size`.
fn in_proportion([height, width]: [usize; 2], size: [usize; 2]) -> [usize; 2] {
    [width * size[0] / size[1], height * size[1] / size[0]]
}

fn crop_to_proportions(call: &mut Call, image: ValueId, size: [usize; 2]) -> Result<ValueId> {
    let dims = height_and_width(call, image)?;
    let fitted = in_proportion(dims, size);
    crop_centre(call, image, [0, 1].map(|axis| fitted[axis].min(dims[axis]).max(1)))
}

/// The layer, `keras.ops.image.resize` and `tf.image.resize`.
pub fn resizing(call: &mut Call, input: ValueId) -> Result<ValueId> {
    call.choice("fill_mode", &[("constant", ())])?;
    let fill = call.or("fill_value", 0.0)?;
    channels_last(call, input, |call, mut image| {
        let (dims, size) = (height_and_width(call, image)?, wanted_size(call)?);
        if call.flag("crop_to_aspect_ratio", false)? {
            image = crop_to_proportions(call, image, size)?;
        } else if call.flag("pad_to_aspect_ratio", false)? {
            let fitted = in_proportion(dims, size);
            let [rows, columns] = [0, 1].map(|axis| [fitted[axis].saturating_sub(dims[axis]) / 2; 2]);
            image = call.graph.pad_with(image, &[[0; 2], rows, columns, [0; 2]], fill)?;
        }
        call.graph.resize(image, &size, interpolation(call, "bilinear")?, Sampling::HalfPixel)
    })
}

pub fn center_crop(call: &mut Call, input: ValueId) -> Result<ValueId> {
    channels_last(call, input, |call, image| {
        let (dims, size) = (height_and_width(call, image)?, wanted_size(call)?);
        if size[0] <= dims[0] && size[1] <= dims[1] {
            return crop_centre(call, image, size);
        }
        let cropped = crop_to_proportions(call, image, size)?;
        call.graph.resize(cropped, &size, Interpolation::Linear, Sampling::HalfPixel)
    })
}
