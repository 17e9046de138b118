//! Elements that stand for themselves, with no scale.

/// An int64 as files store it. Constants are aligned only to 4, so `i64` would not do.
pub use flatling_schema::I64 as Long;

use super::prelude::*;

/// An element with an order.
pub trait Number: Plain + PartialOrd {
    const ZERO: Self;
    const ONE: Self;
    const LEAST: Self;
    const GREATEST: Self;

    /// Converts as `as` does, saturating.
    fn nearest(real: f32) -> Self;

    /// Combines `values` in whatever order is fastest, with the `neutral` one any number of times.
    #[inline(always)]
    fn fold(values: &[Self], neutral: Self, combine: impl Fn(Self, Self) -> Self + Copy) -> Self {
        values.iter().copied().fold(neutral, combine)
    }
}

/// The lesser of the two, or the first if the second is NaN.
#[inline(always)]
pub fn lesser<T: PartialOrd>(first: T, second: T) -> T {
    if second < first { second } else { first }
}

/// The greater of the two, or the first if the second is NaN.
#[inline(always)]
pub fn greater<T: PartialOrd>(first: T, second: T) -> T {
    if second > first { second } else { first }
}

/// A number that arithmetic is written once for, in 64 bits.
pub trait Integer: Number {
    fn widen(self) -> i64;
    fn wrap(value: i64) -> Self;
}

plan_data! {
    /// False is less than true, so AND is a minimum and OR a maximum.
    #[derive(PartialEq, PartialOrd)]
    pub struct Bool {
        byte: u8,
    }
}

impl Bool {
    #[inline]
    pub const fn new(value: bool) -> Self {
        Self { byte: value as u8 }
    }
}

macro_rules! integers {
    ($($integer:ty: $least:expr, $greatest:expr, |$this:ident| $widen:expr, |$value:ident| $wrap:expr;)*) => {$(
        impl Number for $integer {
            const ZERO: Self = integers!(@wrap 0, $value, $wrap);
            const ONE: Self = integers!(@wrap 1, $value, $wrap);
            const LEAST: Self = integers!(@wrap $least as i64, $value, $wrap);
            const GREATEST: Self = integers!(@wrap $greatest as i64, $value, $wrap);

            fn nearest(real: f32) -> Self {
                Self::wrap((real as i64).clamp($least as i64, $greatest as i64))
            }
        }

        impl Integer for $integer {
            #[inline]
            fn widen(self) -> i64 {
                let $this = self;
                $widen
            }

            #[inline]
            fn wrap($value: i64) -> Self {
                $wrap
            }
        }
    )*};
    (@wrap $number:expr, $value:ident, $wrap:expr) => {{
        let $value: i64 = $number;
        $wrap
    }};
}

integers! {
    Bool: 0, 1, |this| this.byte.into(), |value| Self::new(value != 0);
    u8: u8::MIN, u8::MAX, |this| this.into(), |value| value as u8;
    i8: i8::MIN, i8::MAX, |this| this.into(), |value| value as i8;
    i16: i16::MIN, i16::MAX, |this| this.into(), |value| value as i16;
    i32: i32::MIN, i32::MAX, |this| this.into(), |value| value as i32;
    Long: i64::MIN, i64::MAX, |this| this.get(), |value| Self::new(value);
}

impl Number for f32 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
    const LEAST: Self = Self::NEG_INFINITY;
    const GREATEST: Self = Self::INFINITY;

    fn nearest(real: f32) -> Self {
        real
    }

    // The compiler may not reorder floats, so the lanes are spelled out.
    #[inline(always)]
    fn fold(values: &[f32], neutral: f32, combine: impl Fn(f32, f32) -> f32 + Copy) -> f32 {
        let (vectors, rest) = values.as_chunks::<8>();
        let rest = rest.iter().copied().fold(neutral, combine);
        if vectors.is_empty() {
            return rest;
        }
        let mut lanes = [neutral; 8];
        for values in vectors {
            lanes = core::array::from_fn(|lane| combine(lanes[lane], values[lane]));
        }
        let [a, b, c, d] = core::array::from_fn(|lane| combine(lanes[lane], lanes[lane + 4]));
        combine(rest, combine(combine(a, c), combine(b, d)))
    }
}

/// The value of a half-precision float.
pub fn widen_half(bits: u16) -> f32 {
    /// The difference between the two formats' exponent biases, as a factor.
    const REBIAS: f32 = f32::from_bits((127 + 112) << 23);
    let (sign, rest) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff) << 13);
    let is_finite = bits & 0x7c00 != 0x7c00;
    if is_finite { f32::from_bits(sign | rest) * REBIAS } else { f32::from_bits(sign | rest | 0x7f80_0000) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widens_every_class_of_half() {
        let halves = [0x3c00, 0xc500, 0x7bff, 0x0001, 0xfc00];
        assert_eq!(halves.map(widen_half), [1.0, -5.0, 65504.0, 1.0 / 16_777_216.0, f32::NEG_INFINITY]);
        assert!(widen_half(0x7e00).is_nan());
    }
}
