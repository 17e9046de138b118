//! Single instructions, and the small loops that need no more than those.

use core::arch::asm;

use zerocopy::transmute;

/// The negated zero point in both halves of a word.
#[inline(always)]
pub fn offsets(zero_point: i32) -> u32 {
    let half = zero_point.wrapping_neg().cast_unsigned();
    half & 0xffff | half << 16
}

/// The even and the odd bytes as pairs of halves, with `offsets` added.
#[inline(always)]
pub fn widen(bytes: [i8; 4], offsets: u32) -> [u32; 2] {
    let word: u32 = transmute!(bytes);
    let (even, odd);
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!(
            "sxtab16 {even}, {offsets}, {word}",
            "sxtab16 {odd}, {offsets}, {word}, ror #8",
            word = in(reg) word,
            offsets = in(reg) offsets,
            even = out(reg) even,
            odd = lateout(reg) odd,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    [even, odd]
}

/// `sum` plus the products of four widened values and four weights.
#[inline(always)]
pub fn multiply_add(mut sum: i32, [even, odd]: [u32; 2], weights: [i8; 4]) -> i32 {
    let weights: u32 = transmute!(weights);
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!(
            "sxtb16 {half}, {weights}",
            "smlad {sum}, {even}, {half}, {sum}",
            "sxtb16 {half}, {weights}, ror #8",
            "smlad {sum}, {odd}, {half}, {sum}",
            sum = inout(reg) sum,
            even = in(reg) even,
            odd = in(reg) odd,
            weights = in(reg) weights,
            half = out(reg) _,
            options(pure, nomem, nostack),
        );
    }
    sum
}

pub fn clamp(values: &mut [i8], (min, max): (i8, i8)) {
    let (words, rest) = values.as_chunks_mut::<4>();
    let [mins, maxes]: [u32; 2] = transmute!([[min; 4], [max; 4]]);
    for bytes in words {
        let mut word: u32 = transmute!(*bytes);
        // SAFETY: arithmetic on registers.
        unsafe {
            asm!(
                "ssub8 {unused}, {word}, {mins}",
                "sel {word}, {word}, {mins}",
                "ssub8 {unused}, {maxes}, {word}",
                "sel {word}, {word}, {maxes}",
                word = inout(reg) word,
                mins = in(reg) mins,
                maxes = in(reg) maxes,
                unused = out(reg) _,
                options(pure, nomem, nostack),
            );
        }
        *bytes = transmute!(word);
    }
    rest.iter_mut().for_each(|value| *value = (*value).max(min).min(max));
}

/// Copies a few bytes, at least one. For so few, a call of `memcpy` costs several times as much.
///
/// # Safety
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy(from: *const i8, to: *mut i8, len: usize) {
    // SAFETY: the caller's. Single loads and stores may be unaligned.
    unsafe {
        asm!(
            "subs {left}, {len}, #8",
            "bmi 3f",
            // Pairs of words from the start, then the last two, which may overlap those.
            "add {left}, {from}",
            "2: ldr {a}, [{from}], #4",
            "ldr {b}, [{from}], #4",
            "str {a}, [{to}], #4",
            "str {b}, [{to}], #4",
            "cmp {from}, {left}",
            "blo 2b",
            "sub {from}, {left}, {from}",
            "ldr {a}, [{left}]",
            "ldr {b}, [{left}, #4]",
            "add {to}, {from}",
            "str {a}, [{to}]",
            "str {b}, [{to}, #4]",
            "b 5f",
            // One to three bytes.
            "4: adds {left}, #3",
            "6: ldrb {a}, [{from}, {left}]",
            "strb {a}, [{to}, {left}]",
            "subs {left}, #1",
            "bpl 6b",
            "b 5f",
            // The first word and the last.
            "3: adds {left}, #4",
            "bmi 4b",
            "ldr {a}, [{from}]",
            "ldr {b}, [{from}, {left}]",
            "str {b}, [{to}, {left}]",
            "str {a}, [{to}]",
            "5:",
            len = in(reg) len,
            from = inout(reg) from => _,
            to = inout(reg) to => _,
            left = out(reg) _,
            a = out(reg) _,
            b = out(reg) _,
            options(nostack),
        );
    }
}
