//! The matrix product of six rows and two filters at a time, with two products in each multiplication.
//!
//! A word of the panel holds two rows' values as `a + b * 2^16`. Times a weight, each half is a product, and
//! each half has room for the sum of two. With an offset that makes both positive, the word is added to one
//! total and its upper half to another, from which both sums follow.
//!
//! If the depth is odd, the *first* pair of values is the short one, so no read passes the end of the weights.

use super::byte;
use crate::backend::tuned::Block;
use crate::backend::{Matrix, scalar};

/// Words for each value of a row.
const WORDS: usize = 3;
/// The least sum of two products, negated.
const OFFSET: i32 = 2 * 128 * 127;

/// # Safety
/// The panel has the tile's size.
#[inline(always)]
pub unsafe fn pack(input: &Matrix<i8>, first: usize, panel: &mut [u32]) {
    let mut rows: [_; 2 * WORDS] = core::array::from_fn(|lane| input.row(first + lane).as_ptr());
    let words = |rows: &[*const i8; 2 * WORDS], index| -> [u32; WORDS] {
        // SAFETY: each row is read only as far as the depth.
        core::array::from_fn(|word| unsafe {
            byte(rows[2 * word], index) + (byte(rows[2 * word + 1], index) << 16)
        } as u32)
    };
    let mut pairs = panel.as_chunks_mut::<WORDS>().0.as_chunks_mut::<2>().0.iter_mut();
    if input.depth() % 2 == 1
        && let Some(pair) = pairs.next()
    {
        *pair = [words(&rows, 0), [0; WORDS]];
        rows = rows.map(|row| row.wrapping_add(1));
    }
    for pair in pairs {
        *pair = [words(&rows, 0), words(&rows, 1)];
        rows = rows.map(|row| row.wrapping_add(2));
    }
}

/// Adds the products of one word of two values and of the weights `$a` and `$b` to two totals.
macro_rules! products {
    ($a:literal, $b:literal, $total:literal, $upper:literal) => {
        concat!(
            concat!(
                "mul {t}, {x}, {",
                $a,
                "}\n mul {u}, {y}, {",
                $b,
                "}\n add {t}, {t}, {offsets}\n add {t}, {t}, {u}\n"
            ),
            concat!(
                "add {",
                $total,
                "}, {",
                $total,
                "}, {t}\n srli {t}, {t}, 16\n add {",
                $upper,
                "}, {",
                $upper,
                "}, {t}\n"
            ),
        )
    };
}

/// Two values of each row: pair `$index` of this turn of the loop.
macro_rules! pair {
    ($index:literal) => {
        concat!(
            concat!("lb {a}, 2*", $index, "({first})\n lb {b}, 2*", $index, "+1({first})\n"),
            concat!("lb {c}, 2*", $index, "({second})\n lb {d}, 2*", $index, "+1({second})\n"),
            pair!($index, "0", "s0", "h0", "s3", "h3"),
            pair!($index, "4", "s1", "h1", "s4", "h4"),
            pair!($index, "8", "s2", "h2", "s5", "h5"),
        )
    };
    ($index:literal, $word:literal, $s:literal, $h:literal, $second_s:literal, $second_h:literal) => {
        concat!(
            concat!(
                "lw {x}, 24*",
                $index,
                "+",
                $word,
                "({panel})\n lw {y}, 24*",
                $index,
                "+12+",
                $word,
                "({panel})\n"
            ),
            products!("a", "b", $s, $h),
            products!("c", "d", $second_s, $second_h),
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
    let excess = OFFSET.wrapping_mul(pairs as i32);
    let outputs: [_; 2 * WORDS] = core::array::from_fn(|lane| block.output(first + lane));
    for channel in (0..block.channels).step_by(2) {
        let (mut totals, mut uppers) = ([0i32; 2 * WORDS], [0i32; 2 * WORDS]);
        let weights = block.weights.wrapping_add(channel * depth);
        // SAFETY: the caller's and the block's.
        unsafe {
            core::arch::asm!(
                "addi sp, sp, -16",
                "sw {x}, 0(sp)\n sw {y}, 4(sp)",
                "beq {panel}, {x}, 3f",
                "sw {t}, 8(sp)",
                "2:",
                pair!("0"),
                "lw {t}, 8(sp)\n li {u}, 2\n sw {u}, 8(sp)\n lw {x}, 0(sp)",
                "add {first}, {first}, {t}\n add {second}, {second}, {t}\n addi {panel}, {panel}, 24",
                "bne {panel}, {x}, 2b",
                "lw {y}, 4(sp)",
                "beq {panel}, {y}, 4f",
                "3:",
                pair!("0"),
                pair!("1"),
                pair!("2"),
                pair!("3"),
                "lw {y}, 4(sp)",
                "addi {first}, {first}, 8\n addi {second}, {second}, 8\n addi {panel}, {panel}, 96",
                "bne {panel}, {y}, 3b",
                "4: addi sp, sp, 16",
                s0 = inout(reg) totals[0], s1 = inout(reg) totals[1], s2 = inout(reg) totals[2],
                s3 = inout(reg) totals[3], s4 = inout(reg) totals[4], s5 = inout(reg) totals[5],
                h0 = inout(reg) uppers[0], h1 = inout(reg) uppers[1], h2 = inout(reg) uppers[2],
                h3 = inout(reg) uppers[3], h4 = inout(reg) uppers[4], h5 = inout(reg) uppers[5],
                panel = inout(reg) panel.as_ptr() => _,
                first = inout(reg) weights => _,
                second = inout(reg) weights.add(depth) => _,
                offsets = in(reg) OFFSET * 0x1_0001,
                // The ends of the single pairs and of the panel, and how many weights the first pair takes.
                x = inout(reg) panel.as_ptr().wrapping_add(singles * 2 * WORDS) => _,
                y = inout(reg) panel.as_ptr_range().end => _,
                t = inout(reg) 2 - depth % 2 => _,
                u = out(reg) _, a = out(reg) _, b = out(reg) _, c = out(reg) _, d = out(reg) _,
            );
            for filter in 0..2 {
                let (scaler, start) = (
                    scalar::scaler(block, channel + filter),
                    block.bias.add(channel + filter).read().wrapping_sub(excess),
                );
                for word in 0..WORDS {
                    let (total, upper) = (totals[filter * WORDS + word], uppers[filter * WORDS + word]);
                    for (half, sum) in [total.wrapping_sub(upper << 16), upper].into_iter().enumerate() {
                        outputs[2 * word + half]
                            .add(channel + filter)
                            .write(scaler.to_int8(sum.wrapping_add(start), block.is_rectified));
                    }
                }
            }
        }
    }
}
