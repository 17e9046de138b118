//! The usual case of [`Multiplier::apply`], in the fewest instructions that each core allows.

use crate::fixed_point::Multiplier;
use crate::ops::activation::saturate;

/// Where scaling is slow, it pays to skip it for the half of all sums that are negative and then rectified.
const SKIPS_NEGATIVES: bool = cfg!(any(backend = "thumb", backend = "riscv"));

/// A multiplier below 1/2, and an offset to add to the result.
#[derive(Clone, Copy)]
pub struct Scaler {
    /// Twice the mantissa, so that the high word of a product is what counts.
    doubled: u32,
    right_shift: u32,
    offset: i32,
}

impl Scaler {
    /// The mantissa must be at least 2^30, the shift at least 1, and the offset below 2^30 in magnitude.
    #[inline(always)]
    pub fn new(Multiplier { mantissa, right_shift }: Multiplier, offset: i32) -> Self {
        Self { doubled: mantissa.cast_unsigned() << 1, right_shift: right_shift.cast_unsigned(), offset }
    }

    /// Calls `work` with `is_rectified`, as a constant where [`Scaler::to_int8`] makes use of it.
    #[inline(always)]
    pub fn specialize(is_rectified: bool, mut work: impl FnMut(bool)) {
        if SKIPS_NEGATIVES && is_rectified { work(true) } else { work(false) }
    }

    /// The saturated result. If it `is_rectified`, a negative value may give the offset instead.
    #[inline(always)]
    pub fn to_int8(self, value: i32, is_rectified: bool) -> i8 {
        if SKIPS_NEGATIVES && is_rectified {
            return self.rectify(value);
        }
        saturate(self.apply(value))
    }

    #[inline(always)]
    fn rectify(self, value: i32) -> i8 {
        if value < 0 {
            return self.offset as i8;
        }
        barrier();
        let halves = rounded_high_word(value, self.doubled).wrapping_shr(self.right_shift.wrapping_sub(1));
        if halves > 2 * (127 - self.offset) {
            core::hint::cold_path();
            return i8::MAX;
        }
        ((halves + (2 * self.offset + 1)) >> 1) as i8
    }

    /// As a signed word, `doubled` is 2^32 too low; adding the value to the high word makes up for that.
    /// The shift leaves its rounding bit in the carry.
    #[cfg(any(backend = "arm_dsp", backend = "helium"))]
    #[inline(always)]
    pub fn apply(self, mut value: i32) -> i32 {
        // SAFETY: arithmetic on registers.
        unsafe {
            core::arch::asm!(
                scale!("{value}", "{doubled}", "{shift}", "{offset}"),
                value = inout(reg) value,
                doubled = in(reg) self.doubled,
                shift = in(reg) self.right_shift,
                offset = in(reg) self.offset,
                options(pure, nomem, nostack),
            );
        }
        value
    }

    #[cfg(not(any(backend = "arm_dsp", backend = "helium")))]
    #[inline(always)]
    pub fn apply(self, value: i32) -> i32 {
        let product = rounded_high_word(value, self.doubled);
        // Taking one off a negative number makes its ties round away from zero.
        let halves = product.wrapping_add(product >> 31).wrapping_shr(self.right_shift.wrapping_sub(1));
        (halves.wrapping_add(1) >> 1).wrapping_add(self.offset)
    }
}

/// Keeps the compiler from computing what follows ahead of a branch, and from unrolling a loop around it.
#[inline(always)]
pub fn barrier() {
    // SAFETY: there is no instruction.
    #[cfg(not(backend = "portable"))]
    unsafe {
        core::arch::asm!("", options(nomem, nostack, preserves_flags))
    };
}

#[cfg(not(backend = "thumb"))]
#[inline(always)]
fn rounded_high_word(value: i32, factor: u32) -> i32 {
    let product = i64::from(value) * i64::from(factor);
    ((product >> 32) as i32).wrapping_add((product as u32 >> 31).cast_signed())
}

/// From 16-bit halves: the smallest cores have no long multiply, and its library routine is three times slower.
#[cfg(backend = "thumb")]
#[inline(always)]
fn rounded_high_word(value: i32, factor: u32) -> i32 {
    let (high, low) = (value >> 16, value.cast_unsigned() & 0xffff);
    let (factor_high, factor_low) = (factor >> 16, factor & 0xffff);
    let middle = high * factor_low.cast_signed() + ((low * factor_low) >> 16).cast_signed();
    let carried = low * factor_high + (middle.cast_unsigned() & 0xffff) + 0x8000;
    (high * factor_high.cast_signed()).wrapping_add(middle >> 16).wrapping_add((carried >> 16).cast_signed())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..Default::default() })]

        #[test]
        fn equals_the_reference(
            value in prop_oneof![any::<i32>(), -300..300, Just(i32::MIN), Just(i32::MAX)],
            mantissa in prop_oneof![1 << 30..=i32::MAX, Just(1 << 30), Just(i32::MAX)],
            right_shift in 1..=32,
        ) {
            let multiplier = Multiplier { mantissa, right_shift };
            prop_assert_eq!(Scaler::new(multiplier, -7).apply(value), multiplier.apply(value) - 7);
            prop_assert_eq!(Scaler::new(multiplier, -7).rectify(value), saturate(multiplier.apply(value).max(0) - 7));
        }
    }
}
