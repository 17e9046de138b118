//! The matrix product of four rows and one filter at a time, with two products in each multiplication.
//!
//! For values `x, y` and weights `a, b`, the word `(x - y * 2^16) * (b - a * 2^16)` is `xb - (xa + yb) * 2^16`.
//! Shifting it down with rounding leaves the negated sum, which just fits in 16 bits.
//!
//! If the depth is odd, the *first* pair of values is the short one, so no read passes the end of the weights.

use crate::backend::tuned::Block;
use crate::backend::{Matrix, scalar};

const LANES: usize = 4;

#[inline(never)]
pub fn pack(input: &Matrix<i8>, first: usize, panel: &mut [u32]) {
    let groups = panel.as_chunks_mut::<LANES>().0;
    for lane in 0..LANES {
        let (head, pairs) = input.row(first + lane).as_rchunks::<2>();
        let (head_group, groups) = groups.split_at_mut(head.len());
        head_group.iter_mut().zip(head).for_each(|(group, &x)| group[lane] = i32::from(x).cast_unsigned());
        for (group, &[x, y]) in groups.iter_mut().zip(pairs) {
            group[lane] = i32::from(x).wrapping_sub(i32::from(y) << 16).cast_unsigned();
        }
    }
}

/// Two values of each row, with the weights `$offset` past `r12`. The sums are in `r4` to `r7`.
macro_rules! pair {
    ($offset:literal) => {
        concat!(
            concat!("mov r2, r12\n ldrb r1, [r2, #", $offset, "]\n ldrb r3, [r2, #", $offset, "+1]\n"),
            "sxtb r3, r3\n lsls r1, r1, #24\n asrs r1, r1, #8\n subs r1, r3, r1\n",
            pair!("r4", "r5"),
            pair!("r6", "r7"),
        )
    };
    ($first:literal, $second:literal) => {
        concat!(
            "ldm r0!, {{r2, r3}}\n",
            concat!("muls r2, r1, r2\n asrs r2, r2, #16\n adcs ", $first, ", r2\n"),
            concat!("muls r3, r1, r3\n asrs r3, r3, #16\n adcs ", $second, ", r3\n"),
        )
    };
}

/// # Safety
/// The panel holds rows of `depth` values, at least two.
#[inline(never)]
pub unsafe fn multiply(depth: usize, first: usize, panel: &[u32], block: &Block) {
    let pairs = depth.div_ceil(2);
    // Single pairs come first, until a multiple of four is left. A short pair is among them.
    let singles = if depth % 2 == 1 { (pairs - 1) % 4 + 1 } else { pairs % 4 };
    let outputs: [_; LANES] = core::array::from_fn(|lane| block.output(first + lane));
    for channel in 0..block.channels {
        let mut negated = [0i32; LANES];
        // SAFETY: the caller's and the block's.
        unsafe {
            core::arch::asm!(
                "push {{r6, r7}}",
                "mov r8, r1\n mov r9, r2\n mov r10, r3\n mov r12, r5",
                "movs r5, r4\n movs r6, r4\n movs r7, r4",
                "cmp r0, r8",
                "beq 3f",
                "2:",
                pair!("0"),
                "add r12, r10\n movs r2, #2\n mov r10, r2",
                "cmp r0, r8",
                "bne 2b",
                "cmp r0, r9",
                "beq 4f",
                "3:",
                pair!("0"), pair!("2"), pair!("4"), pair!("6"),
                "movs r2, #8\n add r12, r2",
                "cmp r0, r9",
                "bne 3b",
                "4: movs r2, r6\n movs r3, r7",
                "pop {{r6, r7}}",
                inout("r0") panel.as_ptr() => _,
                // The ends of the single pairs and of the panel, and how many weights the first pair takes.
                inout("r1") panel.as_ptr().wrapping_add(singles * LANES) => _,
                inout("r2") panel.as_ptr_range().end => negated[2],
                inout("r3") 2 - depth % 2 => negated[3],
                inout("r4") block.bias.add(channel).read().wrapping_neg() => negated[0],
                inout("r5") block.weights.add(channel * depth) => negated[1],
                out("r8") _, out("r9") _, out("r10") _, out("r12") _,
            );
            let scaler = scalar::scaler(block, channel);
            for (output, negated) in outputs.iter().zip(negated) {
                output.add(channel).write(scaler.to_int8(negated.wrapping_neg(), block.is_rectified));
            }
        }
    }
}
