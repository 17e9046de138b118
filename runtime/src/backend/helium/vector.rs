//! The matrix-vector product.

use crate::backend::Packing;
use crate::backend::arm_dsp::first_turn;
use crate::backend::tuned::in_fours;

/// Four rows at a time, as the file stores them.
#[inline]
pub fn dot_rows(input: &[i8], zero_point: i32, weights: &[i8], starts: &[i32], sums: &mut [i32]) {
    in_fours(input.len(), weights, starts, sums, |weights, stride, starts| {
        macro_rules! accumulate {
            ($starts:expr, $load_input:literal, $instruction:literal, $operands:literal) => {{
                let mut sums: [i32; 4] = $starts;
                // SAFETY: `in_fours` checked the rows, and the loop predicates its last turn.
                unsafe {
                    vector_asm!(
                        "dlstp.8 lr, r12",
                        concat!("2: ", $load_input),
                        concat!("vldrb.u8 q1, [r3], #16\n", $instruction, " r0, ", $operands),
                        concat!("vldrb.u8 q1, [r5], #16\n", $instruction, " r2, ", $operands),
                        concat!("vldrb.u8 q1, [r9], #16\n", $instruction, " r4, ", $operands),
                        concat!("vldrb.u8 q1, [r11], #16\n", $instruction, " r8, ", $operands),
                        "letp lr, 2b",
                        inout("r0") sums[0], inout("r2") sums[1], inout("r4") sums[2], inout("r8") sums[3],
                        inout("r1") input.as_ptr() => _,
                        inout("r3") weights => _,
                        inout("r5") weights.wrapping_add(stride) => _,
                        inout("r9") weights.wrapping_add(2 * stride) => _,
                        inout("r11") weights.wrapping_add(3 * stride) => _,
                        in("r12") input.len(),
                    );
                }
                sums
            }};
        }
        let sums = accumulate!(starts, "vldrb.u8 q0, [r1], #16", "vmladava.s8", "q0, q1");
        if zero_point == 0 {
            return sums;
        }
        let totals = accumulate!([0; 4], "", "vaddva.s8", "q1");
        core::array::from_fn(|row| sums[row].wrapping_sub(totals[row].wrapping_mul(zero_point)))
    });
}

/// Adds the products of `q0` and a block's next weights to the eight even registers.
macro_rules! block {
    () => {
        block!("r0", "r2", "r4", "r6", "r8", "r10", "r12", "lr")
    };
    ($($sum:literal),*) => {
        concat!($("vldrb.u8 q1, [r3], #16\n vmladava.s8 ", $sum, ", q0, q1\n"),*)
    };
}

/// Eight rows at a time: 17 instructions for 128 products.
#[inline(never)]
pub fn dot_packed(input: &[i8], packed: &[i8], starts: &[i32], sums: &mut [i32]) {
    const UNROLL: usize = 8;
    /// The size of the code for a group: 17 instructions of four bytes.
    const GROUP_CODE_BYTES: usize = 68;
    assert!(!input.is_empty() && !sums.is_empty() && sums.len().is_multiple_of(Packing::BLOCK));
    let whole_groups = (input.len() - 1) / 16;
    assert!(starts.len() == sums.len() && packed.len() == sums.len() * 16 * (whole_groups + 1));
    // SAFETY: checked above. The predicate keeps the last read of the input from passing its end.
    unsafe {
        core::arch::asm!(
            "push {{r0, r1, r6, r7}}",
            "vctp.8 r4",
            "vpst",
            "vldrbt.u8 q2, [r5]",
            "adr r7, 3f",
            "add r7, r2",
            // A block.
            "2: ldm r9!, {{r0, r2, r4, r6, r8, r10, r12, lr}}",
            "bx r7",
            ".balign 4",
            "3: .rept 8",
            "vldrb.u8 q0, [r1], #16",
            block!(),
            ".endr",
            "cmp r1, r5",
            "bne 3b",
            "vmov q0, q2",
            block!(),
            "stm r11!, {{r0, r2, r4, r6, r8, r10, r12, lr}}",
            "ldrd r0, r1, [sp]",
            "cmp r11, r0",
            "bne 2b",
            "pop {{r0, r1, r6, r7}}",
            inout("r0") sums.as_ptr_range().end => _,
            inout("r1") input.as_ptr() => _,
            inout("r2") first_turn(whole_groups, UNROLL) * GROUP_CODE_BYTES + 1 => _,
            inout("r3") packed.as_ptr() => _,
            inout("r4") input.len() - 16 * whole_groups => _,
            in("r5") input.as_ptr().wrapping_add(16 * whole_groups),
            inout("r9") starts.as_ptr() => _,
            inout("r11") sums.as_mut_ptr() => _,
            out("r8") _, out("r10") _, out("r12") _, out("lr") _,
            out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _, out("d5") _,
        );
    }
}
