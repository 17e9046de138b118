//! The reference's inverse square root and logarithm, to the bit. `Qm` is as in [`fixed_point`].

use super::prelude::*;
use crate::fixed_point::{multiply, one_over_one_plus, shift_left, shift_right};

/// The square root of 1/2, as Q0.
const ROOT_OF_HALF: i32 = 1518500250;

/// `1 / sqrt(x)`, by five Newton steps. Anything below 1 counts as 1.
pub fn inverse_root(x: i32) -> Multiplier {
    if x <= 1 {
        return Multiplier { mantissa: i32::MAX, right_shift: 0 };
    }
    // An even shift brings x into [2^27, 2^29).
    let pairs = (x.leading_zeros().cast_signed() - 1) / 2 - 1;
    let x = if pairs < 0 { x >> 2 } else { x << (2 * pairs) };
    let (half, mut guess) = (shift_right(x >> 1, 1), 1 << 28);
    for _ in 0..5 {
        let cube = shift_left(multiply(multiply(guess, guess), guess), 6);
        guess = shift_left(multiply(3 << 27, guess) - multiply(half, cube), 3);
    }
    let (mantissa, shift) = (multiply(guess, ROOT_OF_HALF), 11 - pairs);
    Multiplier { mantissa: mantissa << (-shift).max(0), right_shift: shift.max(0) }
}

/// The natural logarithm, as Q5, of a Q12 number that is at least 1.
pub fn logarithm(x: i32) -> i32 {
    const LN_2: i32 = 1488522236;
    /// 2^(-1/4), which a rational approximation is centred on, and that approximation's coefficients.
    const CENTRE: i32 = 1805811301;
    const NUMERATOR_CUBIC: i32 = 117049297;
    const DENOMINATOR: [i32; 3] = [1057819769, 638450708, 127690142];

    // x is split into a power of two, as Q6, and a rest near the centre. Of two ways, the one that fits wins.
    let (zeros, headroom) = (x.leading_zeros(), multiply(x, ROOT_OF_HALF).leading_zeros() - 1);
    let rest = shift_left(multiply(x << (zeros - 1), ROOT_OF_HALF), 1).min(shift_left(x, headroom));
    let quarters = (4 * (12 - zeros.cast_signed()) + 1).max(4 * (12 - headroom.cast_signed()) - 1);

    let mean = ((i64::from(rest) + i64::from(CENTRE) + 1) / 2) as i32;
    let distance = 2 * (rest - CENTRE);
    let square = multiply(distance, distance);
    let numerator = multiply(distance, rest) + multiply(multiply(distance, square), NUMERATOR_CUBIC);
    let [constant, linear, quadratic] = DENOMINATOR;
    let denominator =
        multiply(mean, constant + distance + multiply(quadratic, square)) + multiply(linear, distance);
    let of_rest = multiply(shift_right(numerator, 6), one_over_one_plus(denominator));
    shift_left(multiply(quarters << 23, LN_2) + of_rest, 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_track_their_real_counterparts() {
        let powers = (1..31).flat_map(|bit| [1 << bit, (1 << bit) + 1, i32::MAX >> (30 - bit)]);
        for x in powers.chain((2..i32::MAX).step_by(999_983)) {
            let Multiplier { mantissa, right_shift } = inverse_root(x);
            let root = libm::ldexp(mantissa.into(), -31 - right_shift) * libm::sqrt(x.into());
            assert!((root - 1.0).abs() < 1e-4, "{x}");
            if x >= 1 << 19 {
                let real = libm::log(libm::ldexp(x.into(), -19));
                assert!((libm::ldexp(logarithm(x).into(), -26) - real).abs() < 1e-5, "{x}");
            }
        }
    }
}
