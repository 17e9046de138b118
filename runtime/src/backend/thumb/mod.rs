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

mod matmul;
mod vector;

use core::arch::asm;
use core::ops::Range;

use super::tuned::{Block, Layers};
use super::unit::Runs;
use super::{Backend, Int8, Matrix, scalar};
use crate::ops::linear::Filter;
use crate::ops::linear::depthwise::{Pixels, Tap};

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

/// Adds the product of the value at `r4` and the weight at `r5`, both `$lane` further on, to `$sum`.
macro_rules! lane {
    ($lane:literal, $sum:literal) => {
        concat!(
            concat!("movs r7, #", $lane, "\n ldrsb r6, [r4, r7]\n ldrsb r7, [r5, r7]\n"),
            concat!("add r6, r12\n muls r6, r7, r6\n add ", $sum, ", r6\n"),
        )
    };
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

    #[inline(never)]
    unsafe fn depthwise(pixels: &mut Pixels<i8>, channels: Range<usize>) {
        let offset = -pixels.filter().input_zero_point;
        let add_taps = |taps: &[Tap], input: *const i8, weights: *const i8, bias: &[i32; Self::CHANNELS]| {
            let mut sums = [0; Self::CHANNELS];
            // SAFETY: there is a tap, and `Pixels` vouches for them all.
            unsafe {
                asm!(
                    "push {{r6, r7}}",
                    "mov r12, r4",
                    load_sums!(),
                    "2: ldm r2!, {{r4, r5}}",
                    "add r4, r0\n add r5, r1",
                    lane!("0", "r8"), lane!("1", "r9"), lane!("2", "r10"), lane!("3", "r11"),
                    "cmp r2, r3",
                    "bne 2b",
                    return_sums!(),
                    inout("r0") input => sums[0], inout("r1") weights => sums[1],
                    inout("r2") taps.as_ptr() => sums[2], inout("r3") taps.as_ptr_range().end => sums[3],
                    inout("r4") offset => _,
                    inout("r5") bias.as_ptr() => _,
                    out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _,
                );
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
