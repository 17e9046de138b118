//! Pooling, four channels to an instruction.

use core::arch::asm;

use bytemuck::must_cast;

use super::simd;
use crate::backend::int8::pool::{Divisor, Windows};

#[inline(always)]
pub fn max(windows: &Windows) {
    const LEAST: u32 = 0x8080_8080;
    let two = |[a, b]: [u32; 2], values: [i8; 8]| {
        let [first, second]: [u32; 2] = must_cast(values);
        [simd::max(a, first), simd::max(b, second)]
    };
    let one = |most, values: [i8; 4]| simd::max(most, must_cast(values));
    _ = windows.fold([LEAST; 2], two, must_cast) || windows.fold(LEAST, one, must_cast) || windows.max::<1>();
}

#[inline(always)]
pub fn average(windows: &Windows, divisor: Divisor) {
    let add = |[mut even, mut odd]: [i32; 2], values: [i8; 4]| {
        let word: u32 = must_cast(values);
        // SAFETY: arithmetic on registers.
        unsafe {
            asm!(
                "sxtab16 {even}, {even}, {word}",
                "sxtab16 {odd}, {odd}, {word}, ror #8",
                word = in(reg) word,
                even = inout(reg) even,
                odd = inout(reg) odd,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        [even, odd]
    };
    let finish = |[even, odd]: [i32; 2]| {
        let sums = [even << 16 >> 16, odd << 16 >> 16, even >> 16, odd >> 16];
        core::array::from_fn(|lane| divisor.apply(sums[lane]))
    };
    _ = windows.fold([0; 2], add, finish) || windows.average::<1>(divisor);
}
