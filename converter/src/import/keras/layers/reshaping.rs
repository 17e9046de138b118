//! Layers that rearrange each sample.

use super::images::move_channels_last;
use crate::Result;
use crate::graph::ValueId;
use crate::import::keras::call::Call;

fn reshape_samples(call: &mut Call, input: ValueId, sample: Vec<i64>) -> Result<ValueId> {
    let batch = call.shape(input).first().map_or(1, |&batch| batch as i64);
    call.graph.reshape_open(input, &[vec![batch], sample].concat())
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
