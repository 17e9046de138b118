//! The int8 loops that several operators share. Their default bodies are the portable reference.

pub mod pool;

use pool::{Divisor, Windows};

use super::scale::Scaler;
use super::{Backend, Built, BuiltUnit, Job, Portable};
use crate::fixed_point::Multiplier;
use crate::ops::activation::{clamp, saturate};
use crate::ops::add::AddParams;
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

/// An int8 addition in the usual case. The input with the larger scale is `shifted` to the shared scale
/// exactly, and the other is `scaled`.
pub struct Addition {
    pub shifted_zero_point: i32,
    pub scaled_zero_point: i32,
    /// How far left the scaled input goes before its multiplier, which is below 1/2.
    pub headroom: u32,
    pub scaled: Multiplier,
    /// Below 1/2.
    pub output: Multiplier,
    pub zero_point: i32,
}

impl Addition {
    /// How far left the shifted input goes.
    pub const SHIFT: u32 = AddParams::headroom::<i8>() - 1;

    /// The addition, and which input is the shifted one.
    #[inline(always)]
    fn new(params: &AddParams) -> Option<(Self, usize)> {
        let side = usize::from(params.terms[0].multiplier.right_shift != 0);
        let (shifted, scaled, output) = (params.terms[side], params.terms[1 - side], params.output);
        // With equal scales both multipliers are 1/2, which is 1/4 of twice the value.
        let extra = i32::from(scaled.multiplier.right_shift == 0);
        let addition = Self {
            shifted_zero_point: shifted.zero_point,
            scaled_zero_point: scaled.zero_point,
            headroom: Self::SHIFT + 1 + extra.cast_unsigned(),
            scaled: Multiplier { right_shift: scaled.multiplier.right_shift + extra, ..scaled.multiplier },
            output: output.multiplier,
            zero_point: output.zero_point,
        };
        (output.multiplier.right_shift >= 1).then_some((addition, side))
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
    unsafe fn add(addition: &Addition, [shifted, scaled]: [*const i8; 2], output: *mut i8, len: usize) {
        let term = Scaler::new(addition.scaled, -addition.shifted_zero_point << Addition::SHIFT);
        let result = Scaler::new(addition.output, addition.zero_point);
        let &Addition { scaled_zero_point, headroom, .. } = addition;
        for index in 0..len {
            // SAFETY: the caller's.
            unsafe {
                let (shifted, scaled) =
                    (i32::from(shifted.add(index).read()), i32::from(scaled.add(index).read()));
                let sum = term.apply((scaled - scaled_zero_point) << headroom) + (shifted << Addition::SHIFT);
                output.add(index).write(saturate(result.apply(sum)));
            }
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

    /// Sets `output` to the sums of `left`, or else of its own values, and `right`.
    #[inline(never)]
    pub(crate) fn add(self, params: &AddParams, left: Option<&[i8]>, right: &[i8], output: &mut [i8]) {
        let len = output.len();
        let Some((addition, side)) = Addition::new(params) else {
            return (0..len).for_each(|index| {
                output[index] = params.apply(left.map_or(output[index], |left| left[index]), right[index])
            });
        };
        let results = output.as_mut_ptr();
        let inputs = [left.map_or(results.cast_const(), |left| left[..len].as_ptr()), right[..len].as_ptr()];
        // SAFETY: each slice is cut to the length, and only the output is borrowed mutably.
        unsafe { Built::add(&addition, [inputs[side], inputs[1 - side]], results, len) };
        if params.bounds.get() != (i8::MIN, i8::MAX) {
            self.clamp(output, params.bounds.get());
        }
    }
}
