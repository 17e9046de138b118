//! Inner loops for RV32IM. There is no SIMD, but there are registers enough for large tiles.

mod matmul;
mod vector;

use core::ops::Range;

use super::tuned::{Block, Layers};
use super::unit::Runs;
use super::{Backend, Int8, Matrix, scalar};
use crate::ops::linear::Filter;
use crate::ops::linear::depthwise::{Pixels, Tap};

pub struct Riscv;

/// The byte at `index`, widened.
///
/// # Safety
/// It can be read.
#[inline(always)]
unsafe fn byte(bytes: *const i8, index: usize) -> i32 {
    // SAFETY: the caller's.
    unsafe { bytes.add(index).read() }.into()
}

/// `sum + a * b`, as two instructions that the compiler does not reorder, which would make it spill.
#[inline(always)]
fn multiply_add(mut sum: i32, a: i32, b: i32) -> i32 {
    // SAFETY: arithmetic on registers.
    unsafe {
        core::arch::asm!(
            "mul {product}, {a}, {b}",
            "add {sum}, {sum}, {product}",
            sum = inout(reg) sum,
            a = in(reg) a,
            b = in(reg) b,
            product = out(reg) _,
            options(nostack, preserves_flags),
        );
    }
    sum
}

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
    const CHANNELS: usize = 8;

    #[inline(always)]
    unsafe fn pack(input: &Matrix<i8>, first: usize, _: &Filter<i8>, panel: &mut [u32]) {
        scalar::matmul::pack(input, first, panel);
    }

    #[inline(always)]
    unsafe fn multiply(input: &Matrix<i8>, first: usize, panel: &[u32], block: &Block) {
        // SAFETY: the caller's.
        unsafe { matmul::multiply(input.depth(), first, panel, block) };
    }

    #[inline(never)]
    unsafe fn depthwise(pixels: &mut Pixels<i8>, channels: Range<usize>) {
        let zero_point = pixels.filter().input_zero_point;
        let add_taps = |taps: &[Tap], input: *const i8, weights: *const i8, bias: &[i32; Self::CHANNELS]| {
            let mut sums = *bias;
            for tap in taps {
                let (values, weights) =
                    (input.wrapping_add(tap.input as usize), weights.wrapping_add(tap.weight as usize));
                for (lane, sum) in sums.iter_mut().enumerate() {
                    // SAFETY: `Pixels` vouches for the taps.
                    *sum =
                        unsafe { multiply_add(*sum, byte(values, lane) - zero_point, byte(weights, lane)) };
                }
            }
            sums
        };
        // SAFETY: the caller's.
        unsafe { scalar::depthwise(pixels, channels, add_taps) };
    }

    #[inline(always)]
    unsafe fn copy(runs: Runs<i8>, len: usize) {
        // SAFETY: the caller's.
        unsafe { scalar::copy(runs, len) };
    }
}
