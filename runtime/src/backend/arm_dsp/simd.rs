//! Single instructions, and the small loops that need no more than those.

use core::arch::asm;

use bytemuck::must_cast;

use crate::backend::scale::barrier;
use crate::backend::unit::Runs;
use crate::ops::sigmoid16::SAMPLES;

/// The negated zero point in both halves of a word.
#[inline(always)]
pub fn offsets(zero_point: i32) -> u32 {
    let half = zero_point.wrapping_neg().cast_unsigned();
    half & 0xffff | half << 16
}

/// The even and the odd bytes as pairs of halves, with `offsets` added.
#[inline(always)]
pub fn widen(bytes: [i8; 4], offsets: u32) -> [u32; 2] {
    let word: u32 = must_cast(bytes);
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

/// The even and the odd of four values as pairs of halves.
#[inline(always)]
pub fn deinterleave(values: [i16; 4]) -> [u32; 2] {
    let [low, high]: [u32; 2] = must_cast(values);
    [low & 0xffff | high << 16, low >> 16 | high & 0xffff_0000]
}

/// The greater of each two signed bytes.
#[inline(always)]
pub fn max(mut a: u32, b: u32) -> u32 {
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!(
            "ssub8 {unused}, {a}, {b}",
            "sel {a}, {a}, {b}",
            a = inout(reg) a,
            b = in(reg) b,
            unused = out(reg) _,
            options(pure, nomem, nostack),
        );
    }
    a
}

/// `sum` plus the products of four widened values and four weights.
#[inline(always)]
pub fn multiply_add(mut sum: i32, [even, odd]: [u32; 2], weights: [i8; 4]) -> i32 {
    let weights: u32 = must_cast(weights);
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

/// The logistic function or the hyperbolic tangent, as `sigmoid16` interpolates them.
#[inline(always)]
pub fn sigmoid<const IS_TANH: bool>(mut x: i32) -> i32 {
    let bits = if IS_TANH { 8 } else { 9 };
    // SAFETY: the index is held within the table. Single loads may be unaligned.
    unsafe {
        asm!(
            "eor {a}, {x}, {x}, asr #31",
            "sub {a}, {a}, {x}, asr #31",
            "cmp {a}, {last}\n it hi\n movhi {a}, {last}",
            "lsr {b}, {a}, #{bits}",
            "ubfx {a}, {a}, #0, #{bits}",
            "ldr {b}, [{table}, {b}, lsl #1]",
            // The two samples' weights. Read as signed, each sample is 2^16 too low.
            "rsb {a}, {a}, {a}, lsl #16",
            "add {a}, {a}, #1 << {bits}",
            "smlad {a}, {a}, {b}, {half}",
            "eor {x}, {a}, {x}, asr #31",
            x = inout(reg) x,
            a = out(reg) _,
            b = out(reg) _,
            bits = const if IS_TANH { 8 } else { 9 },
            last = in(reg) (255 << bits) - 1,
            half = in(reg) 1 << (15 + bits),
            table = in(reg) SAMPLES.as_ptr(),
            options(pure, readonly, nostack),
        );
    }
    // So far it is centred on zero.
    if IS_TANH { (x + (1 << 7)) >> 8 } else { (x + (1 << 24) + (1 << 9)) >> 10 }
}

pub fn clamp(values: &mut [i8], (min, max): (i8, i8)) {
    let (words, rest) = values.as_chunks_mut::<4>();
    let [mins, maxes]: [u32; 2] = must_cast([[min; 4], [max; 4]]);
    for bytes in words {
        let mut word: u32 = must_cast(*bytes);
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
        *bytes = must_cast(word);
    }
    rest.iter_mut().for_each(|value| *value = (*value).max(min).min(max));
}

/// Copies short runs, in words that may be unaligned. A call of `memcpy` for each costs several times as much.
///
/// # Safety
/// Every run is in bounds, and nothing is empty.
#[inline(always)]
pub unsafe fn copy(runs: Runs<i8>, len: usize) {
    /// Copies the words at `offsets`, loading them all first, which pipelines.
    ///
    /// # Safety
    /// Both sides have a word at each offset.
    #[inline(always)]
    unsafe fn words<const N: usize>(from: *const i8, to: *mut i8, offsets: [usize; N]) {
        // SAFETY: the caller's.
        unsafe {
            let words = offsets.map(|offset| from.add(offset).cast::<u32>().read_unaligned());
            (0..N).for_each(|index| to.add(offsets[index]).cast::<u32>().write_unaligned(words[index]));
        }
    }
    // SAFETY: the caller's. A last word or block overlaps the one before it.
    unsafe {
        match len {
            ..4 => runs.for_each(|from, to| {
                [0, len / 2, len - 1].into_iter().for_each(|at| to.add(at).write(from.add(at).read()))
            }),
            4..=8 => runs.for_each(|from, to| words(from, to, [0, len - 4])),
            9..16 => runs.for_each(|from, to| words(from, to, [0, 4, len - 8, len - 4])),
            _ => runs.for_each(|mut from, mut to| {
                let (last_from, last_to) = (from.add(len - 16), to.add(len - 16));
                while from < last_from {
                    words(from, to, [0, 4, 8, 12]);
                    (from, to) = (from.add(16), to.add(16));
                    barrier();
                }
                words(last_from, last_to, [0, 4, 8, 12]);
            }),
        }
    }
}
