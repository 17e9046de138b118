//! Inner loops in the 16-bit Thumb instructions that every Cortex-M has.
//!
//! Only eight registers can do more than add, and `asm!` cannot name two of those, so each loop parks `r6`
//! and `r7` itself. No access is wider than its data's alignment.

/// Loads `r8` to `r11` from `r5`, which moves past them. Those registers cannot be operands.
macro_rules! load_sums {
    () => {
        "ldm r5!, {{r6, r7}}\n mov r8, r6\n mov r9, r7\n ldm r5!, {{r6, r7}}\n mov r10, r6\n mov r11, r7\n"
    };
}

/// Moves the sums to `r0` to `r3`, and restores `r6` and `r7`.
macro_rules! return_sums {
    () => {
        "mov r0, r8\n mov r1, r9\n mov r2, r10\n mov r3, r11\n pop {{r6, r7}}\n"
    };
}

mod depthwise;
mod matmul;
mod vector;

use core::ops::Range;

use super::tuned::{Block, Layers};
use super::unit::Runs;
use super::{Backend, Int8, Matrix, scalar};
use crate::ops::linear::Filter;
use crate::ops::linear::depthwise::Pixels;

pub struct Thumb;

impl Int8 for Thumb {
    const BACKEND: Backend = Backend::Thumb;

    #[inline]
    fn dot_rows(input: &[i8], zero_point: i32, weights: &[i8], starts: &[i32], sums: &mut [i32]) {
        vector::dot_rows(input, zero_point, weights, starts, sums);
    }

    #[inline]
    fn dot_packed(input: &[i8], packed: &[i8], starts: &[i32], sums: &mut [i32]) {
        vector::dot_packed(input, packed, starts, sums);
    }
}

impl Layers for Thumb {
    const FILTERS: usize = 1;
    const LEAST_DEPTH: usize = 1;
    const CHANNELS: usize = 4;

    #[inline(always)]
    unsafe fn pack(input: &Matrix<i8>, first: usize, _: &Filter<i8>, panel: &mut [u32]) {
        scalar::matmul::pack(input, first, panel);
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
    unsafe fn copy(runs: Runs<i8>, len: usize) {
        // SAFETY: the caller's.
        unsafe { scalar::copy(runs, len) };
    }
}
