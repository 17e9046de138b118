//! The integer arithmetic of TensorFlow Lite Micro's reference kernels, to the bit.
//!
//! `Qm` names a signed 32-bit number with `m` integer bits and `31 - m` fractional bits.

use bytemuck::{Pod, Zeroable};

use crate::error::{Result, refuse, require};

/// The product of two numbers, one of them Q0. Ties round up.
#[inline]
pub fn multiply(a: i32, b: i32) -> i32 {
    let product = (i64::from(a) * i64::from(b) + (1 << 30)) >> 31;
    // Only -1 times -1 is out of range.
    product.min(i32::MAX.into()) as i32
}

/// Divides by `2^bits`, for `bits` up to 32. Ties round away from zero.
#[inline]
pub fn shift_right(value: i32, bits: u32) -> i32 {
    match bits.checked_sub(1) {
        None => value,
        Some(rest) => {
            let halves = value.unsigned_abs() >> rest;
            let magnitude = ((halves + 1) >> 1).cast_signed();
            if value < 0 { -magnitude } else { magnitude }
        }
    }
}

/// Multiplies by `2^bits`, saturating.
pub fn shift_left(value: i32, bits: u32) -> i32 {
    value.saturating_mul(1 << bits)
}

/// A non-negative real number as `mantissa / 2^31 / 2^right_shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Multiplier {
    /// At least 2^30, if made by [`Multiplier::new`].
    pub mantissa: i32,
    /// From -31 to 32.
    pub right_shift: i32,
}

impl Multiplier {
    /// Takes every value to zero, yet keeps the mantissa's top bit set, which tuned kernels rely on.
    const ZERO: Self = Self { mantissa: 1 << 30, right_shift: 32 };

    /// The nearest multiplier to `real`. Below 2^-32 that is zero.
    pub fn new(real: f64) -> Result<Self> {
        require(real.is_finite() && real >= 0.0, "a ratio of scales is negative or not finite")?;
        let (fraction, exponent) = libm::frexp(real);
        let (mantissa, exponent) = match libm::round(fraction * f64::from(1u32 << 31)) as u32 {
            0x8000_0000 => (1 << 30, exponent + 1),
            mantissa => (mantissa.cast_signed(), exponent),
        };
        refuse(exponent > 31, "a ratio of scales of 2^31 or more")?;
        Ok(if mantissa == 0 || exponent < -31 {
            Self::ZERO
        } else {
            Self { mantissa, right_shift: -exponent }
        })
    }

    /// The multiplier that changes a value's scale from `from` to `to`.
    pub fn ratio(from: f32, to: f32) -> Result<Self> {
        Self::new(f64::from(from) / f64::from(to))
    }

    /// This multiplier times `2^bits`, within the range of shifts.
    pub fn shifted(self, bits: i32) -> Self {
        Self { right_shift: (self.right_shift - bits).clamp(-31, 32), ..self }
    }

    /// The mantissa rounded to 16 bits.
    #[inline]
    pub fn short_mantissa(self) -> i32 {
        (((self.mantissa >> 15) + 1) >> 1).min(i16::MAX.into())
    }

    /// Scales `value`, rounding twice: after the multiplication and after the shift.
    #[inline]
    pub fn apply(self, value: i32) -> i32 {
        // A doubled mantissa makes the result a product's high word. Read as signed, it can be 2^32 too low.
        let doubled = self.mantissa << 1;
        let scale = |value: i32| {
            let high = (i64::from(value) * i64::from(doubled) + (1 << 31)) >> 32;
            (high as i32).wrapping_add(value & doubled >> 31)
        };
        if self.right_shift > 0 {
            let scaled = scale(value);
            (((scaled + (scaled >> 31)) >> (self.right_shift - 1)) + 1) >> 1
        } else {
            scale(value.wrapping_shl(self.right_shift.unsigned_abs()))
        }
    }

    /// The largest input that stays within `integer_bits` after this multiplier, which must be above 1/2.
    pub fn input_radius(self, integer_bits: u32) -> i32 {
        let largest = ((1i64 << integer_bits) - 1) << (31 - integer_bits);
        let shift = self.right_shift;
        let radius = if shift > 0 { largest << shift.min(31) } else { largest >> -shift };
        radius.min(i32::MAX.into()) as i32
    }
}

/// `e^x` as Q0, for `x <= 0` with `integer_bits`, from 1 to 5.
pub fn exp_of_negative(x: i32, integer_bits: u32) -> i32 {
    /// `e^(-2^n)` for n from -2 to 4.
    const POWERS: [i32; 7] = [1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242];
    if x == 0 {
        return i32::MAX;
    }
    let quarter_bit = 29 - integer_bits;
    let last_quarter = (x & ((1 << quarter_bit) - 1)) - (1 << quarter_bit);
    let quarters = last_quarter.wrapping_sub(x) >> quarter_bit;
    let mut result = exp_of_last_quarter(shift_left(last_quarter, integer_bits));
    for (bit, &power) in POWERS.iter().enumerate().take(integer_bits as usize + 2) {
        if quarters & (1 << bit) != 0 {
            result = multiply(result, power);
        }
    }
    result
}

