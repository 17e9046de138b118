//! The matrix product of three rows and two filters at a time: 27 cycles for 24 products.
//!
//! The panel has a group of six words for every four values of a row: each row's even pair, then each row's
//! odd pair. If the depth is no multiple of four, the *first* group is the short one. The weights that it
//! reads beyond its share meet zeros, and no read passes the end of the weights.

use super::{first_turn, simd};
use crate::backend::Matrix;
use crate::backend::tuned::Block;

const LANES: usize = 3;

/// How many values of a row the first group has.
#[inline(always)]
fn first_group(depth: usize) -> usize {
    (depth - 1) % 4 + 1
}

/// # Safety
/// The rows have at least four values, and the panel a group for every four.
#[inline(always)]
pub unsafe fn pack(input: &Matrix<i8>, first: usize, zero_point: i32, panel: &mut [u32]) {
    let head = first_group(input.depth());
    // What lies beyond the first group's share is replaced by the zero point.
    let beyond = u32::MAX.unbounded_shl(8 * head as u32);
    // SAFETY: the caller's. Each row is read in words that start at its start and end at its end.
    unsafe {
        core::arch::asm!(
            "ldr r8, [r0]",
            "ldr r9, [r1]",
            "ldr r10, [r2]",
            "add r0, r11",
            "add r1, r11",
            "add r2, r11",
            "cmp r11, #4",
            "beq 3f",
            "and r11, r12, lr",
            "bic r8, r12\n orr r8, r11",
            "bic r9, r12\n orr r9, r11",
            "bic r10, r12\n orr r10, r11",
            "b 3f",
            "2: ldr r8, [r0], #4",
            "ldr r9, [r1], #4",
            "ldr r10, [r2], #4",
            "3: sxtab16 r11, r5, r8\n str r11, [r3], #4",
            "sxtab16 r11, r5, r9\n str r11, [r3], #4",
            "sxtab16 r11, r5, r10\n str r11, [r3], #4",
            "sxtab16 r11, r5, r8, ror #8\n str r11, [r3], #4",
            "sxtab16 r11, r5, r9, ror #8\n str r11, [r3], #4",
            "sxtab16 r11, r5, r10, ror #8\n str r11, [r3], #4",
            "cmp r3, r4",
            "bne 2b",
            inout("r0") input.row(first).as_ptr() => _,
            inout("r1") input.row(first + 1).as_ptr() => _,
            inout("r2") input.row(first + 2).as_ptr() => _,
            inout("r3") panel.as_mut_ptr() => _,
            in("r4") panel.as_ptr_range().end,
            in("r5") simd::offsets(zero_point),
            out("r8") _,
            out("r9") _,
            out("r10") _,
            inout("r11") head => _,
            in("r12") beyond,
            in("lr") u32::from_ne_bytes([zero_point as u8; 4]),
            options(nostack),
        );
    }
}

/// One group. The sums of the first filter are in `r2` to `r4`, and the second's in `r5` to `r7`.
macro_rules! group {
    (addends: [$($addend:literal),*], first_filter: $load:literal $(, also: $also:literal)?) => {
        concat!(
            "ldr.w lr, [sp, #12]\n",
            "ldr r10, [r1], #4\n ldr r11, [r1], #4\n ldr r12, [r1], #4\n",
            "ldr.w r9, [r0, lr]\n",
            $load, "\n",
            group!(@products "lr", "r8", "r9", "", $($addend),*),
            "ldr r10, [r1], #4\n ldr r11, [r1], #4\n ldr r12, [r1], #4\n",
            $($also, "\n",)?
            group!(@products "r8", "r8", "r9", ", ror #8", "r2", "r3", "r4", "r5", "r6", "r7"),
        )
    };
    (@products $wide:literal, $first:literal, $second:literal, $rotation:literal,
        $a:literal, $b:literal, $c:literal, $d:literal, $e:literal, $f:literal) => {
        concat!(
            concat!("sxtb16 ", $wide, ", ", $first, $rotation, "\n"),
            concat!("smlad r2, r10, ", $wide, ", ", $a, "\n smlad r3, r11, ", $wide, ", ", $b, "\n"),
            concat!("smlad r4, r12, ", $wide, ", ", $c, "\n"),
            concat!("sxtb16 ", $wide, ", ", $second, $rotation, "\n"),
            concat!("smlad r5, r10, ", $wide, ", ", $d, "\n smlad r6, r11, ", $wide, ", ", $e, "\n"),
            concat!("smlad r7, r12, ", $wide, ", ", $f, "\n"),
        )
    };
}

