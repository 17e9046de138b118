//! The matrix-vector product, four rows at a time: 25 cycles for 16 products.

use super::{for_large_multipliers, simd};
use crate::ops::linear::{Arithmetic, Filter};

#[inline]
pub fn multiply(input: &[i8], filter: &Filter<i8>, output: &mut [i8]) {
    let channels = filter.channels();
    if channels >= 4 {
        multiply_fours(input, filter, output);
    }
    let mut redo = |channel| output[channel] = multiply_one(input, filter, channel);
    (channels & !3..channels).for_each(&mut redo);
    for_large_multipliers(filter, redo);
}

/// One channel, for any multiplier.
#[inline(never)]
fn multiply_one(input: &[i8], filter: &Filter<i8>, channel: usize) -> i8 {
    let (weights, last_weights) = filter.weights[channel * input.len()..][..input.len()].as_chunks();
    let (values, last_values) = input.as_chunks();
    let offsets = simd::offsets(filter.input_zero_point);
    let words = values.iter().zip(weights);
    let sum = words.fold(filter.bias[channel], |sum, (&values, &weights)| {
        simd::multiply_add(sum, simd::widen(values, offsets), weights)
    });
    i8::finish(
        i8::dot(sum, last_values, last_weights, |value| value.centre(filter.input_zero_point)),
        filter,
        channel,
    )
}

/// Adds the products of the values in `r9` and `r10` and the weights in `$weights` to `$sum`.
macro_rules! row {
    ($sum:literal, $weights:literal) => {
        concat!(
            concat!("sxtb16 lr, ", $weights, "\n smlad ", $sum, ", r9, lr, ", $sum, "\n"),
            concat!("sxtb16 lr, ", $weights, ", ror #8\n smlad ", $sum, ", r10, lr, ", $sum, "\n"),
        )
    };
}

/// As in the matrix product, the loop is entered part-way to take the remainder.
const UNROLL: usize = 4;
/// The size of the code for one word of input: 23 instructions of four bytes.
const WORD_CODE_BYTES: usize = 92;

/// Every channel up to the last multiple of four.
#[inline(always)]
fn multiply_fours(input: &[i8], filter: &Filter<i8>, output: &mut [i8]) {
    let (channels, depth) = (filter.channels(), input.len());
    assert!(channels.checked_mul(depth) == Some(filter.weights.len()) && channels <= output.len());
    let (shared_mantissas, shared_shifts);
    let (mantissas, shifts, multiplier_step) =
        if let ([mantissa], [shift]) = (filter.mantissas, filter.right_shifts) {
            (shared_mantissas, shared_shifts) = ([*mantissa; 4], [*shift; 4]);
            (&shared_mantissas[..], &shared_shifts[..], 0)
        } else {
            (&filter.mantissas[..channels], &filter.right_shifts[..channels], 4)
        };
    let skipped_code = match depth / 4 {
        0 => UNROLL,
        words => words.wrapping_neg() % UNROLL,
    } * WORD_CODE_BYTES;
    let small_arguments = u32::from_le_bytes([multiplier_step, filter.output_zero_point as u8, 0, 0])
        | (skipped_code as u32) << 16;
    let output = output.as_mut_ptr();
    // SAFETY: the assertion covers the weights and the output, and the multipliers were sliced above.
    unsafe {
        framed_asm!(
            [
                "r0": input.as_ptr(),
                "r1": filter.weights.as_ptr(),
                "r2": input.as_ptr().wrapping_add(depth & !3),
                "r3": depth,
                "r4": small_arguments,
                "r5": filter.bias.as_ptr(),
                "r8": simd::offsets(filter.input_zero_point),
                "r9": mantissas.as_ptr(),
                "r10": shifts.as_ptr(),
                "r11": output,
                "r12": output.wrapping_add(channels & !3),
                "lr": input.as_ptr_range().end,
            ],
            // Rows 1 to 3 lie r6, 2 * r6 and r7 from row 0. The loop's entry takes the place of r1.
            "adr r6, 3f",
            "add r6, r6, r4, lsr #16",
            "adds r6, #1",
            "str r6, [sp, #4]",
            "mov r6, r3",
            "add r7, r6, r6, lsl #1",
            // Four rows.
            "2: ldr lr, [sp, #20]",
            "ldr r0, [sp]",
            "ldr r8, [sp, #32]",
            "ldm lr!, {{r2-r5}}",
            "str lr, [sp, #20]",
            "ldr pc, [sp, #4]",
            ".balign 4",
            "3: .rept 4",
            "ldr r10, [r0], #4",
            "ldr.w r11, [r1, r7]",
            "ldr.w r12, [r1, r6, lsl #1]",
            "sxtab16 r9, r8, r10",
            "sxtab16 r10, r8, r10, ror #8",
            row!("r5", "r11"),
            row!("r4", "r12"),
            "ldr.w r11, [r1, r6]",
            "ldr r12, [r1], #4",
            row!("r3", "r11"),
            row!("r2", "r12"),
            ".endr",
            "ldr lr, [sp, #8]",
            "cmp r0, lr",
            "bne 3b",
            "tst r6, #3",
            "bne 5f",
            // Requantize and store.
            "4: ldr r9, [sp, #36]",
            "ldr r10, [sp, #40]",
            "ldrb r0, [sp, #16]",
            "ldrsb lr, [sp, #17]",
            "ldr r12, [r10]",
            "add r10, r0",
            "add r0, r9, r0, lsl #2",
            "str r0, [sp, #36]",
            "str r10, [sp, #40]",
            "ldm r9, {{r8-r11}}",
            requantize_four!(),
            "ldr r0, [sp, #44]",
            "ldr lr, [sp, #48]",
            "add r1, r7",
            "strb r3, [r0, #1]",
            "strb r4, [r0, #2]",
            "strb r5, [r0, #3]",
            "strb r2, [r0], #4",
            "str r0, [sp, #44]",
            "cmp r0, lr",
            "bne 2b",
            "b 6f",
            // The last one to three values.
            "5: ldrsb r9, [r0], #1",
            "ldrsb r10, [r1, r7]",
            "ldrsb r11, [r1, r6, lsl #1]",
            "ldrsb r12, [r1, r6]",
            "ldrsb lr, [r1], #1",
            "add r9, r8",
            "smlabb r5, r9, r10, r5",
            "smlabb r4, r9, r11, r4",
            "smlabb r3, r9, r12, r3",
            "smlabb r2, r9, lr, r2",
            "ldr lr, [sp, #52]",
            "cmp r0, lr",
            "beq 4b",
            "b 5b",
            "6:",
        );
    }
}
