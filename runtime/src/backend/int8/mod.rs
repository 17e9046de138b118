//! The int8 loops that several operators share. Their default bodies are the portable reference.

mod pairs;
pub mod pool;

pub use pairs::Addition;
use pool::{Divisor, Windows};

use super::scale::Scaler;
use super::unit::opaque;
use super::{Backend, Built, BuiltUnit, Job, Portable};
use crate::fixed_point::Multiplier;
use crate::ops::activation::{clamp, saturate};
use crate::ops::linear::Arithmetic;
use crate::ops::products::numbers::Wide;
use crate::ops::sigmoid16;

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

    #[cold]
    #[inline(never)]
    pub(super) fn apply_slowly(self, sums: &[i32], output: &mut [i8]) {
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
    #[inline(always)]
    fn requantize(sums: &[i32], scaling: &Scaling, output: &mut [i8]) {
        let scaler = |mantissa, shift: i8| {
            Scaler::new(Multiplier { mantissa, right_shift: shift.into() }, scaling.zero_point)
        };
        if let (&[mantissa], &[shift]) = (scaling.mantissas, scaling.right_shifts) {
            let scaler = scaler(mantissa, shift);
            Scaler::specialize(
                scaling.is_rectified,
                #[inline(always)]
                |is_rectified| {
                    let ((fours, rest), sums) = (output.as_chunks_mut::<4>(), sums.as_chunks::<4>());
                    let scale = |sum| scaler.to_int8(sum, is_rectified);
                    for (results, &[a, b, c, d]) in fours.iter_mut().zip(sums.0) {
                        *results = [scale(a), scale(b), scale(c), scale(d)];
                    }
                    rest.iter_mut().zip(sums.1).for_each(|(result, &sum)| *result = scale(sum));
                },
            );
        } else {
            for ((output, &sum), (&mantissa, &shift)) in
                output.iter_mut().zip(sums).zip(scaling.mantissas.iter().zip(scaling.right_shifts))
            {
                *output = scaler(mantissa, shift).to_int8(sum, scaling.is_rectified);
            }
        }
    }

    /// Adds `len` pairs of values, saturating.
    ///
    /// # Safety
    /// Each pointer is good for `len` values. The output is an input, or overlaps neither.
    #[inline]
    unsafe fn add(addition: &Addition, inputs: [*const i8; 2], output: *mut i8, len: usize) {
        // SAFETY: the caller's.
        unsafe { addition.apply_each(inputs, output, len) };
    }

    /// Multiplies pairs of values less their zero points, which are followed by the output's, and saturates.
    /// The slices have one length, and the multiplier is below 1/2.
    #[inline]
    fn multiply_pairs(
        [left, right]: [&[i8]; 2],
        zero_points: [i32; 3],
        multiplier: Multiplier,
        output: &mut [i8],
    ) {
        let scaler = Scaler::new(multiplier, zero_points[2]);
        for (output, (&left, &right)) in output.iter_mut().zip(left.iter().zip(right)) {
            let product = (i32::from(left) - zero_points[0]) * (i32::from(right) - zero_points[1]);
            *output = saturate(scaler.apply(product));
        }
    }

    /// Applies `multiplier` to each value, saturating to 16 bits.
    #[inline]
    fn scale_to_16_bits(values: &mut [i32], multiplier: Multiplier) {
        let narrow = |value: i32| clamp(value, i16::MIN.into(), i16::MAX.into());
        if multiplier.right_shift >= 1 {
            let scaler = Scaler::new(multiplier, 0);
            update(values, |value| narrow(scaler.apply(value)));
        } else {
            values.iter_mut().for_each(|value| *value = narrow(multiplier.apply(*value)));
        }
    }

    /// Applies [`sigmoid16::logistic`] to each value.
    #[inline]
    fn logistic(values: &mut [i32]) {
        update(values, |value| sigmoid16::logistic(value).into());
    }

    /// Applies [`sigmoid16::tanh`] to each value.
    #[inline]
    fn tanh(values: &mut [i32]) {
        update(values, |value| sigmoid16::tanh(value).into());
    }

    /// Finds the greatest value of each channel in each window.
    #[inline]
    fn max_pool(windows: &Windows) {
        _ = Backend::HAS_VECTORS && windows.max::<16>() || windows.max::<4>() || windows.max::<1>();
    }

    /// Finds the average of each channel in each window.
    #[inline]
    fn average_pool(windows: &Windows, divisor: Divisor) {
        _ = Backend::HAS_VECTORS && windows.average::<16>(divisor)
            || windows.average::<4>(divisor)
            || windows.average::<1>(divisor);
    }

    /// Holds `values` between two bounds.
    #[inline]
    fn clamp(values: &mut [i8], (min, max): (i8, i8)) {
        values.iter_mut().for_each(|value| *value = clamp(*value, min, max));
    }
}

