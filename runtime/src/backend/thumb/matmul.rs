//! The matrix product of six rows and one filter at a time: 16 cycles for 6 products.

use crate::backend::scalar::matmul::{self, STARTS, Words};
use crate::backend::tuned::Block;

/// Adds the products of a column at `r0` and the weight at index `r2` to `r8` to `r11`, and counts up towards zero.
macro_rules! column {
    () => {
        concat!(
            "ldm r0!, {{r4-r7}}\n ldrsb r3, [r1, r2]\n",
            "muls r4, r3, r4\n muls r5, r3, r5\n muls r6, r3, r6\n muls r7, r3, r7\n",
            "add r8, r4\n add r9, r5\n add r10, r6\n add r11, r7\n adds r2, #1\n",
        )
    };
}

/// The loop takes this many values a turn, and is entered part-way to take the remainder.
const UNROLL: usize = 8;
/// The size of `column!`: 11 instructions of two bytes.
const COLUMN_CODE_BYTES: usize = 22;

/// # Safety
/// The panel holds rows of `depth` values.
#[inline(never)]
pub unsafe fn multiply(depth: usize, first: usize, panel: &[u32], block: &Block) {
    let accumulate = |columns: *const Words, len: usize, weights: *const i8| {
        let mut totals = [0; 4];
        // SAFETY: there are `len` columns and weights, and the weights are indexed from their end.
        unsafe {
            core::arch::asm!(
                "mov r12, r7\n mov lr, r6",
                "mov r8, r4\n mov r9, r5\n mov r10, r4\n mov r11, r5",
                // The program counter reads four bytes ahead.
                "add pc, r3\n nop",
                "2:", column!(), column!(), column!(), column!(), column!(), column!(), column!(), column!(),
                "bne 2b",
                "mov r0, r8\n mov r1, r9\n mov r2, r10\n mov r3, r11",
                "mov r7, r12\n mov r6, lr",
                inout("r0") columns => totals[0],
                inout("r1") weights.add(len) => totals[1],
                inout("r2") len.wrapping_neg() => totals[2],
                inout("r3") len.wrapping_neg() % UNROLL * COLUMN_CODE_BYTES => totals[3],
                inout("r4") STARTS[0] => _,
                inout("r5") STARTS[1] => _,
                out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _, out("lr") _,
                options(nostack, readonly),
            );
        }
        [totals]
    };
    // SAFETY: the caller's.
    unsafe { matmul::multiply(depth, first, panel, block, accumulate) };
}
