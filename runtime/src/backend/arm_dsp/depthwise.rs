//! Depthwise convolution, four channels at a time: 25 cycles for two taps.

use super::{for_large_multipliers, simd};
use crate::backend::unit::depthwise_channels;
use crate::ops::linear::Filter;
use crate::ops::linear::depthwise::{Pixels, Tap};

#[inline(always)]
pub fn convolve(pixels: Pixels<i8>) {
    let (taps, input, input_step, filter, output) = pixels.into_parts();
    let channels = filter.channels();
    let tuned = if taps.is_empty() { 0 } else { channels & !3 };
    if tuned > 0 {
        // SAFETY: the parts come from `Pixels`, and there are taps.
        unsafe { convolve_fours(taps, input, input_step, filter, output) };
    }
    if tuned < channels || filter.has_large_multiplier {
        let mut redo = |channel| convolve_one(taps, input, input_step, filter, channel, output);
        (tuned..channels).for_each(&mut redo);
        for_large_multipliers(filter, redo);
    }
}

/// One channel, for any multiplier.
#[inline(never)]
fn convolve_one(
    taps: &[Tap],
    input: &[i8],
    input_step: usize,
    filter: &Filter<i8>,
    channel: usize,
    output: &mut [i8],
) {
    for (pixel, output) in output.chunks_exact_mut(filter.channels()).enumerate() {
        let input = input.get(pixel.wrapping_mul(input_step)..).unwrap_or_default();
        [output[channel]] = depthwise_channels(taps, input, filter, channel);
    }
}

/// Adds the products of four channels' values and weights to `r2` to `r5`.
macro_rules! tap {
    ($values:literal, $weights:literal) => {
        concat!(
            concat!("sxtab16 r12, r7, ", $values, "\n sxtb16 lr, ", $weights, "\n"),
            "smlabb r2, r12, lr, r2\n smlatt r4, r12, lr, r4\n",
            concat!("sxtab16 r12, r7, ", $values, ", ror #8\n sxtb16 lr, ", $weights, ", ror #8\n"),
            "smlabb r3, r12, lr, r3\n smlatt r5, r12, lr, r5\n",
        )
    };
}

/// The loop takes this many pairs of taps a turn, and is entered part-way to take the remainder.
const UNROLL: usize = 4;
/// The size of the code for a pair of taps: 21 instructions of four bytes.
const PAIR_CODE_BYTES: usize = 84;

/// Every channel up to the last multiple of four.
///
/// # Safety
/// The arguments are the parts of a `Pixels` with at least one tap and four channels.
#[inline(always)]
unsafe fn convolve_fours(
    taps: &[Tap],
    input: &[i8],
    input_step: usize,
    filter: &Filter<i8>,
    output: &mut [i8],
) {
    let channels = filter.channels();
    assert!(filter.mantissas.len() == channels && filter.right_shifts.len() == channels);
    let skipped_code = match taps.len() / 2 {
        0 => UNROLL,
        pairs => pairs.wrapping_neg() % UNROLL,
    } * PAIR_CODE_BYTES;
    let small_arguments = u32::from_le_bytes([taps.len() as u8 & 1, filter.output_zero_point as u8, 0, 0])
        | (skipped_code as u32) << 16;
    let pixels = output.len() / channels;
    for pixel in 0..pixels {
        let output = output[pixel * channels..].as_mut_ptr();
        // SAFETY: `Pixels` vouches for the taps, and the assertion for the multipliers.
        unsafe {
            framed_asm!(
                [
                    "r0": input.as_ptr().wrapping_add(pixel * input_step),
                    "r1": filter.weights.as_ptr(),
                    "r2": taps.as_ptr(),
                    "r3": taps.as_ptr().wrapping_add(taps.len() & !1),
                    "r4": small_arguments,
                    "r5": filter.bias.as_ptr(),
                    "r8": simd::offsets(filter.input_zero_point),
                    "r9": filter.mantissas.as_ptr(),
                    "r10": filter.right_shifts.as_ptr(),
                    "r11": output,
                    "r12": output.wrapping_add(channels & !3),
                    "lr": 0,
                ],
                // The address at which to enter the loop takes the place of r0.
                "adr r6, 3f",
                "add r6, r6, r4, lsr #16",
                "adds r6, #1",
                "str r6, [sp]",
                "mov r7, r8",
                // Four channels.
                "2: ldr lr, [sp, #20]",
                "ldr r6, [sp, #8]",
                "ldm lr!, {{r2-r5}}",
                "str lr, [sp, #20]",
                "ldr pc, [sp]",
                ".balign 4",
                "3: .rept 4",
                "ldm r6!, {{r8-r11}}",
                "ldr.w r8, [r0, r8]",
                "ldr.w r9, [r1, r9]",
                "ldr.w r10, [r0, r10]",
                "ldr.w r11, [r1, r11]",
                tap!("r8", "r9"),
                tap!("r10", "r11"),
                ".endr",
                "ldr lr, [sp, #12]",
                "ldrb r12, [sp, #16]",
                "cmp r6, lr",
                "bne 3b",
                "cmp r12, #0",
                "beq 4f",
                "ldr r8, [r6]",
                "ldr r9, [r6, #4]",
                "ldr r8, [r0, r8]",
                "ldr r9, [r1, r9]",
                tap!("r8", "r9"),
                // Requantize and store.
                "4: ldr r6, [sp, #36]",
                "ldr r10, [sp, #40]",
                "ldrsb lr, [sp, #17]",
                "ldr r12, [r10], #4",
                "str r10, [sp, #40]",
                "ldm r6!, {{r8-r11}}",
                "str r6, [sp, #36]",
                requantize_four!(),
                "ldr r6, [sp, #44]",
                "ldr lr, [sp, #48]",
                "adds r0, #4",
                "adds r1, #4",
                "strb r3, [r6, #1]",
                "strb r4, [r6, #2]",
                "strb r5, [r6, #3]",
                "strb r2, [r6], #4",
                "str r6, [sp, #44]",
                "cmp r6, lr",
                "bne 2b",
            );
        }
    }
}
