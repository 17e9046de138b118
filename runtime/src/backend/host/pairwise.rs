//! The functions of two one-byte values.

use super::words::{BLOCK, Scaler, map_blocks};
use super::{Finish, Rounding, Vectors, Words};
use crate::fixed_point::Multiplier;
use crate::ops::activation::Bounds;
use crate::tensor::Element;

/// What a [`Pairwise`] does with its centred inputs and its three multipliers.
#[derive(Clone, Copy)]
pub enum Combination {
    /// Shifts each input left by `headroom` and scales it, adds the second times `sign`, and scales that.
    Sum { headroom: u32, sign: i32 },
    /// The same with the square of the difference.
    SquaredDifference { headroom: u32 },
    /// Scales the product by the first multiplier.
    Product,
    /// Scales a positive first input by the first multiplier, and else the product by the second.
    Sloped,
}

/// A function of two quantized values, with its zero points and bounds as int8.
pub struct Pairwise {
    combination: Combination,
    /// Of the inputs and of the output.
    zero_points: [i32; 3],
    multipliers: [Multiplier; 3],
    bounds: (i8, i8),
    is_unsigned: bool,
}

impl Pairwise {
    /// The function, if `T` has one byte.
    #[inline]
    pub fn new<T: Element>(
        combination: Combination,
        zero_points: [i32; 3],
        multipliers: [Multiplier; 3],
        bounds: Bounds,
    ) -> Option<Self> {
        let offset = if T::TYPE == u8::TYPE { 128 } else { 0 };
        (size_of::<T>() == 1).then(|| Self {
            combination,
            zero_points: zero_points.map(|zero_point| zero_point - offset),
            multipliers,
            bounds: bounds.lowered(offset).get(),
            is_unsigned: offset != 0,
        })
    }

    /// Computes `output` from inputs of its length.
    #[inline(never)]
    pub fn apply(&self, words: Vectors, [left, right]: [&[u8]; 2], output: &mut [u8]) {
        const CHUNK: usize = 64 * BLOCK;
        if !self.is_unsigned {
            return self.apply_signed(
                words,
                [left, right].map(bytemuck::must_cast_slice),
                bytemuck::must_cast_slice_mut(output),
            );
        }
        let mut signed = [[0; CHUNK]; 3];
        for ((left, right), output) in
            left.chunks(CHUNK).zip(right.chunks(CHUNK)).zip(output.chunks_mut(CHUNK))
        {
            let [first, second, results] = signed.each_mut().map(|chunk| &mut chunk[..output.len()]);
            flip_signs(left, first);
            flip_signs(right, second);
            self.apply_signed(
                words,
                [&*first, &*second].map(bytemuck::must_cast_slice),
                bytemuck::must_cast_slice_mut(results),
            );
            flip_signs(results, output);
        }
    }

    #[inline(never)]
    fn apply_signed<W: Words>(&self, words: W, inputs: [&[i8]; 2], output: &mut [i8]) {
        /// Fewer values do not repay working out an estimate.
        const LEAST_ESTIMATED: usize = 4 * BLOCK;
        match self.combination {
            Combination::Sum { headroom, sign } if output.len() >= LEAST_ESTIMATED => {
                match Estimate::of(self, headroom, sign) {
                    Some(estimate) => estimate.apply(words, self, inputs, output),
                    None => self.apply_exactly(words, inputs, output),
                }
            }
            _ => self.apply_exactly(words, inputs, output),
        }
    }

    #[inline(never)]
    fn apply_exactly<W: Words>(&self, words: W, inputs: [&[i8]; 2], output: &mut [i8]) {
        enable!(words, || {
            let [first, second, last] = self.multipliers;
            let [first, second, last] =
                [Scaler::new(words, first), Scaler::new(words, second), Scaler::new(words, last)];
            match self.combination {
                Combination::Sum { headroom, .. } | Combination::SquaredDifference { headroom } => {
                    let headroom = words.splat(headroom.cast_signed());
                    self.map(
                        words,
                        inputs,
                        output,
                        #[inline(always)]
                        |left, right| {
                            let (left, right) = (
                                first.apply(words.shift_left(left, headroom)),
                                second.apply(words.shift_left(right, headroom)),
                            );
                            let difference = words.subtract(left, right);
                            last.apply(match self.combination {
                                Combination::Sum { sign: 1, .. } => words.add(left, right),
                                Combination::Sum { .. } => difference,
                                _ => words.multiply(difference, difference),
                            })
                        },
                    );
                }
                Combination::Product => self.map(
                    words,
                    inputs,
                    output,
                    #[inline(always)]
                    |left, right| first.apply(words.multiply(left, right)),
                ),
                // One of the two parts is zero, and so is its result.
                Combination::Sloped => self.map(
                    words,
                    inputs,
                    output,
                    #[inline(always)]
                    |input, slope| {
                        let (above, below) =
                            (words.max(input, words.splat(0)), words.min(input, words.splat(0)));
                        words.add(first.apply(above), second.apply(words.multiply(below, slope)))
                    },
                ),
            }
        });
    }

