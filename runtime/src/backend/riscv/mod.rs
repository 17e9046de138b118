//! Inner loops for RV32IM. There is no SIMD, but there are registers enough for large tiles.

mod matmul;

use core::ops::Range;

use super::tuned::{Block, Layers, in_fours};
use super::{Backend, Int8, Matrix, scalar};
use crate::ops::linear::depthwise::{Pixels, Tap};

pub struct Riscv;

/// The byte at `index`, widened.
///
/// # Safety
/// It can be read.
#[inline(always)]
unsafe fn byte(bytes: *const i8, index: usize) -> i32 {
    // SAFETY: the caller's.
    unsafe { bytes.add(index).read() }.into()
}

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

impl Int8 for Riscv {
    const BACKEND: Backend = Backend::Riscv;

    #[inline]
    fn dot_rows(input: &[i8], zero_point: i32, weights: &[i8], starts: &[i32], sums: &mut [i32]) {
        /// Adds the products of `values` and `N` rows.
        #[inline(always)]
        unsafe fn add<const N: usize, const LEN: usize>(
            values: &[[i8; LEN]],
            zero_point: i32,
            rows: &mut [*const i8; N],
            sums: &mut [i32; N],
        ) {
            for values in values {
                for (index, &value) in values.iter().enumerate() {
                    let value = i32::from(value) - zero_point;
                    // SAFETY: the caller's.
                    (0..N).for_each(|row| {
                        sums[row] = multiply_add(sums[row], value, unsafe { byte(rows[row], index) })
                    });
                }
                *rows = rows.map(|row| row.wrapping_add(LEN));
            }
        }

        /// # Safety
        /// `N` rows as long as `input` start `stride` apart.
        #[inline(always)]
        unsafe fn dot<const N: usize>(
            input: &[i8],
            zero_point: i32,
            weights: *const i8,
            stride: usize,
            mut sums: [i32; N],
        ) -> [i32; N] {
            let mut rows = core::array::from_fn(|row| weights.wrapping_add(row * stride));
            let (eights, rest) = input.as_chunks::<8>();
            let (fours, rest) = rest.as_chunks::<4>();
            // SAFETY: the caller's.
            unsafe {
                add(eights, zero_point, &mut rows, &mut sums);
                add(fours, zero_point, &mut rows, &mut sums);
                add(rest.as_chunks::<1>().0, zero_point, &mut rows, &mut sums);
            }
            sums
        }

        let (depth, (eights, rest)) = (input.len(), sums.as_chunks_mut::<8>());
        let (starts, last_starts) = starts.as_chunks::<8>();
        let (weights, last_weights) = weights.split_at(eights.len() * 8 * depth);
        for (index, (sums, &starts)) in eights.iter_mut().zip(starts).enumerate() {
            // SAFETY: the split checked that there are eight rows for each eight sums.
            *sums = unsafe { dot(input, zero_point, weights.as_ptr().add(index * 8 * depth), depth, starts) };
        }
        // SAFETY: `in_fours` checks the rows.
        in_fours(depth, last_weights, last_starts, rest, |rows, stride, starts| unsafe {
            if stride == 0 {
                [dot(input, zero_point, rows, 0, [starts[0]])[0]; 4]
            } else {
                dot(input, zero_point, rows, stride, starts)
            }
        });
    }
}

impl Layers for Riscv {
    const FILTERS: usize = 2;
    const LEAST_DEPTH: usize = 2;
    const CHANNELS: usize = 8;

    #[inline(always)]
    unsafe fn pack(input: &Matrix<i8>, first: usize, _: i32, panel: &mut [u32]) {
        // SAFETY: the caller's.
        unsafe { matmul::pack(input, first, panel) };
    }

    #[inline(always)]
    unsafe fn multiply(input: &Matrix<i8>, first: usize, panel: &[u32], block: &Block) {
        // SAFETY: the caller's.
        unsafe { matmul::multiply(input.depth(), first, panel, block) };
    }

    #[inline(never)]
    unsafe fn depthwise(pixels: &mut Pixels<i8>, channels: Range<usize>) {
        let zero_point = pixels.filter().input_zero_point;
        let add_taps = |taps: &[Tap], input: *const i8, weights: *const i8, bias: &[i32; Self::CHANNELS]| {
            let mut sums = *bias;
            for tap in taps {
                let (values, weights) =
                    (input.wrapping_add(tap.input as usize), weights.wrapping_add(tap.weight as usize));
                for (lane, sum) in sums.iter_mut().enumerate() {
                    // SAFETY: `Pixels` vouches for the taps.
                    *sum =
                        unsafe { multiply_add(*sum, byte(values, lane) - zero_point, byte(weights, lane)) };
                }
            }
            sums
        };
        // SAFETY: the caller's.
        unsafe { scalar::depthwise(pixels, channels, add_taps) };
    }

    #[inline(always)]
    unsafe fn copy(from: *const i8, to: *mut i8, len: usize) {
        // SAFETY: the caller's.
        unsafe { scalar::copy(from, to, len) };
    }
}
