//! A complex FFT for lengths made of 2, 3 and 5.
//!
//! In fixed point it equals KISS FFT, which TFLM uses, to the bit. That settles the order of the radices, where
//! products are rounded, and that each stage first divides by its radix, so the result is scaled by `1 / n`.

use core::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};

use crate::tensor::Element;

/// The arithmetic of a transform. Integers are fractions of their greatest value, and their sums wrap.
pub trait Sample: Element {
    /// The nearest sample to `real`, from -1 to 1.
    fn from_real(real: f64) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// `a * b + c * d`, rounded once.
    fn dot(a: Self, b: Self, c: Self, d: Self) -> Self;
    /// Half the sum, rounded down.
    fn half_sum(self, other: Self) -> Self;
    /// Half the difference, rounded down.
    fn half_difference(self, other: Self) -> Self;
    /// Makes room for a sum of `terms`. Floats need none.
    fn shrunk(self, terms: usize) -> Self;

    #[inline(always)]
    fn negated(self) -> Self {
        Self::default().minus(self)
    }
}

macro_rules! fixed_point_samples {
    ($($narrow:ty: $wide:ty),*) => {$(
        impl Sample for $narrow {
            fn from_real(real: f64) -> Self {
                libm::floor(0.5 + f64::from(Self::MAX) * real) as Self
            }
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                Self::dot(self, other, 0, 0)
            }
            #[inline(always)]
            fn dot(a: Self, b: Self, c: Self, d: Self) -> Self {
                let sum = (a as $wide * b as $wide).wrapping_add(c as $wide * d as $wide);
                (sum.wrapping_add(1 << (Self::BITS - 2)) >> (Self::BITS - 1)) as Self
            }
            #[inline(always)]
            fn half_sum(self, other: Self) -> Self {
                (i32::from(self).wrapping_add(other.into()) >> 1) as Self
            }
            #[inline(always)]
            fn half_difference(self, other: Self) -> Self {
                (i32::from(self).wrapping_sub(other.into()) >> 1) as Self
            }
            #[inline(always)]
            fn shrunk(self, terms: usize) -> Self {
                self.times(Self::MAX / terms as Self)
            }
        }
    )*};
}
fixed_point_samples!(i16: i32, i32: i64);

impl Sample for f32 {
    fn from_real(real: f64) -> Self {
        real as Self
    }
    fn plus(self, other: Self) -> Self {
        self + other
    }
    fn minus(self, other: Self) -> Self {
        self - other
    }
    fn times(self, other: Self) -> Self {
        self * other
    }
    fn dot(a: Self, b: Self, c: Self, d: Self) -> Self {
        a * b + c * d
    }
    fn half_sum(self, other: Self) -> Self {
        (self + other) * 0.5
    }
    fn half_difference(self, other: Self) -> Self {
        (self - other) * 0.5
    }
    fn shrunk(self, _: usize) -> Self {
        self
    }
}

/// The real part, then the imaginary one.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Complex<T>(pub [T; 2]);

impl<T: Sample> Complex<T> {
    /// The point on the unit circle at `angle`.
    pub fn unit(angle: f64) -> Self {
        Self([T::from_real(libm::cos(angle)), T::from_real(libm::sin(angle))])
    }

    #[inline(always)]
    fn map(self, function: impl Fn(T) -> T) -> Self {
        Self([function(self.0[0]), function(self.0[1])])
    }

    #[inline(always)]
    pub fn zip(self, other: Self, function: impl Fn(T, T) -> T) -> Self {
        Self([function(self.0[0], other.0[0]), function(self.0[1], other.0[1])])
    }

    /// See [`Sample::shrunk`].
    #[inline(always)]
    pub fn shrunk(self, terms: usize) -> Self {
        self.map(|part| part.shrunk(terms))
    }

    #[inline(always)]
    pub fn conjugate(self) -> Self {
        Self([self.0[0], self.0[1].negated()])
    }

    #[inline(always)]
    fn times_i(self) -> Self {
        Self([self.0[1].negated(), self.0[0]])
    }

    #[inline(always)]
    fn scaled(self, factor: T) -> Self {
        self.map(|part| part.times(factor))
    }
}

impl<T: Sample> Add for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(other, T::plus)
    }
}

impl<T: Sample> Sub for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip(other, T::minus)
    }
}

/// The right side is on the unit circle, so its parts can be negated.
impl<T: Sample> Mul for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, Self([cos, sin]): Self) -> Self {
        let [re, im] = self.0;
        Self([T::dot(re, cos, im, sin.negated()), T::dot(re, sin, im, cos)])
    }
}

/// Which way a transform goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Inverse,
}