    #[inline(always)]
    fn finish(&self) -> Finish<i8> {
        Finish { rounding: Rounding::Signed, zero_point: self.zero_points[2] as i16, bounds: self.bounds }
    }

    /// Sets `output` to the narrowed `function` of the centred inputs.
    #[inline(always)]
    fn map<W: Words>(
        &self,
        words: W,
        inputs: [&[i8]; 2],
        output: &mut [i8],
        function: impl Fn(W::Vector, W::Vector) -> W::Vector,
    ) {
        let (finish, zeros) =
            (self.finish(), [words.splat(self.zero_points[0]), words.splat(self.zero_points[1])]);
        map_blocks::<_, BLOCK, 2>(
            inputs,
            output,
            #[inline(always)]
            |[left, right]| {
                let mut results = [zeros[0]; 4];
                for ((result, left), right) in
                    results.iter_mut().zip(left.as_chunks().0).zip(right.as_chunks().0)
                {
                    *result = function(
                        words.subtract(words.widen(left), zeros[0]),
                        words.subtract(words.widen(right), zeros[1]),
                    );
                }
                words.narrow(results, &finish)
            },
        );
    }
}

/// Turns uint8 into the int8 values that are 128 less, or those back.
fn flip_signs(from: &[u8], to: &mut [u8]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to = from ^ 0x80);
}

/// A sum as `(a * left + b * right + c) >> bits`, which takes a quarter of the work.
///
/// Its error and the reference's own roundings are both tiny, so the results differ only next to a tie. The
/// few blocks that come that close are done again exactly.
struct Estimate {
    factors: [i32; 2],
    /// With the zero points, one half, and the greatest error.
    offset: i32,
    bits: u32,
    /// Twice the greatest error.
    doubt: i32,
}

impl Estimate {
    fn of(function: &Pairwise, headroom: u32, sign: i32) -> Option<Self> {
        let real = |Multiplier { mantissa, right_shift }| libm::ldexp(mantissa.into(), -31 - right_shift);
        let ([left, right, last], shift) =
            (function.multipliers.map(real), function.multipliers[2].right_shift);
        let slopes = [left, right * f64::from(sign)].map(|term| term * last * f64::from(1 << headroom));
        let reach = (255.0 * (slopes[0] + slopes[1].abs())) as u32;
        let bits = reach.checked_add(2)?.leading_zeros().checked_sub(1)?.min(24);
        // Each factor is off by up to a half, and the reference by under 3 units before its last shift.
        let error = 256 + 3 * (1 << (bits.cast_signed() - shift).clamp(0, 24));
        let factors = slopes.map(|slope| libm::round(slope * f64::from(1 << bits)) as i32);
        let zeros = factors[0]
            .wrapping_mul(function.zero_points[0])
            .wrapping_add(factors[1].wrapping_mul(function.zero_points[1]));
        let is_worthwhile = shift >= 1 && error < (1 << bits) / (16 * BLOCK as i32);
        is_worthwhile.then(|| Self {
            factors,
            offset: ((1 << bits) / 2 + error).wrapping_sub(zeros),
            bits,
            doubt: 2 * error,
        })
    }

    fn apply<W: Words>(&self, words: W, function: &Pairwise, inputs: [&[i8]; 2], output: &mut [i8]) {
        enable!(words, || {
            let (finish, [a, b]) =
                (function.finish(), [words.splat(self.factors[0]), words.splat(self.factors[1])]);
            let [offset, bits, fraction] = [
                words.splat(self.offset),
                words.splat(self.bits.cast_signed()),
                words.splat((1 << self.bits) - 1),
            ];
            map_blocks::<_, BLOCK, 2>(
                inputs,
                output,
                #[inline(always)]
                |[left, right]| {
                    let (mut results, mut least) = ([offset; 4], fraction);
                    unroll!(4, |index| {
                        let (left, right) = (
                            words.widen(&left.as_chunks().0[index]),
                            words.widen(&right.as_chunks().0[index]),
                        );
                        let sum =
                            words.add(words.add(words.multiply(left, a), offset), words.multiply(right, b));
                        (results[index], least) =
                            (words.shift_right(sum, bits), words.min(least, words.and(sum, fraction)));
                    });
                    if words.has_negative(words.subtract(least, words.splat(self.doubt))) {
                        core::hint::cold_path();
                        let mut exact = [0; BLOCK];
                        function.apply_exactly(words, [left, right], &mut exact);
                        return exact;
                    }
                    words.narrow(results, &finish)
                },
            );
        });
    }
}
