//! The matrix product of two rows and four filters at a time: 14 instructions for 128 products.
//!
//! Eight sums and six pointers leave no register to count with. So rows are read from their end, by a
//! predicated first group and then straight code that is entered part-way; only long rows loop.

use core::ops::Range;

use crate::backend::Matrix;
use crate::backend::arm_dsp::first_turn;
use crate::backend::tuned::Block;
use crate::backend::tuned::wide::{WideSums, WideTile};

/// Sixteen values of each row. `r1` and `r3` point at the rows, and `r5`, `r7`, `r9` and `r11` at the filters.
macro_rules! group {
    () => {
        concat!(
            "vldrb.u8 q0, [r1], #-16\n vldrb.u8 q2, [r5], #-16\n vmladava.s8 r0, q0, q2\n",
            "vldrb.u8 q1, [r3], #-16\n vmladava.s8 r8, q1, q2\n",
            "vldrb.u8 q3, [r7], #-16\n vmladava.s8 r2, q0, q3\n",
            "vldrb.u8 q2, [r9], #-16\n vmladava.s8 r10, q1, q3\n",
            "vldrb.u8 q3, [r11], #-16\n vmladava.s8 r4, q0, q2\n vmladava.s8 r12, q1, q2\n",
            "vmladava.s8 r6, q0, q3\n vmladava.s8 lr, q1, q3\n",
        )
    };
}

const UNROLL: usize = 8;
/// The size of `group!`: 14 instructions of four bytes.
const GROUP_CODE_BYTES: usize = 56;

/// What the assembly keeps on the stack, in this order.
#[repr(C)]
struct Frame {
    // Reloaded and advanced for every four filters.
    right_shifts: *const i8,
    outputs: [*mut i8; 2],
    bias: *const i32,
    mantissas: *const i32,
    // Reloaded with them.
    zero_point: i32,
    bias_end: *const i32,
    filter_step: usize,
    /// How far the pointers to the rows have moved by then.
    row_bytes: usize,
    /// Where to go after the first group, and after the straight code. They start as offsets in the code.
    entry: usize,
    exit: usize,
    /// How many times the straight code runs, and a counter for that.
    turns: [usize; 2],
}

