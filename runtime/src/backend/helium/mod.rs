//! Inner loops for Helium, around `VMLADAV`: 16 products summed into an even-numbered core register.
//!
//! Loads and multiplications alternate where they can, because the cores overlap the two. Functions that set
//! the predicate register are never inlined: `asm!` cannot declare it, but a call is known to change it.

/// Scales the sums in `$q` by the mantissas and the negated shifts given, with `$spare` to work in.
macro_rules! scale_vector {
    ($rounding:ident, $q:literal, $mantissas:literal, $shifts:literal, $spare:literal) => {
        concat!(
            concat!("vqrdmulh.s32 ", $q, ", ", $q, ", ", $mantissas, "\n"),
            if_exact!(
                $rounding,
                concat!("vshr.s32 ", $spare, ", ", $q, ", #31\n vadd.i32 ", $q, ", ", $q, ", ", $spare, "\n")
            ),
            concat!("vrshl.s32 ", $q, ", ", $q, ", ", $shifts, "\n"),
        )
    };
}

/// `asm!` for a loop that changes `lr` and `q0` to `q3`.
macro_rules! vector_asm {
    ($($arguments:tt)*) => {
        core::arch::asm!(
            $($arguments)*
            out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _, out("d5") _, out("d6") _, out("d7") _,
            out("lr") _,
            options(nostack),
        )
    };
}

mod depthwise;
mod elementwise;
mod matmul;
mod pool;
mod vector;

use core::ops::Range;

use super::arm_dsp::ArmDsp;
use super::int8::Addition;
use super::int8::pool::{Divisor, Windows};
use super::tuned::depthwise::convolve_any;
use super::tuned::wide::{WideSums, WideTile};
use super::tuned::{Block, Layers, Tuned};
use super::unit::Runs;
use super::{Backend, Int8, Matrix, Scaling, Unit};
use crate::fixed_point::Multiplier;
use crate::ops::linear::Filter;
use crate::ops::linear::depthwise::Pixels;

pub struct Helium;

impl Int8 for Helium {
    const BACKEND: Backend = Backend::Helium;

    #[inline]
    fn dot_rows(input: &[i8], zero_point: i32, weights: &[i8], starts: &[i32], sums: &mut [i32]) {
        vector::dot_rows(input, zero_point, weights, starts, sums);
    }

    #[inline]
    fn dot_packed(input: &[i8], packed: &[i8], starts: &[i32], sums: &mut [i32]) {
        vector::dot_packed(input, packed, starts, sums);
    }

    #[inline]
    fn requantize(sums: &[i32], scaling: &Scaling, output: &mut [i8]) {
        elementwise::requantize(sums, scaling, output);
    }

    #[inline]
    unsafe fn add(addition: &Addition, inputs: [*const i8; 2], output: *mut i8, len: usize) {
        // SAFETY: the caller's.
        unsafe { elementwise::add(addition, inputs, output, len) };
    }

    #[inline]
    fn multiply_pairs(inputs: [&[i8]; 2], zero_points: [i32; 3], multiplier: Multiplier, output: &mut [i8]) {
        elementwise::multiply_pairs(inputs, zero_points, multiplier, output);
    }

    #[inline]
    fn scale_to_16_bits(values: &mut [i32], multiplier: Multiplier) {
        elementwise::scale_to_16_bits(values, multiplier);
    }

    #[inline]
    fn logistic(values: &mut [i32]) {
        elementwise::sigmoid::<false>(values);
    }

    #[inline]
    fn tanh(values: &mut [i32]) {
        elementwise::sigmoid::<true>(values);
    }

    #[inline]
    fn max_pool(windows: &Windows) {
        pool::max(windows);
    }

    #[inline]
    fn average_pool(windows: &Windows, divisor: Divisor) {
        pool::average(windows, divisor);
    }

    #[inline]
    fn clamp(values: &mut [i8], bounds: (i8, i8)) {
        elementwise::clamp(values, bounds);
    }
}

impl Layers for Helium {
    const FILTERS: usize = 4;
    const LEAST_DEPTH: usize = 1;
    const CHANNELS: usize = 8;
    /// Rows are read in place, so any number go in one call.
    const ROWS: usize = usize::MAX / 2;

    #[inline(always)]
    unsafe fn pack(_: &Matrix<i8>, _: usize, _: &Filter<i8>, _: &mut [u32]) {}

    #[inline(always)]
    unsafe fn multiply(input: &Matrix<i8>, _: usize, _: &[u32], block: &Block) {
        matmul::multiply(input, block);
    }

    #[inline(always)]
    unsafe fn depthwise(pixels: &mut Pixels<i8>, channels: Range<usize>) {
        // SAFETY: the caller's.
        unsafe { depthwise::convolve(pixels, channels) };
    }

    #[inline(never)]
    fn depthwise_slowly(pixels: &mut Pixels<i8>, channels: Range<usize>) {
        if channels.len() >= ArmDsp::CHANNELS {
            <Tuned<ArmDsp> as Unit<i8>>::depthwise(pixels.reborrow());
        } else {
            convolve_any(pixels, channels);
        }
    }

    #[inline(always)]
    unsafe fn multiply_wide(tile: &WideTile, _: &[u32], columns: Range<usize>) -> WideSums {
        // SAFETY: the caller's.
        unsafe { matmul::multiply_wide(tile, columns) }
    }

    #[inline(always)]
    unsafe fn copy(runs: Runs<i8>, len: usize) {
        // SAFETY: the caller's.
        unsafe { elementwise::copy(runs, len) };
    }

    #[inline(always)]
    fn fill(values: &mut [i8], value: i8) {
        elementwise::fill(values, value);
    }
}
