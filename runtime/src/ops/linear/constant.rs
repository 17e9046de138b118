//! int8 layers whose weights and bias are constants, so that prepare can work ahead with them.

use super::{FilterParams, Layer};
use crate::ops::prelude::*;

/// The constants of an int8 layer.
pub struct Constants<'a> {
    weights: &'a [i8],
    /// Empty if there is none.
    bias: &'a [i32],
    channels: usize,
    /// Whether the weights have the channels last, and not a row for each.
    is_interleaved: bool,
    zero_point: i32,
}

impl<'a> Constants<'a> {
    /// Declines a layer whose weights or bias are computed.
    pub fn of(layer: &Layer<'a>) -> Result<Self> {
        let is_constant = layer.weights.data.is_some() && layer.bias.is_none_or(|bias| bias.data.is_some());
        only_if(is_constant && layer.weights.dtype == TensorType::Int8)?;
        layer.require_centred_weights()?;
        Ok(Self {
            weights: layer.weights.values()?,
            bias: layer
                .checked_bias(TensorType::Int32)?
                .map(TensorInfo::values)
                .transpose()?
                .unwrap_or_default(),
            channels: layer.channels(),
            is_interleaved: layer.channel_axis != 0,
            zero_point: layer.input.zero_point()?,
        })
    }

    /// The number of weights for each channel.
    pub fn depth(&self) -> usize {
        self.weights.len() / self.channels
    }

    /// The weights of a channel, in a layer that has a row for each.
    pub fn row(&self, channel: usize) -> &'a [i8] {
        &self.weights[scaled(channel..channel + 1, self.depth())]
    }

    pub fn bias(&self, channel: usize) -> i32 {
        self.bias.get(channel).copied().unwrap_or(0)
    }

    /// The bias less what the input's zero point adds to the sum.
    pub fn folded_bias(&self, channel: usize) -> i32 {
        let (weights, step) = if self.is_interleaved {
            (&self.weights[channel..], self.channels)
        } else {
            (self.row(channel), 1)
        };
        fold(self.bias(channel), weights.iter().step_by(step), self.zero_point)
    }
}

/// `bias` less what an input's `zero_point` adds to its product with `weights`.
pub fn fold<'a>(bias: i32, weights: impl Iterator<Item = &'a i8>, zero_point: i32) -> i32 {
    weights.fold(bias, |bias, &weight| bias.wrapping_sub(i32::from(weight) * zero_point))
}

/// A table of `value` for each of `channels`, followed by zeros up to `len`.
pub fn tabulate<T: Plain>(
    len: usize,
    channels: impl Iterator<Item = usize>,
    value: impl Fn(usize) -> T,
    plan: &mut PlanBuilder,
) -> Result<Span> {
    plan.table(len, |table| {
        table.iter_mut().zip(channels).for_each(|(entry, channel)| *entry = value(channel));
        Ok(())
    })
}

/// Like [`Layer::lower`], but if it `folds`, and it can, the bias makes up for the input's zero point.
pub fn lower_maybe_folded(
    layer: &Layer,
    weights: Value,
    may_share: bool,
    folds: bool,
    plan: &mut PlanBuilder,
) -> Result<FilterParams> {
    match only_if(folds && layer.input.zero_point()? != 0).and_then(|()| Constants::of(layer)) {
        Err(Cause::Declined) => layer.lower::<i8>(weights, may_share, plan),
        constants => {
            let (constants, channels) = (constants?, layer.channels());
            let bias = tabulate(channels, 0..channels, |channel| constants.folded_bias(channel), plan)?;
            Ok(layer.lower_with::<i8>(weights, bias, &layer.scaled_channels(may_share), plan)?.folded())
        }
    }
}
