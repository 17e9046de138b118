//! Inner loops for RV32IM. There is no SIMD, but there are registers enough for large tiles.

mod depthwise;
mod matmul;
mod vector;

use core::ops::Range;

use super::tuned::{Block, Layers};
use super::unit::Runs;
use super::{Backend, Int8, Matrix, scalar};
use crate::ops::linear::Filter;
use crate::ops::linear::depthwise::Pixels;

pub struct Riscv;

impl Int8 for Riscv {
    const BACKEND: Backend = Backend::Riscv;

    #[inline]
    fn dot_rows(input: &[i8], zero_point: i32, weights: &[i8], starts: &[i32], sums: &mut [i32]) {
        vector::dot_rows(input, zero_point, weights, starts, sums);
    }

    #[inline]
    fn dot_packed(input: &[i8], packed: &[i8], starts: &[i32], sums: &mut [i32]) {
        vector::dot_packed(input, packed, starts, sums);
    }
}

impl Layers for Riscv {
    const FILTERS: usize = 4;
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
