//! uint8 layers run as int8 ones, between steps that move each value by 128.

use crate::ops::linear::Layer;
use crate::ops::linear::constant::{fold, of_channel};
use crate::ops::prelude::*;
use crate::ops::products::layers::{Format, Hints};
use crate::ops::unary::{Map, functions};

functions! {
    FlipSign: i8 => i8 = |_, byte| byte ^ i8::MIN;
}

/// The format of such layers.
pub struct Unsigned;

impl Format for Unsigned {
    type Number = i8;

    fn input(input: Value, _: Hints, plan: &mut PlanBuilder) -> Result<Value> {
        let signed = plan.temporary(input.len())?;
        flip_signs(input, signed, plan).map(|()| signed)
    }
}

pub fn flip_signs(input: Value, output: Value, plan: &mut PlanBuilder) -> Result<()> {
    let rows = Rows { count: input.len(), multiple: 64, cost: 4 };
    plan.emit::<Map<FlipSign>>((), StepSpec::new(input, output, rows))
}

/// What the values of `tensor` are above those that a layer computes with.
pub fn excess(tensor: &TensorInfo) -> i32 {
    if tensor.dtype == TensorType::Uint8 { 128 } else { 0 }
}

/// Declines weights that are computed, or too far from their zero point to be the sum of two int8 ones.
pub fn check(layer: &Layer) -> Result<()> {
    only_if(layer.weights.data.is_some() && layer.bias.is_none_or(|bias| bias.data.is_some()))?;
    let (weights, zero_point) = (layer.weights.values::<u8>()?, layer.weights.affine()?.zero_point as u8);
    only_if(!matches!(zero_point, 0 | u8::MAX) || !weights.contains(&!zero_point))
}

/// The bias less what the int8 input's zero point adds to the sum.
pub fn folded_bias(layer: &Layer, channel: usize) -> Result<i32> {
    let bias =
        layer.bias.as_ref().map(TensorInfo::values::<i32>).transpose()?.map_or(0, |bias| bias[channel]);
    let (weights, channels) = (layer.weights.values::<u8>()?, layer.channels());
    let zero_point = layer.input.zero_point()? - excess(&layer.input);
    let of_zeros = (zero_point * layer.weights.zero_point()?).wrapping_mul((weights.len() / channels) as i32);
    Ok(fold(
        bias.wrapping_add(of_zeros),
        of_channel(weights, [channel, channels], layer.channel_axis != 0),
        zero_point,
    ))
}