/// Replaces each value, a few at a time: on a small core a turn of a loop costs as much as a short function.
#[inline(always)]
pub fn update(values: &mut [i32], function: impl Fn(i32) -> i32) {
    let (fours, rest) = values.as_chunks_mut::<4>();
    fours
        .iter_mut()
        .for_each(|[a, b, c, d]| [*a, *b, *c, *d] = [function(*a), function(*b), function(*c), function(*d)]);
    rest.iter_mut().for_each(|value| *value = function(*value));
}

impl Int8 for Portable {
    const BACKEND: Backend = Backend::Portable;
}

/// Methods that call the function of the same name in [`Int8`].
macro_rules! forward {
    ($($(#[$attribute:meta])* fn $name:ident($($argument:ident: $type:ty),*);)*) => {$(
        $(#[$attribute])*
        pub(crate) fn $name(self, $($argument: $type),*) {
            <Built as Int8>::$name($($argument),*);
        }
    )*};
}

impl Backend {
    forward! {
        #[inline]
        fn dot_packed(input: &[i8], packed: &[i8], starts: &[i32], sums: &mut [i32]);
        #[inline(never)]
        fn logistic(values: &mut [i32]);
        #[inline(never)]
        fn tanh(values: &mut [i32]);
        #[inline]
        fn clamp(values: &mut [i8], bounds: (i8, i8));
    }

    /// See [`Int8::dot_rows`].
    #[inline(never)]
    pub(crate) fn dot_rows(
        self,
        input: &[i8],
        zero_point: i32,
        weights: &[i8],
        starts: &[i32],
        sums: &mut [i32],
    ) {
        #[cfg(hosted)]
        if let Some(vectors) = self.vectors_for_rows(input.len()) {
            sums.copy_from_slice(starts);
            return vectors.add_int8_rows(input, zero_point, weights, sums);
        }
        Built::dot_rows(input, zero_point, weights, starts, sums);
    }

    /// Runs `job` with the inner loops for int16 activations and int8 weights.
    #[inline(always)]
    pub(crate) fn run_wide<T: Wide>(self, job: impl Job<T>) {
        job.run::<BuiltUnit>();
    }

    /// Sets each of `values` to `finish` of the sum of it and its `other`, which are first scaled by their own
    /// multipliers as in [`Backend::scale_to_16_bits`].
    #[inline(always)]
    pub(crate) fn add_scaled<const N: usize>(
        self,
        [values, others]: [&mut [i32]; 2],
        len: usize,
        multipliers: &[[Multiplier; N]; 2],
        finish: impl Fn(i32) -> i32,
    ) {
        let (values, others) = (&mut values[..N * len], &mut others[..N * len]);
        if Self::HAS_VECTORS || multipliers.as_flattened().iter().any(|multiplier| multiplier.right_shift < 1)
        {
            self.scale_to_16_bits(values, len, &multipliers[0]);
            self.scale_to_16_bits(others, len, &multipliers[1]);
            return values.iter_mut().zip(others).for_each(|(value, other)| *value = finish(*value + *other));
        }
        // Without vectors, loading and storing cost enough to do it all in one pass.
        for part in 0..opaque(N) {
            let scalers = [0, 1].map(|side| Scaler::new(multipliers[side][part], 0));
            let scale = |side: usize, value| i32::from(saturate::<i16>(scalers[side].apply(value)));
            for (value, other) in values[part * len..][..len].iter_mut().zip(&others[part * len..][..len]) {
                *value = finish(scale(0, *value) + scale(1, *other));
            }
        }
    }

    /// Applies each multiplier to the next `len` values, saturating to 16 bits.
    #[inline(never)]
    pub(crate) fn scale_to_16_bits(self, mut values: &mut [i32], len: usize, multipliers: &[Multiplier]) {
        for &multiplier in multipliers {
            let values = values.split_off_mut(..len).unwrap_or_default();
            #[cfg(hosted)]
            if let Some(vectors) = self.vectors() {
                vectors.scale_to_16_bits(values, multiplier);
                continue;
            }
            Built::scale_to_16_bits(values, multiplier);
        }
    }

    /// Scales `sums` to saturated results, with any multipliers.
    #[inline(always)]
    pub(crate) fn requantize(self, sums: &[i32], scaling: &Scaling, output: &mut [i8]) {
        if scaling.has_large_multiplier {
            Scaling { is_rectified: false, ..*scaling }.apply_slowly(sums, output)
        } else {
            Built::requantize(sums, scaling, &mut output[..sums.len()])
        }
    }
}
