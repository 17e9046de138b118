//! The matrix-vector product.

use core::arch::asm;

use crate::backend::scalar::vector;
use crate::backend::tuned::in_fours;

/// Adds the value at index `r5` times each row's weight there to `r8` to `r11`, and counts up towards zero.
/// `$centre` takes the zero point off the value in `r6`, and may skip its products.
macro_rules! column {
    ($centre:literal) => {
        concat!(
            concat!("ldrsb r6, [r4, r5]\n", $centre, "\n"),
            "ldrsb r7, [r0, r5]\n muls r7, r6, r7\n add r8, r7\n",
            "ldrsb r7, [r1, r5]\n muls r7, r6, r7\n add r9, r7\n",
            "ldrsb r7, [r2, r5]\n muls r7, r6, r7\n add r10, r7\n",
            "ldrsb r7, [r3, r5]\n muls r7, r6, r7\n add r11, r7\n",
            "9: adds r5, #1\n",
        )
    };
}

/// Four rows at a time, as the file stores them.
#[inline]
pub fn dot_rows(input: &[i8], zero_point: i32, weights: &[i8], starts: &[i32], sums: &mut [i32]) {
    let depth = input.len();
    in_fours(depth, weights, starts, sums, |rows, stride, [a, b, c, d]| {
        let arguments = [a, b, c, d, -zero_point, depth.wrapping_neg() as i32];
        let mut sums = [0; 4];
        let end = |row: usize| rows.wrapping_add(row * stride + depth);
        macro_rules! run {
            ($centre:literal) => {
                asm!(
                    "push {{r6, r7}}",
                    load_sums!(),
                    "ldr r6, [r5]\n mov r12, r6\n ldr r5, [r5, #4]",
                    // Single columns until a multiple of four is left.
                    "lsls r6, r5, #30",
                    "beq 3f",
                    "2:",
                    column!($centre),
                    "beq 4f",
                    "lsls r6, r5, #30",
                    "bne 2b",
                    "3:",
                    column!($centre), column!($centre), column!($centre), column!($centre),
                    "bne 3b",
                    "4:",
                    return_sums!(),
                    inout("r0") end(0) => sums[0], inout("r1") end(1) => sums[1],
                    inout("r2") end(2) => sums[2], inout("r3") end(3) => sums[3],
                    in("r4") input.as_ptr_range().end,
                    inout("r5") arguments.as_ptr() => _,
                    out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _,
                )
            };
        }
        // SAFETY: `in_fours` checked the rows, which are indexed from their ends.
        unsafe {
            // This zero point marks rectified values, of which many are zero.
            if zero_point == -128 { run!("adds r6, #128\n beq 9f") } else { run!("add r6, r12") }
        }
        sums
    });
}

/// Adds the products of the value at index `r2` and its words to `r8` to `r11`, and counts up towards zero.
macro_rules! packed_column {
    () => {
        concat!(
            "ldm r0!, {{r4, r5}}\n ldrsb r3, [r1, r2]\n adds r3, #128\n beq 9f\n",
            "lsrs r6, r4, #{shift}\n bics r4, r7\n muls r4, r3, r4\n muls r6, r3, r6\n add r8, r4\n add r9, r6\n",
            "lsrs r6, r5, #{shift}\n bics r5, r7\n muls r5, r3, r5\n muls r6, r3, r6\n add r10, r5\n add r11, r6\n",
            "9: adds r2, #1\n",
        )
    };
}

/// Six rows at a time: 20 cycles for 6 products.
#[inline(never)]
pub fn dot_packed(input: &[i8], packed: &[i8], starts: &[i32], sums: &mut [i32]) {
    /// The loop takes this many values a turn, and is entered part-way to take the remainder.
    const UNROLL: usize = 4;
    /// The size of `packed_column!`: 17 instructions of two bytes.
    const COLUMN_CODE_BYTES: usize = 34;
    vector::dot_packed(input, packed, starts, sums, |values, words, first| {
        let [mut a, mut b] = [[0; 2]; 2];
        // SAFETY: there are two words for each value, and the values are indexed from their end.
        unsafe {
            asm!(
                "push {{r6, r7}}",
                "mov r8, r4\n mov r9, r5\n mov r10, r4\n mov r11, r5",
                "movs r7, #0xff\n lsls r7, r7, #{shift}",
                // The program counter reads four bytes ahead.
                "add pc, r3\n nop",
                "2:", packed_column!(), packed_column!(), packed_column!(), packed_column!(),
                "bne 2b",
                return_sums!(),
                inout("r0") words => a[0],
                inout("r1") values.as_ptr_range().end => a[1],
                inout("r2") values.len().wrapping_neg() => b[0],
                inout("r3") values.len().wrapping_neg() % UNROLL * COLUMN_CODE_BYTES => b[1],
                inout("r4") first[0] => _,
                inout("r5") first[1] => _,
                out("r8") _, out("r9") _, out("r10") _, out("r11") _,
                shift = const vector::SHIFT,
            );
        }
        [a, b]
    });
}
