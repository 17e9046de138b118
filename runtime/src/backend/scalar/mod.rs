//! What the back ends without SIMD share.

pub mod matmul;
mod threes;
pub mod vector;

use core::ops::Range;

#[cfg(backend = "riscv")]
use super::riscv as isa;
use super::scale::Scaler;
#[cfg(backend = "thumb")]
use super::thumb as isa;
use super::tuned::{Block, Layers};
use super::unit::Runs;
use super::{Backend, Int8, Matrix};
use crate::fixed_point::Multiplier;
use crate::ops::linear::Filter;
use crate::ops::linear::depthwise::Pixels;

/// The back end, on the inner loops of the target's instruction set.
pub struct Scalar;

impl Int8 for Scalar {
    const BACKEND: Backend = isa::BACKEND;

    #[inline]
    fn dot_rows(input: &[i8], zero_point: i32, weights: &[i8], starts: &[i32], sums: &mut [i32]) {
        isa::vector::dot_rows(input, zero_point, weights, starts, sums);
    }

    #[inline]
    fn dot_packed(input: &[i8], packed: &[i8], starts: &[i32], sums: &mut [i32]) {
        isa::vector::dot_packed(input, packed, starts, sums);
    }
}

impl Layers for Scalar {
    const FILTERS: usize = isa::FILTERS;
    const LEAST_DEPTH: usize = 1;
    const CHANNELS: usize = 4;

    #[inline(always)]
    unsafe fn pack(input: &Matrix<i8>, first: usize, _: &Filter<i8>, panel: &mut [u32]) {
        matmul::pack(input, first, panel);
    }

    #[inline(always)]
    unsafe fn multiply(input: &Matrix<i8>, first: usize, panel: &[u32], block: &Block) {
        // SAFETY: the caller's.
        unsafe { isa::matmul::multiply(input.depth(), first, panel, block) };
    }

    #[inline(always)]
    unsafe fn depthwise(pixels: &mut Pixels<i8>, channels: Range<usize>) {
        // SAFETY: the caller's.
        unsafe { isa::depthwise::convolve(pixels, channels) };
    }

    #[inline(always)]
    unsafe fn copy(runs: Runs<i8>, len: usize) {
        // SAFETY: the caller's.
        unsafe { copy(runs, len) };
    }
}

/// Copies short runs, in words if they are aligned. A call of `memcpy` for each costs much more.
///
/// # Safety
/// Every run is in bounds, and nothing is empty.
#[inline(always)]
unsafe fn copy(runs: Runs<i8>, len: usize) {
    /// Volatile, or the compiler turns the loop back into that call.
    ///
    /// # Safety
    /// As above; `N` of `T` divide the length, and every run is aligned for `T`.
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
pub unsafe fn scaler(
    mantissas: *const i32,
    right_shifts: *const i8,
    channel: usize,
    zero_point: i32,
) -> Scaler {
    // SAFETY: the caller's.
    let (mantissa, shift) = unsafe { (mantissas.add(channel).read(), right_shifts.add(channel).read()) };
    Scaler::new(Multiplier { mantissa, right_shift: shift.into() }, zero_point)
}
