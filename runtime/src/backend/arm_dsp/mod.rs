//! Inner loops for the DSP extension of Armv7E-M and Armv8-M, around `SMLAD`: two 16-bit products a cycle.
//!
//! `SXTB16` widens the even bytes of a word, or with a rotation the odd ones. Activations are widened the
//! same way, less their zero point, so weights are used as the file stores them.
//!
//! The loops need every register, `r6` and `r7` included, which `asm!` cannot name. So each one pushes all
//! of them, finds its arguments in that frame, and restores those two itself.
#![allow(unsafe_code)]

/// Requantizes `$sum` in place, exactly, for a right shift of at least 1.
///
/// `$doubled` is twice the mantissa, which as a signed word is 2^32 too low; adding `$sum` to the product's
/// high word makes up for that. The shift leaves its rounding bit in the carry.
macro_rules! requantize {
    ($sum:literal, $doubled:literal, $shift:literal, $zero_point:literal) => {
        concat!(
            concat!("smmlar ", $sum, ", ", $sum, ", ", $doubled, ", ", $sum, "\n"),
            concat!("add ", $sum, ", ", $sum, ", ", $sum, ", asr #31\n"),
            concat!("asrs ", $sum, ", ", $sum, ", ", $shift, "\n"),
            concat!("adc ", $sum, ", ", $sum, ", ", $zero_point, "\n"),
            concat!("ssat ", $sum, ", #8, ", $sum, "\n"),
        )
    };
}

/// Requantizes `r2` to `r5` with the mantissas in `r8` to `r11`, the four shifts in `r12` and the zero point in `lr`.
macro_rules! requantize_four {
    () => {
        concat!(
            "lsl r8, r8, #1\n lsl r9, r9, #1\n lsl r10, r10, #1\n lsl r11, r11, #1\n",
            requantize!("r2", "r8", "r12", "lr"),
            "lsr r12, r12, #8\n",
            requantize!("r3", "r9", "r12", "lr"),
            "lsr r12, r12, #8\n",
            requantize!("r4", "r10", "r12", "lr"),
            "lsr r12, r12, #8\n",
            requantize!("r5", "r11", "r12", "lr"),
        )
    };
}

/// Runs assembly with its arguments in registers and also on the stack, register `rN` at `[sp, #4 * N]`
/// and `lr` at `[sp, #52]`.
macro_rules! framed_asm {
    ([$($register:tt: $argument:expr),* $(,)?], $($line:expr),* $(,)?) => {
        core::arch::asm!(
            "push {{r0-r12, lr}}",
            $($line,)*
            "ldrd r6, r7, [sp, #24]",
            "add sp, sp, #56",
            $(inout($register) $argument => _,)*
        )
    };
}

mod depthwise;
mod matmul;
mod simd;
mod vector;

use super::{Tile, Unit};
use crate::ops::linear::Filter;
use crate::ops::linear::depthwise::Pixels;

pub struct ArmDsp;

impl Unit<i8> for ArmDsp {
    const TILE: Tile = Tile::ARM_DSP;

    #[inline(always)]
    fn pack(values: &[i8], zero_point: i32, panel: &mut [u32], lane: usize, at: usize) {
        matmul::pack(values, zero_point, panel, lane, at);
    }

    #[inline]
    fn clear(panel: &mut [u32], lane: usize) {
        matmul::clear(panel, lane);
    }

    #[inline(always)]
    fn multiply(panel: &[u32], lanes: usize, filter: &Filter<i8>, output: &mut [i8], stride: usize) {
        matmul::multiply(panel, lanes, filter, output, stride);
    }

    #[inline]
    fn multiply_vector(input: &[i8], filter: &Filter<i8>, output: &mut [i8]) {
        vector::multiply(input, filter, output);
    }

    #[inline(always)]
    fn depthwise(pixels: Pixels<i8>) {
        depthwise::convolve(pixels);
    }

    #[inline(always)]
    fn copy(from: &[i8], to: &mut [i8]) {
        simd::copy(from, to);
    }

    fn clamp(values: &mut [i8], bounds: (i8, i8)) {
        simd::clamp(values, bounds);
    }
}

/// Calls `redo` for each channel that the assembly gets wrong, because its right shift is below 1.
#[inline(always)]
fn for_large_multipliers(filter: &Filter<i8>, redo: impl FnMut(usize)) {
    if filter.has_large_multiplier {
        (0..filter.channels()).filter(|&channel| filter.multiplier(channel).right_shift < 1).for_each(redo);
    }
}
