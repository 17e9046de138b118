//! Layers that rearrange each sample.

use super::images::move_channels_last;
use crate::Result;
use crate::graph::ValueId;
use crate::import::keras::call::Call;

/// `input` with the dimensions `dims`, one of which may be -1 for whatever is left.
pub fn reshape_to(call: &mut Call, input: ValueId, dims: &[i64]) -> Result<ValueId> {
    let known = dims.iter().filter(|&&dim| dim != -1).fold(1i64, |size, &dim| size.saturating_mul(dim));
    let left = (call.shape(input).elements() as i64).checked_div(known).unwrap_or(0);
    let dims = dims.iter().map(|&dim| usize::try_from(if dim == -1 { left } else { dim }));
    let dims = dims.collect::<Result<Vec<_>, _>>().map_err(|_| call.damaged("has a negative size"))?;
    call.graph.reshape(input, &dims)
}

fn reshape_samples(call: &mut Call, input: ValueId, sample: Vec<i64>) -> Result<ValueId> {
    let batch = call.shape(input).first().map_or(1, |&batch| batch as i64);
    reshape_to(call, input, &[vec![batch], sample].concat())
}

pub fn reshape(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    reshape_samples(call, input, call.get("target_shape")?)
}

pub fn flatten(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let (input, _) = move_channels_last(call, input)?;
    reshape_samples(call, input, vec![-1])
}

pub fn permute(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    call.graph.transpose(input, &[vec![0], call.get("dims")?].concat())
}

pub fn repeat_vector(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let row = call.graph.expand_dims(input, 1)?;
    call.graph.broadcast_to(row, &call.shape(row).with(1, call.get("n")?)?)
}
