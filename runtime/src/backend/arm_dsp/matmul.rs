//! The matrix product of three pixels and two filters at a time: 27 cycles for 24 products.
//!
//! The panel has a group of six words for every four positions of a patch: each lane's even pair, then each
//! lane's odd pair. If the depth is no multiple of four, the *first* group is the short one. The weights
//! that it reads beyond its share meet zeros, and no read passes the end of the weights.

use core::arch::asm;

use super::{for_large_multipliers, simd};
use crate::ops::linear::{Arithmetic, Filter};

const LANES: usize = 3;
type Group = [u32; 2 * LANES];

#[inline(always)]
pub fn pack(values: &[i8], zero_point: i32, panel: &mut [u32], lane: usize, at: usize) {
    let (head, words) = values.as_rchunks::<4>();
    let mut groups = &mut panel.as_chunks_mut().0[at / 4..];
    let offsets = simd::offsets(zero_point);
    assert!(lane < LANES);
    if !head.is_empty() {
        let bytes = core::array::from_fn(|index| head.get(index).copied().unwrap_or(zero_point as i8));
        let first: &mut Group = &mut groups[0];
        [first[lane], first[LANES + lane]] = simd::widen(bytes, offsets);
        groups = &mut groups[1..];
    }
    let groups = &mut groups[..words.len()];
    // SAFETY: there is a group for each word, and `lane` is one of its lanes.
    unsafe {
        asm!(
            "lsrs {count}, {count}, #1",
            "bcc 2f",
            "ldr {a}, [{from}], #4",
            "sxtab16 {wide}, {offsets}, {a}, ror #8",
            "str {wide}, [{to}, #12]",
            "sxtab16 {wide}, {offsets}, {a}",
            "str {wide}, [{to}], #24",
            "2: beq 4f",
            "3: ldr {a}, [{from}], #4",
            "ldr {b}, [{from}], #4",
            "sxtab16 {wide}, {offsets}, {b}, ror #8",
            "str {wide}, [{to}, #36]",
            "sxtab16 {wide}, {offsets}, {b}",
            "str {wide}, [{to}, #24]",
            "sxtab16 {wide}, {offsets}, {a}, ror #8",
            "str {wide}, [{to}, #12]",
            "sxtab16 {wide}, {offsets}, {a}",
            "str {wide}, [{to}], #48",
            "subs {count}, #1",
            "bne 3b",
            "4:",
            count = inout(reg) words.len() => _,
            from = inout(reg) words.as_ptr() => _,
            to = inout(reg) groups.as_mut_ptr().cast::<u32>().wrapping_add(lane) => _,
            offsets = in(reg) offsets,
            a = out(reg) _,
            b = out(reg) _,
            wide = out(reg) _,
            options(nostack),
        );
    }
}

#[inline]
pub fn clear(panel: &mut [u32], lane: usize) {
    assert!(lane < LANES);
    for group in panel.as_chunks_mut::<{ 2 * LANES }>().0 {
        [group[lane], group[LANES + lane]] = [0, 0];
    }
}

#[inline(always)]
pub fn multiply(panel: &[u32], lanes: usize, filter: &Filter<i8>, output: &mut [i8], stride: usize) {
    let (groups, channels) = (panel.as_chunks().0, filter.channels());
    let depth = filter.weights.len() / channels;
    let is_tuned = depth >= 4 && channels >= 2;
    if is_tuned {
        multiply_pairs(groups, lanes, filter, depth, output, stride);
    }
    if !is_tuned || channels % 2 == 1 || filter.has_large_multiplier {
        let mut redo = |channel| multiply_one(groups, lanes, filter, channel, output, stride);
        (if is_tuned { channels & !1 } else { 0 }..channels).for_each(&mut redo);
        for_large_multipliers(filter, redo);
    }
}