#[inline(never)]
pub fn multiply(input: &Matrix<i8>, block: &Block) {
    let depth = input.depth();
    let whole_groups = (depth - 1) / 16;
    let last_group = 16 * whole_groups;
    let turns = whole_groups.div_ceil(UNROLL);
    for row in (0..input.rows()).step_by(2) {
        let frame = Frame {
            bias: block.bias,
            mantissas: block.mantissas,
            right_shifts: block.right_shifts,
            outputs: [block.output(row), block.output(row + 1)],
            zero_point: block.zero_point,
            bias_end: block.bias.wrapping_add(block.channels),
            filter_step: 4 * depth + last_group + 16,
            row_bytes: last_group + 16,
            entry: first_turn(whole_groups, UNROLL) * GROUP_CODE_BYTES + 1,
            exit: UNROLL * GROUP_CODE_BYTES + 1 + if turns > 1 { 4 } else { LOOP_CODE_BYTES },
            turns: [turns; 2],
        };
        /// The size of the code between the straight code's end and the scaling: 9 instructions of four bytes.
        const LOOP_CODE_BYTES: usize = 36;
        macro_rules! run {
            ($rounding:ident) => {
                core::arch::asm!(
                    // Copy the frame to the top of the stack.
                    "push {{r6, r7}}",
                    "vctp.8 r4",
                    "add r7, r5, r2\n add r9, r7, r2\n add r11, r9, r2",
                    "sub sp, #52",
                    "ldm r0!, {{r2, r4, r6, r8, r10, r12, lr}}",
                    "stm sp, {{r2, r4, r6, r8, r10, r12, lr}}",
                    "ldm r0, {{r2, r4, r6, r8, r10, r12}}",
                    "adr lr, 3f",
                    "add r6, lr\n add r8, lr",
                    "add r0, sp, #28",
                    "stm r0, {{r2, r4, r6, r8, r10, r12}}",
                    // Four filters.
                    "2: vpstttt",
                    "vldrbt.u8 q0, [r1], #-16\n vldrbt.u8 q2, [r5], #-16\n vldrbt.u8 q1, [r3], #-16\n vldrbt.u8 q3, [r7], #-16",
                    "vmladav.s8 r0, q0, q2\n vmladav.s8 r8, q1, q2\n vmladav.s8 r2, q0, q3\n vmladav.s8 r10, q1, q3",
                    "vpstt",
                    "vldrbt.u8 q2, [r9], #-16\n vldrbt.u8 q3, [r11], #-16",
                    "vmladav.s8 r4, q0, q2\n vmladav.s8 r12, q1, q2\n vmladav.s8 r6, q0, q3\n vmladav.s8 lr, q1, q3",
                    "ldr pc, [sp, #36]",
                    ".balign 4",
                    "3: .rept 8",
                    group!(),
                    ".endr",
                    "ldr.w pc, [sp, #40]",
                    // Only long rows come here. A vector register lends its room to the counter.
                    "vmov s0, r0",
                    "ldr.w r0, [sp, #48]",
                    "subs.w r0, r0, #1",
                    "str.w r0, [sp, #48]",
                    "vmov r0, s0",
                    "bne.w 3b",
                    "vldr s0, [sp, #44]",
                    "vstr s0, [sp, #48]",
                    // Requantize and store.
                    "vmov q0[2], q0[0], r0, r4\n vmov q0[3], q0[1], r2, r6",
                    "vmov q1[2], q1[0], r8, r12\n vmov q1[3], q1[1], r10, lr",
                    "ldm sp, {{r0, r2, r4, r6, r8, r10, r12, lr}}",
                    "vldrw.u32 q2, [r6], #16",
                    "vadd.i32 q0, q0, q2",
                    "vldrb.s32 q3, [r0], #4",
                    "vadd.i32 q1, q1, q2",
                    "vldrw.u32 q2, [r8], #16",
                    "vneg.s32 q3, q3",
                    scale_vector!($rounding, "q0", "q2", "q3", "q4"),
                    scale_vector!($rounding, "q1", "q2", "q3", "q2"),
                    "vqmovnb.s32 q0, q0\n vqmovnt.s32 q0, q1",
                    "vqadd.s16 q0, q0, r10",
                    "vqmovnb.s16 q0, q0",
                    "vstrb.32 q0, [r2], #4",
                    "vshr.u32 q0, q0, #16",
                    "vstrb.32 q0, [r4], #4",
                    "stm sp, {{r0, r2, r4, r6, r8}}",
                    "ldr r2, [sp, #32]",
                    "add r5, lr\n add r7, lr\n add r9, lr\n add r11, lr\n add r1, r2\n add r3, r2",
                    "cmp r6, r12",
                    "bne 2b",
                    "add sp, #52",
                    "pop {{r6, r7}}",
                    inout("r0") &raw const frame => _,
                    inout("r1") input.row(row).as_ptr().wrapping_add(last_group) => _,
                    inout("r2") depth => _,
                    inout("r3") input.row(row + 1).as_ptr().wrapping_add(last_group) => _,
                    inout("r4") depth - last_group => _,
                    inout("r5") block.weights.wrapping_add(last_group) => _,
                    out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _, out("lr") _,
                    out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _,
                    out("d5") _, out("d6") _, out("d7") _, out("d8") _, out("d9") _,
                )
            };
        }
        // SAFETY: the block and the rows are in bounds, and the predicate keeps reads from passing their ends.
        unsafe { if block.is_rectified { run!(rectified) } else { run!(exact) } };
    }
}

/// Three int16 rows and two filters: 12 instructions for 48 products.
///
/// # Safety
/// The tile has the `columns`, and there is one.
#[inline(always)]
pub unsafe fn multiply_wide(WideTile { rows, filters }: &WideTile, columns: Range<usize>) -> WideSums {
    let [mut first, mut second] = [[0; 3]; 2];
    // SAFETY: the caller's. The loop predicates its last turn.
    unsafe {
        vector_asm!(
            "dlstp.16 lr, r12\n mov r12, r0",
            "2: vldrb.s16 q0, [r1], #8\n vldrh.u16 q2, [r5], #16\n vmladava.s16 r0, q2, q0",
            "vldrb.s16 q1, [r3], #8\n vmladava.s16 r8, q2, q1",
            "vldrh.u16 q3, [r9], #16\n vmladava.s16 r2, q3, q0",
            "vldrh.u16 q2, [r11], #16\n vmladava.s16 r10, q3, q1",
            "vmladava.s16 r4, q2, q0\n vmladava.s16 r12, q2, q1",
            "letp lr, 2b",
            inout("r0") first[0], inout("r2") first[1], inout("r4") first[2],
            inout("r8") second[0], inout("r10") second[1], inout("r12") columns.len() => second[2],
            inout("r1") filters[0].as_ptr().add(columns.start) => _,
            inout("r3") filters[1].as_ptr().add(columns.start) => _,
            inout("r5") rows[0].as_ptr().add(columns.start) => _,
            inout("r9") rows[1].as_ptr().add(columns.start) => _,
            inout("r11") rows[2].as_ptr().add(columns.start) => _,
        );
    }
    [first, second]
}
