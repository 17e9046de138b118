//! Functions of float32 values that, unlike `libm`'s, have no branches, so that loops over them vectorize.
//!
//! They are good to a few units in the last place. Their polynomials and quotients are minimax fits.

use core::f32::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LOG2_E};

use super::activation::clamp;
use crate::backend::Backend;

/// Adding this to a number below 2^22 rounds it to a whole one, which is then in the low bits.
const ROUNDER: f32 = 12_582_912.0;
/// The natural logarithm of 2, as a part whose multiples are exact and the rest.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

/// See [`Math::wave`].
pub const WAVE_REACH: f32 = 8192.0;

/// The functions, for the instructions at hand. It is a constant wherever they are inlined.
#[derive(Clone, Copy)]
pub struct Math {
    /// Whether these are a host's vectors, where multiplying and adding, rounding and roots each take one instruction.
    pub is_native: bool,
}

/// Declares functions that are the standard library's where those are instructions, and else `libm`'s.
macro_rules! instructions {
    ($($name:ident: $fallback:ident;)*) => {$(
        #[inline(always)]
        pub fn $name(self, x: f32) -> f32 {
            #[cfg(hosted)]
            if self.is_native {
                return x.$name();
            }
            libm::$fallback(x)
        }
    )*};
}

impl Math {
    /// With what every core of the target has.
    pub const BASELINE: Self = Self { is_native: cfg!(all(hosted, target_arch = "aarch64")) };
    #[cfg(all(hosted, target_arch = "x86_64"))]
    pub const AVX2: Self = Self { is_native: true };

    instructions! {
        floor: floorf;
        ceil: ceilf;
        round_ties_even: roundevenf;
        sqrt: sqrtf;
    }

    /// `a * b + c`.
    #[inline(always)]
    fn mad(self, a: f32, b: f32, c: f32) -> f32 {
        #[cfg(hosted)]
        if self.is_native {
            return a.mul_add(b, c);
        }
        a * b + c
    }

    #[inline(always)]
    fn polynomial<const N: usize>(self, x: f32, coefficients: [f32; N]) -> f32 {
        let mut sum = coefficients[N - 1];
        for index in (0..N - 1).rev() {
            sum = self.mad(sum, x, coefficients[index]);
        }
        sum
    }

    /// `x` times a quotient of polynomials in its square, for `x` up to `limit` in size.
    #[inline(always)]
    fn odd<const N: usize>(self, x: f32, limit: f32, [above, below]: [[f32; N]; 2]) -> f32 {
        let x = clamp(x, -limit, limit);
        x * self.polynomial(x * x, above) / self.polynomial(x * x, below)
    }

    /// `n` and `f`, such that `e^x` is `2^n * (1 + f)`.
    #[inline(always)]
    fn split(self, x: f32) -> (i32, f32) {
        let rounded = self.mad(x, LOG2_E, ROUNDER);
        let rest = self.mad(ROUNDER - rounded, LN_2[1], self.mad(ROUNDER - rounded, LN_2[0], x));
        // In this order, few operations wait for one another.
        let square = rest * rest;
        let upper = self.mad(0.001_393_365_1, square, self.mad(0.008_363_18, rest, 0.041_666_467));
        let curve = self.mad(square, upper, self.mad(0.166_665_76, rest, 0.5));
        (rounded.to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed(), self.mad(square, curve, rest))
    }

    #[inline(always)]
    pub fn exp(self, x: f32) -> f32 {
        let (exponent, fraction) = self.split(clamp(x, -110.0, 90.0));
        // In two factors, the result reaches zero and infinity as it should.
        let first = power_of_two(exponent >> 1);
        self.mad(fraction, first, first) * power_of_two(exponent.wrapping_sub(exponent >> 1))
    }

    /// `e^x - 1`, for `x` that is not positive.
    #[inline(always)]
    pub fn exp_minus_one(self, x: f32) -> f32 {
        let (exponent, fraction) = self.split(clamp(x, -20.0, 0.0));
        self.mad(power_of_two(exponent), fraction, power_of_two(exponent) - 1.0)
    }

    #[inline(always)]
    pub fn logistic(self, x: f32) -> f32 {
        // Beyond these limits the result is 1, or the power is infinite.
        let (exponent, fraction) = self.split(clamp(-x, -20.0, 88.8));
        1.0 / self.mad(1.0 + fraction, power_of_two(exponent), 1.0)
    }

    #[inline(always)]
    pub fn tanh(self, x: f32) -> f32 {
        let above = [1.0, 0.133_744_73, 0.003_487_808_9, 2.048_115_3e-5, 1.317_748_1e-8];
        let below = [1.0, 0.467_077_88, 0.025_847_38, 0.000_327_291_67, 7.704_028e-7];
        // Just past where the true value rounds to 1, the quotient exceeds that.
        clamp(self.odd(x, 9.6, [above, below]), -1.0, 1.0)
    }

    /// The chance that a standard normal value is below `x`, to within 3e-7.
    #[inline(always)]
    pub fn normal_below(self, x: f32) -> f32 {
        let above =
            [0.398_942_23, 0.033_852_79, 0.004_677_269_6, 0.000_168_827_17, 6.352_132e-6, 2.274_931_9e-8];
        let below = [1.0, 0.251_522_27, 0.028_645_955, 0.001_884_453_3, 7.364_801e-5, 1.197_503_6e-6];
        clamp(0.5 + self.odd(x, 6.0, [above, below]), 0.0, 1.0)
    }

