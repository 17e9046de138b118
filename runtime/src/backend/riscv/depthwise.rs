//! Depthwise convolution, three pixels and four channels at a time where there are that many.

use core::ops::Range;

use crate::backend::tuned::depthwise::tiles;
use crate::backend::{Scaling, scalar};
use crate::ops::linear::Filter;
use crate::ops::linear::depthwise::Pixels;

/// `sum + a * b`, as two instructions that the compiler does not reorder, which would make it spill.
#[inline(always)]
fn multiply_add(mut sum: i32, a: i32, b: i32) -> i32 {
    // SAFETY: arithmetic on registers.
    unsafe {
        core::arch::asm!(
            "mul {product}, {a}, {b}",
            "add {sum}, {sum}, {product}",
            sum = inout(reg) sum,
            a = in(reg) a,
            b = in(reg) b,
            product = out(reg) _,
            options(nostack, preserves_flags),
        );
    }
    sum
}

/// # Safety
/// The channels exist, are a multiple of four and have their own multipliers.
#[inline(always)]
pub unsafe fn convolve(pixels: &mut Pixels<i8>, channels: Range<usize>) {
    let (output, width) = (pixels.output(), pixels.filter().channels());
    let (len, eights) = (output.end.addr() - output.start.addr(), channels.start + channels.len() / 8 * 8);
    // SAFETY: the caller's.
    unsafe {
        let done = if len >= 3 * width { in_tiles::<3, 4>(pixels, 0, channels.clone()) } else { 0 };
        if done * width < len {
            in_tiles::<1, 8>(pixels, done, channels.start..eights);
            if eights < channels.end {
                in_tiles::<1, 4>(pixels, done, eights..channels.end);
            }
        }
    }
}

/// # Safety
/// As for [`tiles`].
#[inline(always)]
unsafe fn rounding_as<const P: usize, const N: usize, const IS_RECTIFIED: bool>(
    pixels: &mut Pixels<i8>,
    first: usize,
    channels: Range<usize>,
) -> usize {
    let Filter { bias, scaling: Scaling { mantissas, right_shifts, zero_point, .. }, .. } = *pixels.filter();
    // SAFETY: the caller's.
    unsafe {
        tiles::<i8, P, N>(
            pixels,
            first,
            channels,
            multiply_add,
            #[inline(always)]
            |channel, sums| {
                let scaler = scalar::scaler(mantissas.as_ptr(), right_shifts.as_ptr(), channel, zero_point);
                let (bias, mut results) = (*bias.get_unchecked(channel), [0; P]);
                for (result, sum) in results.iter_mut().zip(sums) {
                    *result = scaler.to_int8(sum.wrapping_add(bias), IS_RECTIFIED);
                }
                results
            },
        )
    }
}

/// See [`tiles`]. Each size is a function of its own, since it needs all the registers.
///
/// # Safety
/// As for [`tiles`].
#[inline(never)]
unsafe fn in_tiles<const P: usize, const N: usize>(
    pixels: &mut Pixels<i8>,
    first: usize,
    channels: Range<usize>,
) -> usize {
    // SAFETY: the caller's.
    unsafe {
        match pixels.filter().scaling.is_rectified {
            true => rounding_as::<P, N, true>(pixels, first, channels),
            false => rounding_as::<P, N, false>(pixels, first, channels),
        }
    }
}
