//! What the back ends without SIMD share.

pub mod matmul;
mod threes;
pub mod vector;

use core::ops::Range;

use super::scale::Scaler;
use super::unit::Runs;
use crate::fixed_point::Multiplier;
use crate::ops::linear::depthwise::{Pixels, Tap};

/// Copies short runs, in words if they are aligned. A call of `memcpy` for each costs much more.
///
/// # Safety
/// Every run is in bounds, and nothing is empty.
#[inline(always)]
pub unsafe fn copy(runs: Runs<i8>, len: usize) {
    /// Volatile, or the compiler turns the loop back into that call.
    #[inline(always)]
    unsafe fn in_steps<T: Copy, const N: usize>(runs: Runs<i8>, len: usize) {
        runs.for_each(|from, to| {
            let (mut from, mut to, end) = (from.cast::<T>(), to.cast::<T>(), from.wrapping_add(len).cast());
            loop {
                // SAFETY: the caller's.
                (0..N).for_each(|index| unsafe {
                    to.add(index).write_volatile(from.add(index).read_volatile())
                });
                (from, to) = (from.wrapping_add(N), to.wrapping_add(N));
                if from == end {
                    break;
                }
            }
        });
    }
    let [outer, inner] = runs.levels;
    let bits = runs.from.addr() | runs.to.addr() | len | outer.from | outer.to | inner.from | inner.to;
    // SAFETY: the caller's. Each step's size divides the length, and its type's alignment the addresses.
    unsafe {
        match len {
            _ if bits.is_multiple_of(4) && len.is_multiple_of(16) => in_steps::<u32, 4>(runs, len),
            _ if bits.is_multiple_of(4) => in_steps::<u32, 1>(runs, len),
            8 => in_steps::<i8, 8>(runs, len),
            // Three taps of a colour image.
            9 => in_steps::<i8, 9>(runs, len),
            _ if len.is_multiple_of(4) => in_steps::<i8, 4>(runs, len),
            _ => in_steps::<i8, 1>(runs, len),
        }
    }
}

/// The scaler of `channel`.
///
/// # Safety
/// There is a mantissa and a shift for it.
#[inline(always)]
unsafe fn scaler(mantissas: *const i32, right_shifts: *const i8, channel: usize, zero_point: i32) -> Scaler {
    // SAFETY: the caller's.
    let (mantissa, shift) = unsafe { (mantissas.add(channel).read(), right_shifts.add(channel).read()) };
    Scaler::new(Multiplier { mantissa, right_shift: shift.into() }, zero_point)
}

/// Convolves `channels`, `N` at a time. `add_taps` is given the taps, the first value and weight, and the biases.
///
/// # Safety
/// The channels exist, are a multiple of `N` and have their own multipliers.
#[inline(always)]
pub unsafe fn depthwise<const N: usize>(
    pixels: &mut Pixels<i8>,
    channels: Range<usize>,
    add_taps: impl Fn(&[Tap], *const i8, *const i8, &[i32; N]) -> [i32; N],
) {
    let (taps, filter) = (pixels.taps(), pixels.filter());
    let scaling = filter.scaling;
    for (input, output) in pixels.each() {
        for first in channels.clone().step_by(N) {
            // SAFETY: the caller's.
            unsafe {
                let bias = &*filter.bias.as_ptr().add(first).cast();
                let sums =
                    add_taps(taps, input.as_ptr().add(first), filter.weights.as_ptr().add(first), bias);
                let (mantissas, shifts) =
                    (scaling.mantissas.as_ptr().add(first), scaling.right_shifts.as_ptr().add(first));
                let results = output.as_mut_ptr().add(first);
                Scaler::specialize(
                    scaling.is_rectified,
                    #[inline(always)]
                    |is_rectified| {
                        for (lane, sum) in sums.into_iter().enumerate() {
                            let scaler = scaler(mantissas, shifts, lane, scaling.zero_point);
                            results.add(lane).write(scaler.to_int8(sum, is_rectified));
                        }
                    },
                );
            }
        }
    }
}
