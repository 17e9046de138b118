//! The matrix product of three rows and two filters at a time: 27 cycles for 24 products.
//!
//! The panel has a group of six words for every four values of a row: each row's even pair, then each row's
//! odd pair. If the depth is no multiple of four, the *first* group is the short one. The weights that it
//! reads beyond its share meet zeros, and no read passes the end of the weights.
//!
//! Paired weights need half the widening, and take 24 cycles. The matrix-vector product explains them.

use core::ops::Range;

use super::{first_turn, simd};
use crate::backend::Matrix;
use crate::backend::tuned::Block;
use crate::backend::tuned::wide::{WideSums, WideTile};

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

/// Like [`pack`], with the two factors that paired weights take in place of the even and the odd pair.
///
/// # Safety
/// The rows have a multiple of four values, and the panel a group for every four.
#[inline(always)]
pub unsafe fn pack_for_pairs(input: &Matrix<i8>, first: usize, panel: &mut [u32]) {
    // SAFETY: the caller's.
    unsafe {
        core::arch::asm!(
            "2: ldr r8, [r0], #4",
            "ldr r9, [r1], #4",
            "ldr r10, [r2], #4",
            ".irp word, r8, r9, r10",
            "bic r11, r5, \\word\n eor \\word, \\word, #0x00800080\n eor r11, r11, #0x00800080\n str r11, [r3], #4",
            ".endr",
            "str r8, [r3], #4\n str r9, [r3], #4\n str r10, [r3], #4",
            "cmp r3, r4",
            "bne 2b",
            inout("r0") input.row(first).as_ptr() => _,
            inout("r1") input.row(first + 1).as_ptr() => _,
            inout("r2") input.row(first + 2).as_ptr() => _,
            inout("r3") panel.as_mut_ptr() => _,
            in("r4") panel.as_ptr_range().end,
            in("r5") 0x00ff_00ff,
            out("r8") _,
            out("r9") _,
            out("r10") _,
            out("r11") _,
            options(nostack),
        );
    }
}

/// One group. The sums of the first filter are in `r2` to `r4`, and the second's in `r5` to `r7`.
macro_rules! group {
    (plain, addends: [$($addend:literal),*], first_filter: $load:literal $(, also: $also:literal)?) => {
        concat!(
            "ldr.w lr, [sp, #12]\n",
            group!(@loads $load),
            group!(@products "sxtb16 lr, r8", "lr", "sxtb16 lr, r9", "lr", $($addend),*),
            group!(@values),
            $($also, "\n",)?
            group!(@products "sxtb16 r8, r8, ror #8", "r8", "sxtb16 r9, r9, ror #8", "r9", "r2", "r3", "r4", "r5", "r6", "r7"),
        )
    };
    // Nothing needs `lr`, so it keeps the distance between the filters.
    (paired, addends: [$($addend:literal),*], first_filter: $load:literal $(, also: $also:literal)?) => {
        concat!(
            group!(@loads $load),
            group!(@products "", "r8", "", "r9", $($addend),*),
            group!(@values),
            group!(@products "sxtb16 r8, r8", "r8", "sxtb16 r9, r9", "r9", "r2", "r3", "r4", "r5", "r6", "r7"),
        )
    };
    (@values) => {
        "ldr r10, [r1], #4\n ldr r11, [r1], #4\n ldr r12, [r1], #4\n"
    };
    (@loads $load:literal) => {
        concat!(group!(@values), "ldr.w r9, [r0, lr]\n", $load, "\n")
    };
    (@products $widen_first:literal, $first:literal, $widen_second:literal, $second:literal,
        $a:literal, $b:literal, $c:literal, $d:literal, $e:literal, $f:literal) => {
        concat!(
            concat!($widen_first, "\n smlad r2, r10, ", $first, ", ", $a, "\n"),
            concat!("smlad r3, r11, ", $first, ", ", $b, "\n smlad r4, r12, ", $first, ", ", $c, "\n"),
            concat!($widen_second, "\n smlad r5, r10, ", $second, ", ", $d, "\n"),
            concat!("smlad r6, r11, ", $second, ", ", $e, "\n smlad r7, r12, ", $second, ", ", $f, "\n"),
        )
    };
}

/// The first text for weights as they are stored, or the second for paired ones.
macro_rules! by_form {
    (plain, $plain:expr, $paired:expr) => {
        $plain
    };
    (paired, $plain:expr, $paired:expr) => {
        $paired
    };
}

