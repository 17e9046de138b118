//! Quantized addition and multiplication.

use flatling_schema::TensorType;

use super::Int8;
use crate::backend::scale::Scaler;
use crate::backend::{Backend, Built};
use crate::fixed_point::Multiplier;
use crate::ops::activation::{Bounds, saturate};
use crate::ops::add::AddParams;
use crate::tensor::Element;

/// An addition in the usual case. The input with the larger scale is `shifted` to the shared scale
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
    pub const fn shift<T>() -> u32 {
        AddParams::headroom::<T>() - 1
    }

    /// The addition, and which input is the shifted one.
    #[inline(always)]
    fn new<T>(params: &AddParams) -> Option<(Self, usize)> {
        let side = usize::from(params.terms[0].multiplier.right_shift != 0);
        let (shifted, scaled, output) = (params.terms[side], params.terms[1 - side], params.output);
        // With equal scales both multipliers are 1/2, which is 1/4 of twice the value.
        let extra = i32::from(scaled.multiplier.right_shift == 0);
        let addition = Self {
            shifted_zero_point: shifted.zero_point,
            scaled_zero_point: scaled.zero_point,
            headroom: Self::shift::<T>() + 1 + extra.cast_unsigned(),
            scaled: Multiplier { right_shift: scaled.multiplier.right_shift + extra, ..scaled.multiplier },
            output: output.multiplier,
            zero_point: output.zero_point,
        };
        // An int16 input with a zero point could lack the headroom.
        let fits = size_of::<T>() == 1 || shifted.zero_point == 0 && scaled.zero_point == 0;
        (fits && output.multiplier.right_shift >= 1).then_some((addition, side))
    }

    /// See [`Int8::add`].
    ///
    /// # Safety
    /// As there.
    #[inline(always)]
    pub unsafe fn apply_each<T: Element>(
        &self,
        [shifted, scaled]: [*const T; 2],
        output: *mut T,
        len: usize,
    ) {
        let (shift, &Self { scaled_zero_point, headroom, .. }) = (Self::shift::<T>(), self);
        let term = Scaler::new(self.scaled, -self.shifted_zero_point << shift);
        let result = Scaler::new(self.output, self.zero_point);
        for index in 0..len {
            // SAFETY: the caller's.
            unsafe {
                let (shifted, scaled) =
                    (shifted.add(index).read().to_i32(), scaled.add(index).read().to_i32());
                let sum = term.apply((scaled - scaled_zero_point) << headroom) + (shifted << shift);
                output.add(index).write(saturate(result.apply(sum)));
            }
        }
    }
}

impl Backend {
    /// Sets `output` to the sums of `left`, or else of its own values, and `right`.
    #[inline(never)]
    pub(crate) fn add<T: Element>(
        self,
        params: &AddParams,
        left: Option<&[T]>,
        right: &[T],
        output: &mut [T],
    ) {
        let len = output.len();
        let Some((addition, side)) = Addition::new::<T>(params) else {
            return (0..len).for_each(|index| {
                output[index] = params.apply(left.map_or(output[index], |left| left[index]), right[index])
            });
        };
        let results = output.as_mut_ptr();
        let inputs = [left.map_or(results.cast_const(), |left| left[..len].as_ptr()), right[..len].as_ptr()];
        let inputs = [inputs[side], inputs[1 - side]];
        // SAFETY: each slice is cut to the length, and only the output is borrowed mutably.
        unsafe {
            match T::TYPE {
                TensorType::Int8 => Built::add(&addition, inputs.map(<*const T>::cast), results.cast(), len),
                _ => addition.apply_each(inputs, results, len),
            }
        };
        self.bound(params.bounds, output);
    }

    /// See [`Int8::multiply_pairs`].
    #[inline(always)]
    pub(crate) fn multiply_pairs(
        self,
        inputs: [&[i8]; 2],
        zero_points: [i32; 3],
        multiplier: Multiplier,
        output: &mut [i8],
    ) {
        Built::multiply_pairs(inputs, zero_points, multiplier, output);
    }

    /// Applies an activation's `bounds` to integers that are only saturated so far.
    #[inline(always)]
    pub(crate) fn bound<T: Element>(self, bounds: Bounds, values: &mut [T]) {
        match T::TYPE {
            _ if bounds.get() == (T::LOWEST, T::HIGHEST) => {}
            TensorType::Int8 => self.clamp(bytemuck::must_cast_slice_mut(values), bounds.get()),
            _ => values.iter_mut().for_each(|value| *value = bounds.apply(*value)),
        }
    }
}
