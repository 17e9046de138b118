//! Pooling.

use super::images::{channels_last, spatial_dims};
use crate::Result;
use crate::graph::{Border, Pooling, Reduction, Sliding, ValueId};
use crate::import::keras::call::Call;

pub fn windows(call: &mut Call, input: ValueId, kind: Pooling) -> Result<ValueId> {
    channels_last(call, input, |call, input| {
        let rank = spatial_dims(call, input)?.len();
        let window = call.sizes("pool_size", rank)?.ok_or_else(|| call.missing("pool_size"))?;
        let strides = call.sizes("strides", rank)?.unwrap_or_else(|| window.clone());
        let border = call.choice("padding", &[("valid", &Border::Valid), ("same", &Border::Same)])?.clone();
        call.graph.pool(input, kind, &window, &Sliding { strides, dilations: vec![1; rank], border }, false)
    })
}

pub fn adaptive(call: &mut Call, input: ValueId, kind: Pooling) -> Result<ValueId> {
    channels_last(call, input, |call, input| {
        let dims = spatial_dims(call, input)?;
        let sizes = call.sizes("output_size", dims.len())?.ok_or_else(|| call.missing("output_size"))?;
        let window =
            dims.iter().zip(sizes).map(|(dim, size)| dim.checked_div(size).filter(|_| dim % size == 0));
        let strides: Vec<_> = (window.collect::<Option<_>>())
            .ok_or_else(|| call.refuse("an output size that does not divide the input's"))?;
        let sliding = Sliding { strides, dilations: vec![1; dims.len()], border: Border::Valid };
        call.graph.pool(input, kind, &sliding.strides, &sliding, false)
    })
}

pub fn global(call: &mut Call, input: ValueId, kind: Reduction) -> Result<ValueId> {
    let keeps_dims = call.flag("keepdims", false)?;
    channels_last(call, input, |call, input| {
        let axes = Vec::from_iter(1..=spatial_dims(call, input)?.len());
        call.graph.reduce(kind, input, &axes, keeps_dims)
    })
}
