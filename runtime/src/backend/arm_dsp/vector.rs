//! The matrix-vector product.

use super::{first_turn, simd};
use crate::backend::Packing;
use crate::ops::linear::Arithmetic;

/// As in the matrix product, loops are entered part-way to take the remainder.
const UNROLL: usize = 4;

#[inline]
pub fn dot_rows(input: &[i8], zero_point: i32, weights: &[i8], starts: &[i32], sums: &mut [i32]) {
    let (depth, fours) = (input.len(), sums.len() & !3);
    assert!(starts.len() == sums.len() && weights.len() == sums.len() * depth);
    if fours > 0 {
        // SAFETY: checked above.
        unsafe { dot_fours(input, zero_point, weights.as_ptr(), starts.as_ptr(), &mut sums[..fours]) };
    }
    let ((values, last_values), offsets) = (input.as_chunks(), simd::offsets(zero_point));
    for row in fours..sums.len() {
        let (weights, last_weights) = weights[row * depth..][..depth].as_chunks();
        let add = |sum, (&values, &weights)| simd::multiply_add(sum, simd::widen(values, offsets), weights);
        let sum = values.iter().zip(weights).fold(starts[row], add);
        sums[row] = i8::dot(sum, last_values, last_weights, |value| value.centre(zero_point));
    }
}

