//! What the float layers with state share.

use super::{dot_rows, take};
use crate::backend::Backend;
use crate::ops::activation::{clamp, real_bounds};
use crate::ops::linear::float_dot;
use crate::ops::prelude::*;
use crate::ops::products::hybrid::round_to_levels;
use crate::ops::real::{self, Math};

plan_data! {
    /// Unlike the linear layers, these can end in TANH.
    pub struct FloatActivation {
        bounds: [f32; 2],
        is_tanh: u32,
    }
}

impl FloatActivation {
    pub fn new(activation: Activation) -> Result<Self> {
        let is_tanh = activation == Activation::Tanh;
        let (min, max) = if is_tanh { (-1.0, 1.0) } else { real_bounds(activation)? };
        Ok(Self { bounds: [min, max], is_tanh: is_tanh.into() })
    }

    #[inline]
    pub fn apply(&self, value: f32) -> f32 {
        if self.is_tanh != 0 {
            Math::BASELINE.tanh(value)
        } else {
            clamp(value, self.bounds[0], self.bounds[1])
        }
    }

    pub fn apply_in_place(&self, backend: Backend, values: &mut [f32]) {
        if self.is_tanh != 0 {
            real::apply_in_place(backend, values, Math::tanh);
        } else {
            values.iter_mut().for_each(|value| *value = self.apply(*value));
        }
    }
}

/// A type of weights that floats are multiplied by: float32, or int8 in a dynamic-range model.
pub trait Weight: Element {
    /// What a weight of 1 stands for.
    fn scale(weights: &TensorInfo) -> Result<f32>;
    /// What [`Weight::operand`] needs for `len` values.
    fn scratch_bytes(len: usize) -> usize;
    /// `values` as the reference multiplies them by such weights.
    fn operand<'a>(values: &'a [f32], is_asymmetric: bool, scratch: &'a mut [u8]) -> &'a [f32];
    /// Adds to each of `sums` the dot product of `values` and a row of `weights`.
    fn dot_rows(backend: Backend, values: &[f32], weights: &[Self], scale: f32, sums: &mut [f32]);
}

impl Weight for f32 {
    fn scale(_: &TensorInfo) -> Result<f32> {
        Ok(1.0)
    }

    fn scratch_bytes(_: usize) -> usize {
        0
    }

    fn operand<'a>(values: &'a [f32], _: bool, _: &'a mut [u8]) -> &'a [f32] {
        values
    }

    fn dot_rows(_backend: Backend, values: &[f32], weights: &[f32], _: f32, sums: &mut [f32]) {
        #[cfg(hosted)]
        if let Some(vectors) = _backend.vectors_for_rows(values.len()) {
            return vectors.add_float_rows(values, weights, sums);
        }
        dot_rows(values, 0, weights, sums);
    }
}

impl Weight for i8 {
    fn scale(weights: &TensorInfo) -> Result<f32> {
        weights.symmetric_scale()
    }

    fn scratch_bytes(len: usize) -> usize {
        len.saturating_mul(size_of::<f32>())
    }

    fn operand<'a>(values: &'a [f32], is_asymmetric: bool, mut scratch: &'a mut [u8]) -> &'a [f32] {
        let rounded = take(&mut scratch, values.len());
        round_to_levels(values, is_asymmetric, rounded);
        rounded
    }

    fn dot_rows(_: Backend, values: &[f32], weights: &[i8], scale: f32, sums: &mut [f32]) {
        for (sum, row) in sums.iter_mut().zip(weights.chunks_exact(values.len())) {
            *sum += scale * float_dot(0.0, values, row, |value, weight| value * f32::from(weight));
        }
    }
}