/// The loop takes this many groups a turn, and is entered part-way to take the remainder.
/// More would save 2% of the cycles, but outgrow the 1 KB flash cache of common parts.
const UNROLL: usize = 4;
/// The size of `group!`: 25 instructions of four bytes.
const GROUP_CODE_BYTES: usize = 100;

/// # Safety
/// The panel holds rows of `depth` values, at least four.
#[inline(always)]
pub unsafe fn multiply(depth: usize, first: usize, panel: &[u32], block: &Block) {
    let skipped_code = first_turn((depth - 1) / 4, UNROLL) * GROUP_CODE_BYTES;
    let small_arguments = first_group(depth) | usize::from(block.zero_point as u8) << 8 | skipped_code << 16;
    let outputs: [_; LANES] = core::array::from_fn(|lane| block.output(first + lane));
    macro_rules! run {
        ($rounding:ident) => {
            framed_asm!(
                [
                    "r0": block.weights,
                    "r1": panel.as_ptr(),
                    "r2": panel.as_ptr_range().end,
                    "r3": depth,
                    "r4": small_arguments,
                    "r5": block.bias,
                    "r8": block.mantissas,
                    "r9": block.right_shifts,
                    "r10": outputs[0],
                    "r11": outputs[1].addr() - outputs[0].addr(),
                    "r12": outputs[2].addr() - outputs[0].addr(),
                    "lr": outputs[0].wrapping_add(block.channels),
                ],
                // The address at which to enter the loop takes the place of r0.
                "adr r6, 3f",
                "add r6, r6, r4, lsr #16",
                "adds r6, #1",
                "str r6, [sp]",
                "mov r12, r5",
                // A pair of filters, whose biases are at r12. The first group adds to those.
                "2: ldr r1, [sp, #4]",
                "ldr r4, [r12], #4",
                "ldr r7, [r12], #4",
                "str r12, [sp, #20]",
                group!(addends: ["r4", "r4", "r4", "r7", "r7", "r7"], first_filter: "ldr r8, [r0]", also: "ldrb lr, [sp, #16]"),
                "add r0, lr",
                "ldr pc, [sp]",
                ".balign 4",
                "3: .rept 4",
                group!(addends: ["r2", "r3", "r4", "r5", "r6", "r7"], first_filter: "ldr r8, [r0], #4"),
                ".endr",
                "ldr lr, [sp, #8]",
                "cmp r1, lr",
                "bne 3b",
                // Requantize.
                "ldr r8, [sp, #32]",
                "ldr r9, [sp, #36]",
                "ldrsb r10, [sp, #17]",
                "ldr r11, [r8], #4",
                "ldr lr, [r8], #4",
                "ldrh r12, [r9], #2",
                "str r8, [sp, #32]",
                "str r9, [sp, #36]",
                "lsl r11, r11, #1",
                requantize!($rounding, "r2", "r11", "r12", "r10"),
                requantize!($rounding, "r3", "r11", "r12", "r10"),
                requantize!($rounding, "r4", "r11", "r12", "r10"),
                "lsl lr, lr, #1",
                "lsr r12, r12, #8",
                requantize!($rounding, "r5", "lr", "r12", "r10"),
                requantize!($rounding, "r6", "lr", "r12", "r10"),
                requantize!($rounding, "r7", "lr", "r12", "r10"),
                // Store, and step over the second filter.
                "ldr r1, [sp, #40]",
                "ldr r8, [sp, #44]",
                "ldr r9, [sp, #48]",
                "ldr r10, [sp, #12]",
                "ldr r11, [sp, #52]",
                "ldr r12, [sp, #20]",
                "add r9, r1",
                "add r8, r1",
                "add r0, r10",
                "strb r4, [r9]",
                "strb r7, [r9, #1]",
                "strb r3, [r8]",
                "strb r6, [r8, #1]",
                "strb r5, [r1, #1]",
                "strb r2, [r1], #2",
                "str r1, [sp, #40]",
                "cmp r1, r11",
                "bne 2b",
            )
        };
    }
    // SAFETY: the caller's and the block's. Each row of weights is read as `pack` reads a row.
    unsafe { if block.is_rectified { run!(rectified) } else { run!(exact) } };
}
