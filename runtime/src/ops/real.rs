//! Functions of float32 values that, unlike `libm`'s, have no branches, so that loops over them vectorize.
//!
//! The exponentials are good to a few units in the last place. Their polynomials are Chebyshev fits.

use core::f32::consts::LOG2_E;

use super::activation::clamp;
use crate::backend::Backend;

/// Adding this to a number below 2^22 rounds it to a whole one, which is then in the low bits.
const ROUNDER: f32 = 12_582_912.0;

#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    coefficients[..N - 1].iter().rfold(coefficients[N - 1], |sum, coefficient| sum * x + coefficient)
}

/// `n` and `f`, such that `e^x` is `2^n * (1 + f)`.
#[inline(always)]
fn split(x: f32) -> (i32, f32) {
    /// The natural logarithm of 2, as a part whose multiples are exact and the rest.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let rounded = x * LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * LN_2[0] - (rounded - ROUNDER) * LN_2[1];
    // In this order, few operations wait for one another.
    let square = rest * rest;
    let curve = (0.5 + 0.166_665_76 * rest)
        + square * (0.041_666_467 + 0.008_363_18 * rest + 0.001_393_365_1 * square);
    (rounded.to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed(), rest + square * curve)
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(exponent.wrapping_add(127).cast_unsigned() << 23)
}

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let (exponent, fraction) = split(clamp(x, -110.0, 90.0));
    // In two factors, the result reaches zero and infinity as it should.
    (1.0 + fraction) * power_of_two(exponent >> 1) * power_of_two(exponent.wrapping_sub(exponent >> 1))
}

/// `e^x - 1`, for `x` that is not positive.
#[inline(always)]
pub fn exp_minus_one(x: f32) -> f32 {
    let (exponent, fraction) = split(clamp(x, -20.0, 0.0));
    power_of_two(exponent) * fraction + (power_of_two(exponent) - 1.0)
}

#[inline(always)]
pub fn logistic(x: f32) -> f32 {
    // Beyond these limits the result is 1, or the power is infinite.
    let (exponent, fraction) = split(clamp(-x, -20.0, 88.8));
    1.0 / (1.0 + (1.0 + fraction) * power_of_two(exponent))
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let below_one = exp_minus_one(-2.0 * x.abs());
    (below_one / (2.0 + below_one)).copysign(x)
}

/// The complementary error function.
#[inline(always)]
pub fn erfc(x: f32) -> f32 {
    const CURVE: [f32; 10] = [
        -1.265_448,
        0.998_632_8,
        0.386_640_4,
        0.034_602_802,
        0.001_267_584_9,
        -0.080_280_43,
        -0.696_251_9,
        1.156_733_8,
        -0.680_827_2,
        0.144_930_21,
    ];
    let t = 2.0 / (2.0 + x.abs());
    let tail = t * exp(polynomial(t, CURVE) - x * x);
    if x < 0.0 { 2.0 - tail } else { tail }
}

/// The nearest whole number to `x`, or to ±2^21 if that is closer. Ties go away from zero, and NaN is zero.
#[inline(always)]
pub fn round(x: f32) -> i32 {
    const LIMIT: f32 = (1 << 21) as f32;
    let x = if x.is_nan() { 0.0 } else { clamp(x, -LIMIT, LIMIT) };
    let even = x.abs() + ROUNDER;
    let magnitude =
        (even.to_bits() - ROUNDER.to_bits()).cast_signed() + i32::from(x.abs() - (even - ROUNDER) == 0.5);
    if x < 0.0 { -magnitude } else { magnitude }
}

/// Replaces each of `values` with its `function`, on the widest vectors that `backend` has.
#[inline(never)]
pub fn apply_in_place(backend: Backend, values: &mut [f32], function: impl Fn(f32) -> f32) {
    backend.vectorized(
        #[inline(always)]
        || {
            for value in values {
                *value = function(*value);
            }
        },
    );
}

/// The lesser of the two, or the first if the second is NaN.
#[inline(always)]
pub fn lesser(first: f32, second: f32) -> f32 {
    if second < first { second } else { first }
}

/// The greater of the two, or the first if the second is NaN.
#[inline(always)]
pub fn greater(first: f32, second: f32) -> f32 {
    if second > first { second } else { first }
}

/// Combines `values` in whatever order is fastest, with the `neutral` one any number of times.
#[inline(always)]
pub fn fold(values: &[f32], neutral: f32, combine: impl Fn(f32, f32) -> f32 + Copy) -> f32 {
    let (vectors, rest) = values.as_chunks::<8>();
    let rest = rest.iter().copied().fold(neutral, combine);
    if vectors.is_empty() {
        return rest;
    }
    let lanes = vectors
        .iter()
        .fold([neutral; 8], |lanes, values| core::array::from_fn(|lane| combine(lanes[lane], values[lane])));
    lanes.into_iter().fold(rest, combine)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every thousandth from -120 to 120, small numbers, and the special ones.
    fn arguments() -> impl Iterator<Item = f32> {
        let small = (1..30).flat_map(|power| [1.0, -1.0].map(|sign| sign * libm::exp10f(-power as f32)));
        let special = [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX, f32::MIN];
        (-120_000..120_000).map(|step| step as f32 / 1000.0).chain(small).chain(special)
    }

    fn assert_close(function: fn(f32) -> f32, truth: fn(f64) -> f64, tolerance: f32) {
        for x in arguments() {
            let (found, expected) = (function(x), truth(x.into()) as f32);
            let is_close = (found - expected).abs() <= tolerance * expected.abs() + 1e-38;
            assert!(
                found == expected || is_close || found.is_nan() && expected.is_nan(),
                "{found} for {expected} at {x}"
            );
        }
    }

    #[test]
    fn each_function_is_close_to_the_true_one() {
        assert_close(exp, libm::exp, 3e-7);
        assert_close(|x| exp_minus_one(-x.abs()), |x| libm::expm1(-x.abs()), 3e-7);
        assert_close(logistic, |x| 1.0 / (1.0 + libm::exp(-x)), 4e-7);
        assert_close(tanh, libm::tanh, 5e-7);
        // Far out, the rounding of the argument's square is what counts.
        assert_close(erfc, libm::erfc, 1e-5);
    }

    #[test]
    fn rounding_is_exact() {
        for x in arguments().chain([0.499_999_97, -0.499_999_97, 2_097_151.5]) {
            assert_eq!(round(x), (libm::roundf(x) as i32).clamp(-1 << 21, 1 << 21), "{x}");
        }
    }
}
