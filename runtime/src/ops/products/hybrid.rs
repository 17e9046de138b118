//! Dynamic-range layers: float activations and int8 weights.
//!
//! LiteRT quantizes each sample of the input to int8, with a scale of its own, and multiplies integers. Here
//! the input is rounded to those same levels but stays float, so the shared loops do the rest.

use super::numbers::{tabulate_sums, variant};
use crate::ops::activation::clamp;
use crate::ops::linear::{Arithmetic, Filter, Layer, float_dot};
use crate::ops::number::{Number, greater, lesser};
use crate::ops::prelude::*;
use crate::ops::real;

variant! {
    /// float32 with int8 weights.
    Hybrid(f32)
}

plan_data! {
    /// A sum that carries its channel's scale and bias through the shared loops.
    #[derive(Default)]
    pub struct ScaledSum {
        total: f32,
        scale: f32,
        bias: f32,
    }
}

impl Arithmetic for Hybrid {
    type Weight = i8;
    type Centred = f32;
    type Sum = ScaledSum;

    fn first_sums(layer: &Layer, plan: &mut PlanBuilder) -> Result<Span> {
        layer.check_weight_scales()?;
        layer.require_centred_weights()?;
        let scales = layer.weights.quantization.scales;
        let scale = |channel: usize| scales[channel % scales.len()].get();
        tabulate_sums(layer, plan, |channel, bias| ScaledSum { total: 0.0, scale: scale(channel), bias })
    }

    #[inline]
    fn centre(self, _: i32) -> f32 {
        self.value
    }

    #[inline]
    fn multiply_add(sum: ScaledSum, value: f32, weight: i8) -> ScaledSum {
        ScaledSum { total: sum.total + value * f32::from(weight), ..sum }
    }

    #[inline]
    fn dot<V: Copy>(start: ScaledSum, values: &[V], weights: &[i8], centre: impl Fn(V) -> f32) -> ScaledSum {
        ScaledSum {
            total: float_dot(start.total, values, weights, |value, weight| centre(value) * f32::from(weight)),
            ..start
        }
    }

    #[inline]
    fn finish(sum: ScaledSum, _: &Filter<Self>, _: usize) -> Self {
        Self { value: sum.total * sum.scale + sum.bias }
    }
}

/// Sets `rounded` to `values` as they would be after a trip through int8.
pub fn round_to_levels(values: &[f32], is_asymmetric: bool, rounded: &mut [f32]) {
    let (min, max) = (f32::fold(values, 0.0, lesser), f32::fold(values, 0.0, greater));
    let (scale, inverse, lowest, zero_point) = if min == max {
        (1.0, 1.0, -128.0, 0.0)
    } else if is_asymmetric {
        let (min, max) = (f64::from(min), f64::from(max));
        let scale = (max - min) / 255.0;
        // From whichever end of the range gives the smaller error.
        let (below, above) = (min / scale, max / scale);
        let zero_point = if 128.0 - below < 127.0 + above { -128.0 - below } else { 127.0 - above };
        (scale as f32, 1.0 / scale as f32, -128.0, libm::round(zero_point) as f32)
    } else {
        let range = max.max(-min);
        (range / 127.0, 127.0 / range, -127.0, 0.0)
    };
    for (rounded, value) in rounded.iter_mut().zip(values) {
        let level = clamp(real::round(zero_point + value * inverse) as f32, lowest, 127.0);
        *rounded = if value.is_nan() { *value } else { (level - zero_point) * scale };
    }
}

plan_data! {
    pub struct RoundParams {
        sample: u32,
        is_asymmetric: u32,
    }
}

/// Applies [`round_to_levels`] to each sample.
pub struct Round;

/// `input` rounded by [`Round`], in samples of `sample` elements.
pub fn round(input: Value, sample: usize, is_asymmetric: bool, plan: &mut PlanBuilder) -> Result<Value> {
    let rounded = plan.temporary(input.len())?;
    let count = (input.len() / size_of::<f32>()).checked_div(sample).unwrap_or(0);
    let params = RoundParams { sample: sample as u32, is_asymmetric: is_asymmetric.into() };
    plan.emit::<Round>(params, StepSpec::new(input, rounded, Rows::new(count, sample.saturating_mul(40))))?;
    Ok(rounded)
}

impl Routine for Round {
    type Params = RoundParams;

    fn reads(params: &RoundParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, params.sample as usize * size_of::<f32>()))
    }

    fn run(params: &RoundParams, piece: &mut Piece) -> Result<()> {
        piece.open(|Operands { input, output, .. }| {
            let sample = params.sample as usize;
            for (values, rounded) in input.chunks(sample).zip(output.chunks_mut(sample)) {
                round_to_levels(values, params.is_asymmetric != 0, rounded);
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded<const N: usize>(values: [f32; N], is_asymmetric: bool) -> [f32; N] {
        let mut rounded = [f32::NAN; N];
        round_to_levels(&values, is_asymmetric, &mut rounded);
        rounded
    }

    #[test]
    fn the_levels_span_each_sample() {
        assert_eq!(rounded([-254.0, 2.9, 3.0], false), [-254.0, 2.0, 4.0]);
        assert_eq!(rounded([-5.0, 2.9, 250.0], true), [-5.0, 3.0, 250.0]);
        assert_eq!(rounded([0.0; 2], true), [0.0; 2]);
    }
}