impl Direction {
    /// The sign of the exponent.
    pub fn sign(self) -> f64 {
        if self == Self::Forward { -1.0 } else { 1.0 }
    }
}

/// The radix of each stage, from the last to run to the first.
type Radices = heapless::Vec<u8, 16>;

/// `None` if `len` has other factors than 2, 3 and 5, or too many.
pub fn radices(mut len: usize) -> Option<Radices> {
    let mut radices = Radices::new();
    while len != 1 {
        let radix = [4, 2, 3, 5].into_iter().find(|&radix| len.is_multiple_of(usize::from(radix)))?;
        radices.push(radix).ok()?;
        len /= usize::from(radix);
    }
    Some(radices)
}

/// Fills `roots` with the roots of unity that a transform of its length needs.
pub fn fill_roots<T: Sample>(roots: &mut [Complex<T>], direction: Direction) {
    let (len, turn) = (roots.len() as f64, direction.sign() * core::f64::consts::TAU);
    roots.iter_mut().zip(0..).for_each(|(root, index)| *root = Complex::unit(turn * f64::from(index) / len));
}

/// Writes the transform of the values that `input` gives to `output`, which is as long as `roots`.
#[inline]
pub fn transform<T: Sample>(
    input: impl Fn(usize) -> Complex<T>,
    output: &mut [Complex<T>],
    roots: &[Complex<T>],
    direction: Direction,
) {
    let radices = radices(output.len()).unwrap_or_default();
    // Position and index have the same digits in opposite order, so the index counts from its top digit.
    let (mut index, mut places) = (0, [0; 17]);
    places[0] = 1;
    radices
        .iter()
        .enumerate()
        .for_each(|(digit, &radix)| places[digit + 1] = places[digit] * usize::from(radix));
    for value in &mut *output {
        *value = input(index);
        for digit in (0..radices.len()).rev() {
            index += places[digit];
            if index < places[digit + 1] {
                break;
            }
            index -= places[digit + 1];
        }
    }
    combine(output, &radices, roots, direction);
}

fn combine<T: Sample>(values: &mut [Complex<T>], radices: &[u8], roots: &[Complex<T>], direction: Direction) {
    let mut len = 1;
    for &radix in radices.iter().rev() {
        // The first and second of the radix's own roots.
        let root = |power: usize| roots[power * roots.len() / usize::from(radix)].0;
        match radix {
            2 => stage(values, len, roots, |[a, b]| [a + b, a - b]),
            4 => stage(values, len, roots, |[a, b, c, d]| {
                let turned = if direction == Direction::Forward { d - b } else { b - d }.times_i();
                [(a + c) + (b + d), (a - c) + turned, (a + c) - (b + d), (a - c) - turned]
            }),
            3 => {
                let [_, sin] = root(1);
                stage(values, len, roots, |[a, b, c]| {
                    let (middle, turned) = (
                        a - b.zip(c, |b, c| b.plus(c).half_sum(T::default())),
                        (b - c).scaled(sin).times_i(),
                    );
                    [a + (b + c), middle + turned, middle - turned]
                })
            }
            _ => {
                let ([cos_1, sin_1], [cos_2, sin_2]) = (root(1), root(2));
                stage(values, len, roots, |[a, b, c, d, e]| {
                    let near = a + (b + e).scaled(cos_1) + (c + d).scaled(cos_2);
                    let far = a + (b + e).scaled(cos_2) + (c + d).scaled(cos_1);
                    let near_turn = ((b - e).scaled(sin_1) + (c - d).scaled(sin_2)).times_i();
                    let far_turn = ((b - e).scaled(sin_2) - (c - d).scaled(sin_1)).times_i();
                    [
                        a + ((b + e) + (c + d)),
                        near + near_turn,
                        far + far_turn,
                        far - far_turn,
                        near - near_turn,
                    ]
                })
            }
        }
        len *= usize::from(radix);
    }
}

/// Joins each `RADIX` transforms of length `len` into one.
#[inline(always)]
fn stage<T: Sample, const RADIX: usize>(
    values: &mut [Complex<T>],
    len: usize,
    roots: &[Complex<T>],
    butterfly: impl Fn([Complex<T>; RADIX]) -> [Complex<T>; RADIX],
) {
    let stride = values.len() / (RADIX * len);
    for block in values.chunks_exact_mut(RADIX * len) {
        for bin in 0..len {
            let mut terms = [block[bin].shrunk(RADIX); RADIX];
            for part in 1..RADIX {
                terms[part] = block[part * len + bin].shrunk(RADIX) * roots[part * bin * stride];
            }
            for (part, result) in butterfly(terms).into_iter().enumerate() {
                block[part * len + bin] = result;
            }
        }
    }
}
