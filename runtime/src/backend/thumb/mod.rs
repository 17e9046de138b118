//! Inner loops in the 16-bit Thumb instructions that every Cortex-M has.
//!
//! Only eight registers can do more than add, and `asm!` cannot name two of those, so each loop parks `r6`
//! and `r7` itself. No access is wider than its data's alignment.

mod matmul;

use core::arch::asm;
use core::ops::Range;

use super::tuned::{Block, Layers, in_fours};
use super::unit::Runs;
use super::{Backend, Int8, Matrix, scalar};
use crate::ops::linear::Filter;
use crate::ops::linear::depthwise::{Pixels, Tap};

pub struct Thumb;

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

/// Adds the value at index `r5` times each row's weight there to `r8` to `r11`, and counts up towards zero.
/// `$centre` takes the zero point off the value in `r6`, and may skip its products.
macro_rules! column {
    ($centre:literal) => {
        concat!(
            concat!("ldrsb r6, [r4, r5]\n", $centre, "\n"),
            "ldrsb r7, [r0, r5]\n muls r7, r6, r7\n add r8, r7\n",
            "ldrsb r7, [r1, r5]\n muls r7, r6, r7\n add r9, r7\n",
            "ldrsb r7, [r2, r5]\n muls r7, r6, r7\n add r10, r7\n",
            "ldrsb r7, [r3, r5]\n muls r7, r6, r7\n add r11, r7\n",
            "9: adds r5, #1\n",
        )
    };
}

impl Int8 for Thumb {
    const BACKEND: Backend = Backend::Thumb;

    #[inline]
    fn dot_rows(input: &[i8], zero_point: i32, weights: &[i8], starts: &[i32], sums: &mut [i32]) {
        let depth = input.len();
        in_fours(depth, weights, starts, sums, |rows, stride, [a, b, c, d]| {
            let arguments = [a, b, c, d, -zero_point, depth.wrapping_neg() as i32];
            let mut sums = [0; 4];
            let end = |row: usize| rows.wrapping_add(row * stride + depth);
            macro_rules! run {
            ($centre:literal) => {
                asm!(
                    "push {{r6, r7}}",
                    load_sums!(),
                    "ldr r6, [r5]\n mov r12, r6\n ldr r5, [r5, #4]",
                    // Single columns until a multiple of four is left.
                    "lsls r6, r5, #30",
                    "beq 3f",
                    "2:",
                    column!($centre),
                    "beq 4f",
                    "lsls r6, r5, #30",
                    "bne 2b",
                    "3:",
                    column!($centre), column!($centre), column!($centre), column!($centre),
                    "bne 3b",
                    "4:",
                    return_sums!(),
                    inout("r0") end(0) => sums[0], inout("r1") end(1) => sums[1],
                    inout("r2") end(2) => sums[2], inout("r3") end(3) => sums[3],
                    in("r4") input.as_ptr_range().end,
                    inout("r5") arguments.as_ptr() => _,
                    out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _,
                )
            };
            }
            // SAFETY: `in_fours` checked the rows, which are indexed from their ends.
            unsafe {
                // This zero point marks rectified values, of which many are zero.
                if zero_point == -128 { run!("adds r6, #128\n beq 9f") } else { run!("add r6, r12") }
            }
            sums
        });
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