/// The loop takes this many groups a turn, and is entered part-way to take the remainder.
/// More would save 2% of the cycles, but outgrow the 1 KB flash cache of common parts.
const UNROLL: usize = 4;
/// The size of `group!`, plain and paired: 25 and 22 instructions of four bytes.
const GROUP_CODE_BYTES: [usize; 2] = [100, 88];

/// # Safety
/// The panel holds rows of `depth` values, at least four.
#[inline(always)]
pub unsafe fn multiply(depth: usize, first: usize, panel: &[u32], block: &Block) {
    let skipped_code = first_turn((depth - 1) / 4, UNROLL) * GROUP_CODE_BYTES[usize::from(block.is_paired)];
    let small_arguments = first_group(depth) | usize::from(block.zero_point as u8) << 8 | skipped_code << 16;
    let outputs: [_; LANES] = core::array::from_fn(|lane| block.output(first + lane));
    macro_rules! run {
        ($form:ident, $rounding:ident) => {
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
                by_form!($form, "", "ldr lr, [sp, #12]"),
                "ldr r4, [r12], #4",
                "ldr r7, [r12], #4",
                "str r12, [sp, #20]",
                group!($form, addends: ["r4", "r4", "r4", "r7", "r7", "r7"], first_filter: "ldr r8, [r0]", also: "ldrb lr, [sp, #16]"),
                by_form!($form, "add r0, lr", "adds r0, #4"),
                "ldr pc, [sp]",
                ".balign 4",
                "3: .rept 4",
                group!($form, addends: ["r2", "r3", "r4", "r5", "r6", "r7"], first_filter: "ldr r8, [r0], #4"),
                ".endr",
                "ldr r8, [sp, #8]",
                "cmp r1, r8",
                "bne 3b",
                // Requantize.
                by_form!($form, "", ".irp sum, r2, r3, r4, r5, r6, r7\n asrs \\sum, \\sum, #8\n .endr"),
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
    unsafe {
        match (block.is_paired, block.is_rectified) {
            (false, false) => run!(plain, exact),
            (false, true) => run!(plain, rectified),
            (true, false) => run!(paired, exact),
            (true, true) => run!(paired, rectified),
        }
    }
}

/// Like [`pack`], for int16 rows. What is left after their whole groups stays out of the panel.
#[inline(always)]
pub fn pack_wide(rows: [&[i16]; LANES], panel: &mut [u32]) {
    let [a, b, c] = rows.map(|row| row.as_chunks().0);
    for (((group, &a), &b), &c) in panel.as_chunks_mut().0.iter_mut().zip(a).zip(b).zip(c) {
        let [a, b, c] = [simd::deinterleave(a), simd::deinterleave(b), simd::deinterleave(c)];
        *group = [a[0], b[0], c[0], a[1], b[1], c[1]];
    }
}

/// # Safety
/// The panel holds the tile's rows, which have the `columns`. Those start at a multiple of four.
#[inline(always)]
pub unsafe fn multiply_wide(tile: &WideTile, panel: &[u32], columns: Range<usize>) -> WideSums {
    let (groups, [first, second]) = (columns.len() / 4, tile.filters.map(<[i8]>::as_ptr));
    let panel = panel.as_ptr().wrapping_add(columns.start / 4 * 2 * LANES);
    // SAFETY: the caller's.
    unsafe {
        let mut sums = tile.add_products(columns.start + 4 * groups..columns.end, [[0; LANES]; 2]);
        framed_asm!(
            [
                "r0": first.wrapping_add(columns.start),
                "r1": panel,
                "r2": panel.wrapping_add(groups * 2 * LANES),
                "r3": second.addr().wrapping_sub(first.addr()),
                "r4": first_turn(groups, UNROLL) * GROUP_CODE_BYTES[0] + 1,
                "lr": &raw mut sums,
            ] clobbers ["r5", "r8", "r9", "r10", "r11", "r12"],
            "adr r8, 3f",
            "add r8, r4",
            "ldm lr, {{r2-r7}}",
            "bx r8",
            ".balign 4",
            "3: .rept 4",
            group!(plain, addends: ["r2", "r3", "r4", "r5", "r6", "r7"], first_filter: "ldr r8, [r0], #4"),
            ".endr",
            "ldr r8, [sp, #8]",
            "cmp r1, r8",
            "bne 3b",
            "ldr lr, [sp, #52]",
            "stm lr, {{r2-r7}}",
        );
        sums
    }
}
