//! Winograd's F(4, 3) down an image, which halves the products of a filter that is three rows high.
//!
//! Six rows of the input are mixed into six planes, and so are the filter's three. Each plane is convolved
//! along its row, and the six sums are mixed into four rows of the output. With whole factors, all is exact.

use core::ops::{Add, Mul};

use super::{Lanes, Number};
use crate::tensor::Element;

/// The rows of the output that come from one set of planes.
pub const ROWS: usize = 4;
pub const PLANES: usize = 6;

/// For each plane, the four rows of the input that go into it, and the factors of the first three.
pub const INPUT_MIX: [([usize; 4], [i8; 3]); PLANES] = [
    ([0, 1, 2, 4], [4, 0, -5]),
    ([1, 2, 3, 4], [-4, -4, 1]),
    ([1, 2, 3, 4], [4, -4, -1]),
    ([1, 2, 3, 4], [-2, -1, 2]),
    ([1, 2, 3, 4], [2, -1, -2]),
    ([1, 2, 3, 5], [4, 0, -5]),
];

/// For each plane, the factor of each row of the filter. To be whole, they are [`EXCESS`] times too large.
pub const WEIGHT_MIX: [[i8; 3]; PLANES] =
    [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]];
pub const EXCESS: i32 = 24;

/// With fewer weights than this in a filter, 8 times any int8 sum fits in 32 bits, so the excess can be taken off.
pub const MOST_DEPTH: usize = 1 << 14;

/// A value of a plane.
#[inline(always)]
pub fn mix_values<T, S: From<T> + Add<Output = S> + Mul<Output = S>>(
    [a, b, c, d]: [T; 4],
    [p, q, r]: [S; 3],
) -> S {
    p * a.into() + q * b.into() + (r * c.into() + d.into())
}

/// The sums of the output's rows.
#[inline(always)]
pub fn mix_sums<T: Number, L: Lanes<T>>(lanes: L, planes: [L::Vector; PLANES]) -> [L::Vector; ROWS] {
    let [first, plus_one, minus_one, plus_two, minus_two, last] = planes;
    let (near_even, near_odd) = (lanes.add(plus_one, minus_one), lanes.subtract(plus_one, minus_one));
    let (far_even, far_odd) = (lanes.add(plus_two, minus_two), lanes.subtract(plus_two, minus_two));
    let [two, four, eight] = [2, 4, 8].map(T::Sum::from_i32);
    [
        lanes.add(lanes.add(near_even, far_even), first),
        lanes.add(near_odd, lanes.multiply(far_odd, lanes.splat(two))),
        lanes.add(near_even, lanes.multiply(far_even, lanes.splat(four))),
        lanes.add(lanes.add(near_odd, last), lanes.multiply(far_odd, lanes.splat(eight))),
    ]
}