/// `e^x` for Q0 `x` in [-1/4, 0), by a Taylor series around -1/8.
fn exp_of_last_quarter(x: i32) -> i32 {
    const EXP_OF_CENTRE: i32 = 1895147668;
    const THIRD: i32 = 715827883;
    let x = x + (1 << 28);
    let square = multiply(x, x);
    let cubic = shift_right(multiply(square, square), 2) + multiply(square, x);
    let higher_terms = shift_right(multiply(cubic, THIRD) + square, 1);
    EXP_OF_CENTRE.wrapping_add(multiply(EXP_OF_CENTRE, x + higher_terms))
}

/// `2 / (1 + x)` as Q2, for Q0 `x` in [0, 1), by three Newton steps.
fn two_over_one_plus(x: i32) -> i32 {
    const FORTY_EIGHT_SEVENTEENTHS: i32 = 1515870810;
    const MINUS_THIRTY_TWO_SEVENTEENTHS: i32 = -1010580540;
    let half_denominator = ((i64::from(x) + (1 << 31)) / 2) as i32;
    let mut guess = FORTY_EIGHT_SEVENTEENTHS + multiply(half_denominator, MINUS_THIRTY_TWO_SEVENTEENTHS);
    for _ in 0..3 {
        let error = (1 << 29) - multiply(half_denominator, guess);
        guess += shift_left(multiply(guess, error), 2);
    }
    guess
}

/// `1 / (1 + x)` for Q0 `x` in [0, 1).
pub fn one_over_one_plus(x: i32) -> i32 {
    shift_left(two_over_one_plus(x), 1)
}

/// The reciprocal of a positive `x` with `integer_bits`, as a Q0 number and a right shift still to apply.
pub fn reciprocal(x: i32, integer_bits: i32) -> (i32, i32) {
    let headroom = x.leading_zeros();
    (one_over_one_plus(x.wrapping_shl(headroom) & i32::MAX), integer_bits - headroom.cast_signed())
}

/// The logistic function of a Q4 number, as Q0.
pub fn logistic(x: i32) -> i32 {
    let of_magnitude = one_over_one_plus(exp_of_negative(x.wrapping_abs().wrapping_neg(), 4));
    match x {
        0 => 1 << 30,
        1.. => of_magnitude,
        _ => i32::MAX - of_magnitude,
    }
}

/// The hyperbolic tangent of a Q4 number, as Q0.
pub fn tanh(x: i32) -> i32 {
    // Read as Q5, the same bits are twice the number.
    let exp = exp_of_negative(x.wrapping_abs().wrapping_neg(), 5);
    shift_left(two_over_one_plus(exp) - (1 << 29), 2) * x.signum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: f64 = (1u64 << 31) as f64;

    #[test]
    fn rounds_twice() {
        // 5 / 4 is 1.25, but halving gives 3 and halving again gives 2.
        assert_eq!(Multiplier::new(0.25).unwrap().apply(5), 2);
        // The first tie rounds up, and the second away from zero.
        assert_eq!(Multiplier::new(0.25).unwrap().apply(-5), -1);
        assert_eq!(Multiplier::new(0.25).unwrap().apply(-6), -2);
        assert_eq!(Multiplier::new(3.0).unwrap().apply(-7), -21);
    }

    #[test]
    fn a_vanishing_multiplier_gives_zero_even_for_a_saturated_bias() {
        for real in [0.0, 1e-12] {
            for value in [i32::MIN, -1, 1, i32::MAX] {
                assert_eq!(Multiplier::new(real).unwrap().apply(value), 0);
            }
        }
    }

    #[test]
    fn shifts_the_extremes() {
        assert_eq!(shift_right(i32::MIN, 1), -(1 << 30));
        assert_eq!(shift_right(i32::MAX, 1), 1 << 30);
        assert_eq!(shift_right(i32::MAX, 31), 1);
    }

    #[test]
    fn functions_track_their_real_counterparts() {
        for x in (i32::MIN + 1..i32::MAX).step_by(9_999_991) {
            let real = f64::from(x) / ONE * 16.0;
            assert!((f64::from(logistic(x)) / ONE - 1.0 / (1.0 + libm::exp(-real))).abs() < 1e-6);
            assert!((f64::from(tanh(x)) / ONE - libm::tanh(real)).abs() < 1e-6);
        }
    }
}
