//! The matrix product of six rows and four filters at a time: 40 instructions for 24 products.

use crate::backend::scalar::matmul::{self, STARTS, Words};
use crate::backend::tuned::Block;

/// `$count` values of each row, from the panel at `a0` and the filters at `a1` to `a4`. The weights go to `t0` to `t2`
/// and `ra`. The totals are in `x16` to `x31`, four for each filter.
macro_rules! columns {
    ($count:literal) => {
        concat!(
            concat!(".set .Lcolumn, 0\n .rept ", $count, "\n"),
            "lb t0, .Lcolumn(a1)\n lw s0, 16*.Lcolumn(a0)\n",
            "lb t1, .Lcolumn(a2)\n lb t2, .Lcolumn(a3)\n lb ra, .Lcolumn(a4)\n",
            word!("x16", "x20", "x24", "x28", "lw s0, 16*.Lcolumn+4(a0)"),
            word!("x17", "x21", "x25", "x29", "lw s0, 16*.Lcolumn+8(a0)"),
            word!("x18", "x22", "x26", "x30", "lw s0, 16*.Lcolumn+12(a0)"),
            word!("x19", "x23", "x27", "x31", ""),
            ".set .Lcolumn, .Lcolumn + 1\n .endr\n",
            concat!(".irp filter, a1, a2, a3, a4\n addi \\filter, \\filter, ", $count, "\n .endr\n"),
            concat!("addi a0, a0, 16*", $count, "\n"),
        )
    };
}

/// Adds the products of the word in `s0` to four totals. No instruction needs the result of the one before it.
macro_rules! word {
    ($a:literal, $b:literal, $c:literal, $d:literal, $load_next:literal) => {
        concat!(
            "mul s1, s0, t0\n mul a5, s0, t1\n",
            concat!("add ", $a, ", ", $a, ", s1\n add ", $b, ", ", $b, ", a5\n"),
            concat!("mul s1, s0, t2\n mul a5, s0, ra\n", $load_next, "\n"),
            concat!("add ", $c, ", ", $c, ", s1\n add ", $d, ", ", $d, ", a5\n"),
        )
    };
}

/// # Safety
/// The panel holds rows of `depth` values.
#[inline(never)]
pub unsafe fn multiply(depth: usize, first: usize, panel: &[u32], block: &Block) {
    let accumulate = |columns: *const Words, len: usize, weights: *const i8| {
        let [mut a, mut b, mut c, mut d] = [[STARTS[0], STARTS[1], STARTS[0], STARTS[1]]; 4];
        // SAFETY: there are `len` columns, and as many weights of four filters.
        unsafe {
            core::arch::asm!(
                "addi sp, sp, -16\n sw s0, 0(sp)\n sw s1, 4(sp)\n sw t0, 8(sp)\n sw t1, 12(sp)",
                "beq a0, t0, 3f",
                "2:", columns!(8), "lw t0, 8(sp)\n bne a0, t0, 2b",
                "lw t1, 12(sp)\n beq a0, t1, 4f",
                "3:", columns!(1), "lw t1, 12(sp)\n bne a0, t1, 3b",
                "4: lw s0, 0(sp)\n lw s1, 4(sp)\n addi sp, sp, 16",
                inout("x16") a[0], inout("x17") a[1], inout("x18") a[2], inout("x19") a[3],
                inout("x20") b[0], inout("x21") b[1], inout("x22") b[2], inout("x23") b[3],
                inout("x24") c[0], inout("x25") c[1], inout("x26") c[2], inout("x27") c[3],
                inout("x28") d[0], inout("x29") d[1], inout("x30") d[2], inout("x31") d[3],
                inout("a0") columns => _,
                inout("a1") weights => _,
                inout("a2") weights.add(depth) => _,
                inout("a3") weights.add(2 * depth) => _,
                inout("a4") weights.add(3 * depth) => _,
                // The ends of the columns that come eight at a time, and of all.
                inout("t0") columns.add(len & !7) => _,
                inout("t1") columns.add(len) => _,
                out("t2") _, out("ra") _, out("a5") _,
            );
        }
        [a, b, c, d]
    };
    // SAFETY: the caller's.
    unsafe { matmul::multiply(depth, first, panel, block, accumulate) };
}