/// The products of int16 `values` and two rows of weights.
#[inline(always)]
pub fn dot_wide(values: &[i16], filters: [&[i8]; 2]) -> [i32; 2] {
    let ((fours, rest), [first, second]) = (values.as_chunks(), filters.map(<[i8]>::as_chunks));
    let mut sums = [first.1, second.1].map(|weights| i8::dot(0, rest, weights, |value| value));
    for ((&values, &first), &second) in fours.iter().zip(first.0).zip(second.0) {
        let values = simd::deinterleave(values);
        sums = [simd::multiply_add(sums[0], values, first), simd::multiply_add(sums[1], values, second)];
    }
    sums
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

/// Four rows at a time, as the file stores them: 25 cycles for 16 products.
///
/// # Safety
/// There are weights and a start for each sum, and the sums are a multiple of four.
#[inline(always)]
unsafe fn dot_fours(input: &[i8], zero_point: i32, weights: *const i8, starts: *const i32, sums: &mut [i32]) {
    /// The size of the code for one word of input: 23 instructions of four bytes.
    const WORD_CODE_BYTES: usize = 92;
    let (depth, sums) = (input.len(), sums.as_mut_ptr_range());
    // SAFETY: the caller's.
    unsafe {
        framed_asm!(
            [
                "r0": input.as_ptr(),
                "r1": weights,
                "r2": input.as_ptr().wrapping_add(depth & !3),
                "r3": depth,
                "r4": first_turn(depth / 4, UNROLL) * WORD_CODE_BYTES + 1,
                "r5": starts,
                "r8": simd::offsets(zero_point),
                "r11": sums.start,
                "r12": sums.end,
                "lr": input.as_ptr_range().end,
            ] clobbers ["r9", "r10"],
            // Rows 1 to 3 lie r6, 2 * r6 and r7 from row 0. The loop's entry takes the place of r1.
            "adr r6, 3f",
            "add r6, r4",
            "str r6, [sp, #4]",
            "mov r6, r3",
            "add r7, r6, r6, lsl #1",
            // Four rows.
            "2: ldr lr, [sp, #20]",
            "ldr r0, [sp]",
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
            "4: ldr r0, [sp, #44]",
            "ldr lr, [sp, #48]",
            "add r1, r7",
            "stm r0!, {{r2-r5}}",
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

#[inline]
pub fn dot_packed(input: &[i8], packed: &[i8], starts: &[i32], sums: &mut [i32]) {
    let row_bytes = input.len().next_multiple_of(4);
    assert!(starts.len() == sums.len() && packed.len() == sums.len() * row_bytes);
    assert!(!sums.is_empty() && sums.len().is_multiple_of(Packing::BLOCK));
    let (mut rest, mut weights, mut starts, sums) =
        (input, packed.as_ptr(), starts.as_ptr(), sums.as_mut_ptr_range());
    while rest.len() > Packing::PAIRED_RUN {
        // SAFETY: checked above.
        unsafe { dot_long_run(rest, weights, row_bytes, starts, sums.clone()) };
        (rest, starts) = (&rest[Packing::PAIRED_RUN..], sums.start);
        weights = weights.wrapping_add(Packing::PAIRED_RUN * Packing::BLOCK);
    }
    // SAFETY: checked above.
    unsafe { dot_blocks(rest, weights, row_bytes, starts, sums) };
}

/// [`dot_blocks`] for the first run of `input`. It is apart so that short inputs do not pay for a loop.
///
/// # Safety
/// As for [`dot_blocks`].
#[inline(never)]
unsafe fn dot_long_run(
    input: &[i8],
    weights: *const i8,
    row_bytes: usize,
    starts: *const i32,
    sums: core::ops::Range<*mut i32>,
) {
    // SAFETY: the caller's.
    unsafe { dot_blocks(&input[..Packing::PAIRED_RUN], weights, row_bytes, starts, sums) };
}

/// Adds the products of two rows to their sums.
macro_rules! paired_rows {
    ($first:literal, $second:literal) => {
        concat!(
            "ldr r12, [r1], #4\n ldr lr, [r1], #4\n",
            concat!(
                "smlad ",
                $first,
                ", r11, r12, ",
                $first,
                "\n smlad ",
                $second,
                ", r11, lr, ",
                $second,
                "\n"
            ),
            "sxtb16 r12, r12\n sxtb16 lr, lr\n",
            concat!(
                "smlad ",
                $first,
                ", r10, r12, ",
                $first,
                "\n smlad ",
                $second,
                ", r10, lr, ",
                $second,
                "\n"
            ),
        )
    };
}

/// Adds the products of the four values in `r10` and eight rows to `r2` to `r9`.
macro_rules! paired_word {
    () => {
        concat!(
            "eor r11, r10, #0x007f007f\n uxtb16 r11, r11\n eor r10, r10, #0x00800080\n",
            paired_rows!("r2", "r3"),
            paired_rows!("r4", "r5"),
            paired_rows!("r6", "r7"),
            paired_rows!("r8", "r9"),
        )
    };
}

/// Eight rows at a time, widening only every other weight: 41 cycles for 32 products.
///
/// For values `x, y` and weights `a, b`, a stored half is `b - 256a`, and its low byte is `b`. Multiplying those by
/// `127 - x` and `256y + x + 128` gives `256(xa + yb)`, and a constant that [`Packing::excess`] accounts for.
///
/// # Safety
/// `weights` are those for `input` in the first block, and there is a block and a start for the sums.
#[inline(always)]
unsafe fn dot_blocks(
    input: &[i8],
    weights: *const i8,
    row_bytes: usize,
    starts: *const i32,
    sums: core::ops::Range<*mut i32>,
) {
    /// The size of the code for one word of input: 36 instructions of four bytes.
    const WORD_CODE_BYTES: usize = 144;
    let (words, rest) = input.as_chunks::<4>();
    let last_word = rest.iter().rev().fold(0u32, |word, &value| word << 8 | u32::from(value.cast_unsigned()));
    // SAFETY: the caller's.
    unsafe {
        framed_asm!(
            [
                "r0": words.as_ptr(),
                "r1": weights,
                "r2": words.as_ptr_range().end,
                "r3": (row_bytes - input.len().next_multiple_of(4)) * Packing::BLOCK,
                "r4": first_turn(words.len(), UNROLL) * WORD_CODE_BYTES + 1,
                "r5": starts,
                "r8": last_word,
                "r9": rest.len(),
                "r11": sums.start,
                "r12": sums.end,
            ] clobbers ["r10", "lr"],
            "adr r6, 3f",
            "add r6, r4",
            "str r6, [sp, #4]",
            // A block.
            "2: movs r2, #0\n movs r3, #0\n movs r4, #0\n movs r5, #0\n movs r6, #0\n movs r7, #0\n mov r8, r2\n mov r9, r2",
            "ldr r0, [sp]",
            "ldr pc, [sp, #4]",
            ".balign 4",
            "3: .rept 4",
            "ldr r10, [r0], #4",
            paired_word!(),
            ".endr",
            "ldr lr, [sp, #8]",
            "ldr r11, [sp, #36]",
            "cmp r0, lr",
            "bne 3b",
            "cmp r11, #0",
            "bne 5f",
            // Scale down, and add to the starts.
            "4: ldr r0, [sp, #20]",
            "ldm r0!, {{r10-r12, lr}}",
            "add r2, r10, r2, asr #8\n add r3, r11, r3, asr #8\n add r4, r12, r4, asr #8\n add r5, lr, r5, asr #8",
            "ldm r0!, {{r10-r12, lr}}",
            "add r6, r10, r6, asr #8\n add r7, r11, r7, asr #8\n add r8, r12, r8, asr #8\n add r9, lr, r9, asr #8",
            "str r0, [sp, #20]",
            "ldr r0, [sp, #44]",
            "ldr r12, [sp, #12]",
            "ldr lr, [sp, #48]",
            "add r1, r12",
            "stm r0!, {{r2-r9}}",
            "str r0, [sp, #44]",
            "cmp r0, lr",
            "bne 2b",
            "b 6f",
            // The last one to three values.
            "5: ldr r10, [sp, #32]",
            paired_word!(),
            "b 4b",
            "6:",
        );
    }
}
