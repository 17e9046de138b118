//! Depthwise convolution, four channels at a time: 25 cycles for two taps.

use core::ops::Range;

use super::{first_turn, simd};
use crate::ops::linear::depthwise::Pixels;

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
/// The size of the code for a pair of taps: 24 instructions of four bytes.
const PAIR_CODE_BYTES: usize = 96;

/// # Safety
/// There is a tap, and the channels exist, are a multiple of four and have their own multipliers.
#[inline(always)]
pub unsafe fn convolve(pixels: &mut Pixels<i8>, channels: Range<usize>) {
    let (taps, filter, (input, input_step), output) =
        (pixels.taps(), pixels.filter(), pixels.input(), pixels.output());
    let (first, scaling) = (channels.start, &filter.scaling);
    // An odd tap comes first, and has its own entry.
    let skipped_code = first_turn(taps.len() / 2, UNROLL) * PAIR_CODE_BYTES;
    let small_arguments = taps.len() & 1 | usize::from(scaling.zero_point as u8) << 8 | skipped_code << 16;
    let next_pixel: [usize; 5] = [
        channels.len(),
        input_step.wrapping_sub(channels.len()),
        filter.channels() - channels.len(),
        filter.channels(),
        output.end.addr() + first,
    ];
    macro_rules! run {
        ($rounding:ident) => {
            framed_asm!(
                [
                    "r0": input.as_ptr().wrapping_add(first),
                    "r1": filter.weights.as_ptr().wrapping_add(first),
                    "r2": taps.as_ptr(),
                    "r3": taps.as_ptr_range().end,
                    "r4": small_arguments,
                    "r5": filter.bias.as_ptr().wrapping_add(first),
                    "r8": simd::offsets(filter.input_zero_point),
                    "r9": scaling.mantissas.as_ptr().wrapping_add(first),
                    "r10": scaling.right_shifts.as_ptr().wrapping_add(first),
                    "r11": output.start.wrapping_add(first),
                    "r12": output.start.wrapping_add(channels.end),
                    "lr": next_pixel.as_ptr(),
                ],
                // The addresses at which to enter the loop of pairs, and the taps as a whole, replace r0 and r1.
                "adr r6, 3f",
                "add r6, r6, r4, lsr #16",
                "adds r6, #1",
                "str r6, [sp]",
                "tst r4, #1",
                "itt ne",
                "adrne r6, 5f",
                "addne r6, #1",
                "str r6, [sp, #4]",
                "mov r7, r8",
                "mov r8, r5",
                // Four channels, whose biases are at r8.
                "2: ldm r8!, {{r2-r5}}",
                "str r8, [sp, #20]",
                "ldr r6, [sp, #8]",
                "ldr pc, [sp, #4]",
                ".balign 4",
                "5: ldr r8, [r6], #4",
                "ldr r9, [r6], #4",
                "ldr r10, [sp]",
                "ldr r8, [r0, r8]",
                "ldr r9, [r1, r9]",
                tap!("r8", "r9"),
                "bx r10",
                ".balign 4",
                "3: .rept 4",
                "ldr r8, [r6], #4\n ldr r9, [r6], #4\n ldr r10, [r6], #4\n ldr r11, [r6], #4",
                "ldr.w r8, [r0, r8]\n ldr.w r9, [r1, r9]\n ldr.w r10, [r0, r10]\n ldr.w r11, [r1, r11]",
                tap!("r8", "r9"),
                tap!("r10", "r11"),
                ".endr",
                "ldr lr, [sp, #12]",
                "ldr r11, [sp, #36]",
                "ldr r10, [sp, #40]",
                "cmp r6, lr",
                "bne 3b",
                // Requantize and store.
                "ldrsb lr, [sp, #17]",
                "ldr r12, [r10], #4",
                "ldr r6, [r11], #4\n ldr r8, [r11], #4\n ldr r9, [r11], #4",
                "str r10, [sp, #40]",
                "ldr r10, [r11], #4",
                "str r11, [sp, #36]",
                "lsls r6, r6, #1\n lsl r8, r8, #1\n lsl r9, r9, #1\n lsl r10, r10, #1",
                requantize!($rounding, "r2", "r6", "r12", "lr"),
                "lsr r12, r12, #8",
                requantize!($rounding, "r3", "r8", "r12", "lr"),
                "lsr r12, r12, #8",
                requantize!($rounding, "r4", "r9", "r12", "lr"),
                "lsr r12, r12, #8",
                requantize!($rounding, "r5", "r10", "r12", "lr"),
                "ldr r6, [sp, #44]",
                "ldr lr, [sp, #48]",
                "ldr r8, [sp, #20]",
                "adds r0, #4",
                "adds r1, #4",
                "strb r3, [r6, #1]",
                "strb r4, [r6, #2]",
                "strb r5, [r6, #3]",
                "strb r2, [r6], #4",
                "str r6, [sp, #44]",
                "cmp r6, lr",
                "bne 2b",
                // The next pixel.
                "ldr r2, [sp, #52]",
                "ldr r10, [sp, #40]",
                "ldm r2, {{r2-r5, r12}}",
                "add r0, r3",
                "subs r1, r2",
                "add r6, r4",
                "add lr, r5",
                "sub r8, r8, r2, lsl #2",
                "sub r11, r11, r2, lsl #2",
                "sub r10, r2",
                "str r11, [sp, #36]\n str r10, [sp, #40]\n str r6, [sp, #44]\n str lr, [sp, #48]",
                "cmp r6, r12",
                "bne 2b",
            )
        };
    }
    // SAFETY: the caller's, and `Pixels` vouches for the taps.
    unsafe { if scaling.is_rectified { run!(rectified) } else { run!(exact) } };
}
