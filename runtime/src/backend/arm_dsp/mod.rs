//! Inner loops for the DSP extension of Armv7E-M and Armv8-M, around `SMLAD`: two 16-bit products a cycle.
//!
//! `SXTB16` widens the even bytes of a word, or with a rotation the odd ones. Activations are widened the
//! same way, less their zero point, so weights are used as the file stores them.
#![cfg_attr(backend = "helium", allow(dead_code))]

/// Scales `$sum` in place and saturates it.
macro_rules! requantize {
    ($rounding:ident, $sum:literal, $doubled:literal, $shift:literal, $zero_point:literal) => {
        concat!(scale!($rounding, $sum, $doubled, $shift, $zero_point), "ssat ", $sum, ", #8, ", $sum, "\n")
    };
}

mod depthwise;
mod matmul;
mod pool;
mod simd;
mod vector;

use core::ops::Range;

use super::int8::pool::{Divisor, Windows};
use super::int8::update;
use super::tuned::wide::{WideSums, WideTile};
use super::tuned::{Block, Layers};
use super::unit::Runs;
use super::{Backend, Int8, Matrix};
use crate::ops::linear::Filter;
use crate::ops::linear::depthwise::Pixels;

pub struct ArmDsp;

impl Int8 for ArmDsp {
    const BACKEND: Backend = Backend::ArmDsp;

    #[inline]
    fn dot_rows(input: &[i8], zero_point: i32, weights: &[i8], starts: &[i32], sums: &mut [i32]) {
        vector::dot_rows(input, zero_point, weights, starts, sums);
    }

    #[inline]
    fn dot_packed(input: &[i8], packed: &[i8], starts: &[i32], sums: &mut [i32]) {
        vector::dot_packed(input, packed, starts, sums);
    }

    #[inline]
    fn logistic(values: &mut [i32]) {
        update(values, simd::sigmoid::<false>);
    }

    #[inline]
    fn tanh(values: &mut [i32]) {
        update(values, simd::sigmoid::<true>);
    }

    #[inline]
    fn max_pool(windows: &Windows) {
        pool::max(windows);
    }

    #[inline]
    fn average_pool(windows: &Windows, divisor: Divisor) {
        pool::average(windows, divisor);
    }

    fn clamp(values: &mut [i8], bounds: (i8, i8)) {
        simd::clamp(values, bounds);
    }
}

impl Layers for ArmDsp {
    const FILTERS: usize = 2;
    const LEAST_DEPTH: usize = 4;
    const CHANNELS: usize = 4;

    #[inline(always)]
    unsafe fn pack(input: &Matrix<i8>, first: usize, filter: &Filter<i8>, panel: &mut [u32]) {
        // SAFETY: the caller's.
        unsafe {
            if filter.is_paired {
                matmul::pack_for_pairs(input, first, panel)
            } else {
                matmul::pack(input, first, filter.input_zero_point, panel)
            }
        };
    }

    #[inline(always)]
    unsafe fn multiply(input: &Matrix<i8>, first: usize, panel: &[u32], block: &Block) {
        // SAFETY: the caller's.
        unsafe { matmul::multiply(input.depth(), first, panel, block) };
    }

    #[inline(always)]
    unsafe fn depthwise(pixels: &mut Pixels<i8>, channels: Range<usize>) {
        // SAFETY: the caller's.
        unsafe { depthwise::convolve(pixels, channels) };
    }

    #[inline(always)]
    fn pack_wide(rows: [&[i16]; 3], panel: &mut [u32]) {
        matmul::pack_wide(rows, panel);
    }

    #[inline(always)]
    unsafe fn multiply_wide(tile: &WideTile, panel: &[u32], columns: Range<usize>) -> WideSums {
        // SAFETY: the caller's.
        unsafe { matmul::multiply_wide(tile, panel, columns) }
    }

    #[inline(always)]
    fn dot_wide(values: &[i16], filters: [&[i8]; 2]) -> [i32; 2] {
        vector::dot_wide(values, filters)
    }

    #[inline(always)]
    unsafe fn copy(runs: Runs<i8>, len: usize) {
        // SAFETY: the caller's.
        unsafe { simd::copy(runs, len) };
    }
}

/// Which turn of a loop that is unrolled `unroll` times to start at, so that `turns` are taken in all.
/// With none to take, that is the loop's end.
#[inline(always)]
pub fn first_turn(turns: usize, unroll: usize) -> usize {
    if turns == 0 { unroll } else { turns.wrapping_neg() % unroll }
}