/// One channel, for any depth and multiplier.
#[inline(never)]
fn multiply_one(
    groups: &[Group],
    lanes: usize,
    filter: &Filter<i8>,
    channel: usize,
    output: &mut [i8],
    stride: usize,
) {
    let depth = filter.weights.len() / filter.channels();
    let (head, words) = filter.weights[channel * depth..][..depth].as_rchunks();
    let head =
        (!head.is_empty()).then(|| core::array::from_fn(|index| head.get(index).copied().unwrap_or(0)));
    let mut sums = [filter.bias[channel]; LANES];
    for (weights, group) in head.iter().chain(words).zip(groups) {
        sums = core::array::from_fn(|lane| {
            simd::multiply_add(sums[lane], [group[lane], group[LANES + lane]], *weights)
        });
    }
    for (lane, sum) in sums.into_iter().enumerate().take(lanes) {
        output[lane * stride + channel] = i8::finish(sum, filter, channel);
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

/// Every channel but an odd last one.
#[inline(always)]
fn multiply_pairs(
    groups: &[Group],
    lanes: usize,
    filter: &Filter<i8>,
    depth: usize,
    output: &mut [i8],
    stride: usize,
) {
    let channels = filter.channels();
    // Lanes that are not in use write over the ones that are, before those are written.
    let offsets = [1, 2].map(|lane: usize| lane.min(lanes - 1) * stride);
    assert!(groups.len() == depth.div_ceil(4) && offsets[1] + channels <= output.len());
    assert!(filter.mantissas.len() == channels && filter.right_shifts.len() == channels);
    let first_group_weights = (depth - 1) % 4 + 1;
    let skipped_code = match groups.len() - 1 {
        0 => UNROLL,
        rest => rest.wrapping_neg() % UNROLL,
    } * GROUP_CODE_BYTES;
    let small_arguments =
        u32::from_le_bytes([first_group_weights as u8, filter.output_zero_point as u8, 0, 0])
            | (skipped_code as u32) << 16;
    let output = output.as_mut_ptr();
    // SAFETY: the assertions cover the panel, the multipliers and the output. Each row of weights has
    // `depth` bytes, at least 4, and is read in words that start at its start and end at its end.
    unsafe {
        framed_asm!(
            [
                "r0": filter.weights.as_ptr(),
                "r1": groups.as_ptr(),
                "r2": groups.as_ptr_range().end,
                "r3": depth,
                "r4": small_arguments,
                "r5": filter.bias.as_ptr(),
                "r8": filter.mantissas.as_ptr(),
                "r9": filter.right_shifts.as_ptr(),
                "r10": output,
                "r11": offsets[0],
                "r12": offsets[1],
                "lr": output.wrapping_add(channels & !1),
            ],
            // The address at which to enter the loop takes the place of r0.
            "adr r6, 3f",
            "add r6, r6, r4, lsr #16",
            "adds r6, #1",
            "str r6, [sp]",
            // A pair of filters. The first group adds to the biases.
            "2: ldr r8, [sp, #20]",
            "ldr r1, [sp, #4]",
            "ldr r4, [r8], #4",
            "ldr r7, [r8], #4",
            "str r8, [sp, #20]",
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
            requantize!("r2", "r11", "r12", "r10"),
            requantize!("r3", "r11", "r12", "r10"),
            requantize!("r4", "r11", "r12", "r10"),
            "lsl lr, lr, #1",
            "lsr r12, r12, #8",
            requantize!("r5", "lr", "r12", "r10"),
            requantize!("r6", "lr", "r12", "r10"),
            requantize!("r7", "lr", "r12", "r10"),
            // Store, and step over the second filter.
            "ldr r1, [sp, #40]",
            "ldr r8, [sp, #44]",
            "ldr r9, [sp, #48]",
            "ldr r10, [sp, #12]",
            "ldr r11, [sp, #52]",
            "strb r4, [r9, r1]",
            "add r9, r1",
            "add r8, r1",
            "add r0, r10",
            "strb r7, [r9, #1]",
            "strb r3, [r8]",
            "strb r6, [r8, #1]",
            "strb r5, [r1, #1]",
            "strb r2, [r1], #2",
            "str r1, [sp, #40]",
            "cmp r1, r11",
            "bne 2b",
        );
    }
}
