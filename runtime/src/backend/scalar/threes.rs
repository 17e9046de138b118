//! Three products from two multiplications.
//!
//! Three numbers `x, y, z` make the words `x + z * 2^21` and `y + z * 2^10`. Those are multiplied and summed as if
//! they were the numbers, while each of the three sums fits in 21 bits. The first total then has the sum of `x`,
//! and above it the lowest 11 bits of that of `z`. Those are all that `z` adds to the lowest 21 bits of the second
//! total, which uncovers `y`, and with it the rest of `z`.

const SUM_BITS: u32 = 21;
const SECOND_SHIFT: u32 = 10;

#[inline(always)]
pub const fn join([x, y, z]: [i32; 3]) -> [i32; 2] {
    [x.wrapping_add(z << SUM_BITS), y.wrapping_add(z << SECOND_SHIFT)]
}

/// Undoes [`join`], for numbers from 0 to below 2^21.
#[inline(always)]
pub fn split([first, second]: [i32; 2]) -> [i32; 3] {
    const MASK: i32 = (1 << SUM_BITS) - 1;
    let y = second.wrapping_sub(first >> SUM_BITS << SECOND_SHIFT) & MASK;
    [first & MASK, y, second.wrapping_sub(y) >> SECOND_SHIFT]
}
