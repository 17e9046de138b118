//! int8 layers whose weights and bias are constants, so that prepare can work ahead with them.

use super::{FilterParams, Form, Layer};
use crate::backend::Packing;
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

    /// The weights of a channel.
    pub fn weights(&self, channel: usize) -> impl Iterator<Item = &'a i8> + Clone + use<'a> {
        of_channel(self.weights, [channel, self.channels], self.is_interleaved)
    }

    /// The bias less what the input's zero point adds to the sum.
    pub fn folded_bias(&self, channel: usize) -> i32 {
        match self.is_interleaved {
            true => fold(self.bias(channel), self.weights(channel), self.zero_point),
            // A plain slice vectorizes.
            false => fold(self.bias(channel), self.row(channel).iter(), self.zero_point),
        }
    }

    /// Whether `channel` can be paired: its weights fit the form, and so does any sum at 256 times its size.
    fn can_pair(&self, channel: usize) -> bool {
        let reach: u64 = self
            .weights(channel)
            .map(|&weight| if weight == i8::MIN { 1 << 23 } else { weight.unsigned_abs().into() })
            .sum();
        reach * 255 + u64::from(self.bias(channel).unsigned_abs()) < 1 << 23
    }

    /// Whether a matrix product with the `kept` channels would be faster paired, and can be.
    pub fn pairs(&self, layer: &Layer, kept: &dyn Fn(usize) -> bool, plan: &PlanBuilder) -> bool {
        /// Below this depth, what pairing adds for each row and result outweighs the gain.
        const LEAST_DEPTH: usize = 16;
        let is_usual =
            |channel| layer.multiplier(channel).is_ok_and(|multiplier| multiplier.right_shift >= 1);
        let kept = (0..self.channels).filter(|&channel| kept(channel));
        plan.tables_are_cheap()
            && plan.backend().packing() == Some(Packing::Paired)
            && self.depth() >= LEAST_DEPTH
            && self.depth().is_multiple_of(4)
            && layer.check_weight_scales().is_ok()
            && kept.clone().count() >= 2
            && kept.into_iter().all(|channel| self.can_pair(channel) && is_usual(channel))
    }

    /// Stores the `kept` channels in the plan, with a row of weights for each.
    pub fn store_rows(
        &self,
        layer: &Layer,
        kept: &dyn Fn(usize) -> bool,
        is_paired: bool,
        plan: &mut PlanBuilder,
    ) -> Result<FilterParams> {
        let channels = || (0..self.channels).filter(|&channel| kept(channel));
        let (count, depth) = (channels().count(), self.depth());
        let weights = plan.table_value::<i8>(count * depth, |table| {
            for (row, channel) in table.chunks_exact_mut(depth).zip(channels()) {
                row.iter_mut().zip(self.weights(channel)).for_each(|(slot, &weight)| *slot = weight);
                if is_paired {
                    Packing::pair(row);
                }
            }
            Ok(())
        })?;
        let bias = |channel| match self.folded_bias(channel) {
            bias if is_paired => (bias << 8).wrapping_sub(Packing::paired_excess(self.weights(channel))),
            bias => bias,
        };
        let bias = tabulate(count, channels(), bias, plan)?;
        Ok(layer.lower_with::<i8>(weights, bias, kept, plan)?.in_form(if is_paired {
            Form::Paired
        } else {
            Form::Folded
        }))
    }
}

/// The filter of a matrix product with the layer's own weights, if it is worth storing them again in the plan.
pub fn lower_rearranged(layer: &Layer, plan: &mut PlanBuilder) -> Result<FilterParams> {
    let constants = Constants::of(layer)?;
    only_if(constants.pairs(layer, &|_| true, plan) && plan.is_sole_use(&layer.weights))?;
    constants.store_rows(layer, &|_| true, true, plan)
}

/// `bias` less what an input's `zero_point` adds to its product with `weights`.
pub fn fold<'a, W: Element>(bias: i32, weights: impl Iterator<Item = &'a W>, zero_point: i32) -> i32 {
    weights.fold(bias, |bias, weight| bias.wrapping_sub(weight.to_i32() * zero_point))
}

/// The weights of one among so many channels, which have a row each unless they are interleaved.
#[inline]
pub fn of_channel<W>(
    weights: &[W],
    [channel, channels]: [usize; 2],
    is_interleaved: bool,
) -> impl Iterator<Item = &W> + Clone {
    match is_interleaved {
        true => weights[channel..].iter().step_by(channels),
        false => weights[scaled(channel..channel + 1, weights.len() / channels)].iter().step_by(1),
    }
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
            Ok(layer
                .lower_with::<i8>(weights, bias, &layer.scaled_channels(may_share), plan)?
                .in_form(Form::Folded))
        }
    }
}
