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

/// Copies a few bytes. For so few, a call of `memcpy` costs several times as much.
#[inline(always)]
pub fn copy(from: &[i8], to: &mut [i8]) {
    let to = &mut to[..from.len()];
    // SAFETY: both slices have the length given. Single loads and stores may be unaligned.
    unsafe {
        asm!(
            "subs {len}, #4",
            "bmi 3f",
            // Words from the end, then the first word, which may overlap the second.
            "2: ldr {value}, [{from}, {len}]",
            "str {value}, [{to}, {len}]",
            "subs {len}, #4",
            "bgt 2b",
            "ldr {value}, [{from}]",
            "str {value}, [{to}]",
            "b 5f",
            "3: adds {len}, #3",
            "bmi 5f",
            "4: ldrb {value}, [{from}, {len}]",
            "strb {value}, [{to}, {len}]",
            "subs {len}, #1",
            "bpl 4b",
            "5:",
            len = inout(reg) from.len() => _,
            from = in(reg) from.as_ptr(),
            to = in(reg) to.as_mut_ptr(),
            value = out(reg) _,
            options(nostack),
        );
    }
}