    /// The sine or else the cosine, to within 3e-7 if `x` is at most [`WAVE_REACH`] in size.
    #[inline(always)]
    pub fn wave(self, x: f32, is_sine: bool) -> f32 {
        /// In two parts whose multiples are exact, and the rest.
        const PI: [f32; 3] = [201.0 / 64.0, 2029.0 / 2_097_152.0, 1.509_958e-7];
        const CURVE: [f32; 5] =
            [-0.166_666_67, 0.008_333_331, -0.000_198_408_48, 2.752_415e-6, -2.386_449_8e-8];
        let shift = if is_sine { 0.0 } else { 0.5 };
        let rounded = self.mad(x, FRAC_1_PI, shift) + ROUNDER;
        let turns = shift - (rounded - ROUNDER);
        let rest = self.mad(turns, PI[2], self.mad(turns, PI[1], self.mad(turns, PI[0], x)));
        let sine = self.mad(rest * rest * rest, self.polynomial(rest * rest, CURVE), rest);
        f32::from_bits(clamp(sine, -1.0, 1.0).to_bits() ^ rounded.to_bits() << 31)
    }

    #[inline(always)]
    pub fn log(self, x: f32) -> f32 {
        const CURVE: [f32; 8] = [
            -0.499_999_9,
            0.333_339_5,
            -0.250_017_55,
            0.199_620_71,
            -0.165_705_07,
            0.149_179_82,
            -0.143_075_32,
            0.087_348_334,
        ];
        let (normal, scaling) = if x < f32::MIN_POSITIVE { (x * power_of_two(23), 23) } else { (x, 0) };
        // What is left of `x` after this power of two is between the roots of 1/2 and of 2.
        let exponent = normal.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()).cast_signed() >> 23;
        let rest = f32::from_bits(normal.to_bits().wrapping_sub(exponent.cast_unsigned() << 23)) - 1.0;
        let (whole, part) =
            ((exponent - scaling) as f32, self.mad(rest * rest, self.polynomial(rest, CURVE), rest));
        let special = if x < 0.0 {
            f32::NAN
        } else if x == 0.0 {
            f32::NEG_INFINITY
        } else {
            x
        };
        if x > 0.0 && x < f32::INFINITY {
            self.mad(whole, LN_2[0], self.mad(whole, LN_2[1], part))
        } else {
            special
        }
    }
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(exponent.wrapping_add(127).cast_unsigned() << 23)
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
pub fn apply_in_place(backend: Backend, values: &mut [f32], function: impl Fn(Math, f32) -> f32) {
    backend.vectorized(
        #[inline(always)]
        |math| {
            for value in values {
                *value = function(math, *value);
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every thousandth from -120 to 120, powers of ten, and the special ones.
    fn arguments() -> impl Iterator<Item = f32> {
        let powers = (-45..38).flat_map(|power| [1.0, -1.0].map(|sign| sign * libm::exp10f(power as f32)));
        let special = [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX, f32::MIN];
        (-120_000..120_000).map(|step| step as f32 / 1000.0).chain(powers).chain(special)
    }

    /// The error may be a share of the true value, plus an amount.
    fn assert_close(function: fn(Math, f32) -> f32, truth: fn(f64) -> f64, [share, amount]: [f32; 2]) {
        for (x, is_native) in arguments().flat_map(|x| [(x, false), (x, true)]) {
            let (found, expected) = (function(Math { is_native }, x), truth(x.into()) as f32);
            let is_close = (found - expected).abs() <= share * expected.abs() + amount;
            assert!(
                found == expected || is_close || found.is_nan() && expected.is_nan(),
                "{found} for {expected} at {x}"
            );
        }
    }

    #[test]
    fn each_function_is_close_to_the_true_one() {
        assert_close(Math::exp, libm::exp, [3e-7, 1e-38]);
        assert_close(|math, x| math.exp_minus_one(-x.abs()), |x| libm::expm1(-x.abs()), [3e-7, 1e-38]);
        assert_close(Math::logistic, |x| 1.0 / (1.0 + libm::exp(-x)), [4e-7, 1e-38]);
        assert_close(Math::tanh, libm::tanh, [5e-7, 1e-38]);
        assert_close(Math::log, libm::log, [3e-7, 0.0]);
        assert_close(Math::normal_below, |x| libm::erfc(-x / libm::sqrt(2.0)) / 2.0, [0.0, 3e-7]);
    }

    #[test]
    fn waves_are_close_within_their_reach() {
        const STRETCH: f32 = WAVE_REACH / 120.0;
        fn near(x: f32) -> f32 {
            clamp(x, -120.0, 120.0) * STRETCH
        }
        assert_close(|math, x| math.wave(near(x), true), |x| libm::sin(near(x as f32).into()), [0.0, 3e-7]);
        assert_close(|math, x| math.wave(near(x), false), |x| libm::cos(near(x as f32).into()), [0.0, 3e-7]);
    }

    #[test]
    fn bounded_functions_reach_their_bounds() {
        for math in [false, true].map(|is_native| Math { is_native }) {
            assert_eq!([math.tanh(-1e9), math.tanh(1e9)], [-1.0, 1.0]);
            assert_eq!([math.normal_below(-1e9), math.normal_below(1e9)], [0.0, 1.0]);
        }
    }

    #[test]
    fn rounding_is_exact() {
        for x in arguments().chain([0.499_999_97, -0.499_999_97, 2_097_151.5]) {
            assert_eq!(round(x), (libm::roundf(x) as i32).clamp(-1 << 21, 1 << 21), "{x}");
        }
    }
}
