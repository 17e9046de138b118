//! The int8 loops that several operators share. Their default bodies are the portable reference.

use super::scale::Scaler;
use super::{Backend, Portable};
use crate::fixed_point::Multiplier;
use crate::ops::activation::{clamp, saturate};
use crate::ops::linear::Arithmetic;

/// How sums become results.
#[derive(Clone, Copy)]
pub struct Scaling<'a> {
    /// One for each sum, or one for all.
    pub mantissas: &'a [i32],
    /// As many as there are mantissas.
    pub right_shifts: &'a [i8],
    pub zero_point: i32,
    /// Whether some right shift is below 1. That is rare, so tuned loops leave such channels to a slow one.
    pub has_large_multiplier: bool,
    /// Whether every negative sum ends up at the activation's lower bound, so that its rounding is moot.
    #[allow(dead_code, reason = "only some back ends gain from this")]
    pub is_rectified: bool,
}

impl Scaling<'_> {
    #[inline]
    pub fn multiplier(&self, channel: usize) -> Multiplier {
        let index = if self.mantissas.len() == 1 { 0 } else { channel };
        Multiplier { mantissa: self.mantissas[index], right_shift: self.right_shifts[index].into() }
    }

    /// The part for some channels.
    #[inline]
    pub fn select(&self, channels: core::ops::Range<usize>) -> Self {
        if self.mantissas.len() <= 1 {
            return *self;
        }
        Self {
            mantissas: &self.mantissas[channels.clone()],
            right_shifts: &self.right_shifts[channels],
            ..*self
        }
    }

    /// Scales `sums` to `output` with the loops of `L`, for any multipliers.
    #[inline]
    pub fn apply<L: Int8>(&self, sums: &[i32], output: &mut [i8]) {
        if self.has_large_multiplier {
            self.apply_slowly(sums, output)
        } else {
            L::requantize(sums, self, &mut output[..sums.len()])
        }
    }

    #[inline(never)]
    fn apply_slowly(&self, sums: &[i32], output: &mut [i8]) {
        for (channel, (output, &sum)) in output.iter_mut().zip(sums).enumerate() {
            *output = saturate(self.multiplier(channel).apply(sum).wrapping_add(self.zero_point));
        }
    }
}

/// A back end's loops over int8 values.
pub trait Int8 {
    const BACKEND: Backend;

    /// Sets each of `sums` to its `start` plus the product of its row of `weights` and the centred `input`.
    #[inline]
    fn dot_rows(input: &[i8], zero_point: i32, weights: &[i8], starts: &[i32], sums: &mut [i32]) {
        for ((sum, &start), row) in sums.iter_mut().zip(starts).zip(weights.chunks_exact(input.len())) {
            *sum = i8::dot(start, input, row, |value| value.centre(zero_point));
        }
    }

    /// Like [`Int8::dot_rows`], for whole blocks of weights in the back end's [`Packing`](super::Packing).
    /// The `starts` make up for the zero point and the packing's excess.
    fn dot_packed(_input: &[i8], _packed: &[i8], _starts: &[i32], _sums: &mut [i32]) {
        unreachable!("a plan has packed weights only if its back end has a packing")
    }

    /// Scales `sums` to as many saturated results. No multiplier is large.
    #[inline]
    fn requantize(sums: &[i32], scaling: &Scaling, output: &mut [i8]) {
        let scaler = |mantissa, shift: i8| {
            Scaler::new(Multiplier { mantissa, right_shift: shift.into() }, scaling.zero_point)
        };
        let pairs = output.iter_mut().zip(sums);
        if let (&[mantissa], &[shift]) = (scaling.mantissas, scaling.right_shifts) {
            pairs.for_each(|(output, &sum)| *output = saturate(scaler(mantissa, shift).apply(sum)));
        } else {
            for ((output, &sum), (&mantissa, &shift)) in
                pairs.zip(scaling.mantissas.iter().zip(scaling.right_shifts))
            {
                *output = saturate(scaler(mantissa, shift).apply(sum));
            }
        }
    }

    /// Holds `values` between two bounds.
    #[inline]
    fn clamp(values: &mut [i8], (min, max): (i8, i8)) {
        values.iter_mut().for_each(|value| *value = clamp(*value, min, max));
    }
}

impl Int8 for Portable {
    const BACKEND: Backend = Backend::Portable;
}
