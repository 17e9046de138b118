//! The linear layers with int16 activations and int8 weights.

use core::ops::Range;

use super::depthwise::{multiply_add, tiles};
use super::{Layers, Tuned};
use crate::backend::unit::{Runs, depthwise_channels};
use crate::backend::{Matrix, Strides, Tile, Unit};
use crate::ops::linear::depthwise::Pixels;
use crate::ops::linear::{Arithmetic, Filter};
use crate::ops::products::numbers::{RUN, Wide};

/// Three rows of int16 values and two filters, of one length.
#[derive(Clone, Copy)]
pub struct WideTile<'a> {
    pub rows: [&'a [i16]; 3],
    pub filters: [&'a [i8]; 2],
}

/// For each filter, a sum for each row.
pub type WideSums = [[i32; 3]; 2];

impl WideTile<'_> {
    /// `sums` plus the products at some `columns`, one at a time.
    ///
    /// # Safety
    /// The rows have those columns.
    #[inline(always)]
    pub unsafe fn add_products(&self, columns: Range<usize>, mut sums: WideSums) -> WideSums {
        for column in columns {
            // SAFETY: the caller's.
            let (values, weights) = unsafe {
                (
                    self.rows.map(|row| *row.get_unchecked(column)),
                    self.filters.map(|row| *row.get_unchecked(column)),
                )
            };
            for (sums, weight) in sums.iter_mut().zip(weights) {
                *sums = core::array::from_fn(|row| i8::multiply_add(sums[row], values[row], weight));
            }
        }
        sums
    }
}

impl<T: Wide, L: Layers> Unit<T> for Tuned<L> {
    const TILE: Tile = L::BACKEND.int16_tile();

    #[inline(never)]
    fn multiply(input: Matrix<T>, panel: &mut [u32], filter: &Filter<T>, output: &mut [T], stride: usize) {
        let (channels, depth, last_row) = (filter.channels(), input.depth(), input.rows() - 1);
        let panel = &mut panel[..<Self as Unit<T>>::TILE.panel_words(depth)];
        for first in (0..input.rows()).step_by(3) {
            let rows = core::array::from_fn(|lane| T::halves(input.row(first + lane)));
            let starts: [_; 3] = core::array::from_fn(|lane| last_row.min(first + lane) * stride);
            L::pack_wide(rows, panel);
            for channel in (0..channels).step_by(2) {
                let pair = [channel, (channel + 1).min(channels - 1)];
                let tile = WideTile {
                    rows,
                    filters: pair.map(|channel| &filter.weights[channel * depth..][..depth]),
                };
                let mut sums = pair.map(|channel| [filter.bias[channel]; 3]);
                for start in (0..depth).step_by(RUN) {
                    // SAFETY: all have the depth, and the panel is packed.
                    let runs = unsafe { L::multiply_wide(&tile, panel, start..depth.min(start + RUN)) };
                    for (sum, &run) in sums.as_flattened_mut().iter_mut().zip(runs.as_flattened()) {
                        *sum = T::add_run(*sum, run);
                    }
                }
                for (channel, sums) in pair.into_iter().zip(sums) {
                    for (start, result) in starts.into_iter().zip(T::finish_all(sums, filter, channel)) {
                        output[start + channel] = result;
                    }
                }
            }
        }
    }

    #[inline(never)]
    fn multiply_vector(input: &[T], filter: &Filter<T>, output: &mut [T]) {
        let (input, channels) = (T::halves(input), filter.channels());
        for channel in (0..channels).step_by(2) {
            let pair = [channel, (channel + 1).min(channels - 1)];
            let mut sums = pair.map(|channel| filter.bias[channel]);
            for (start, values) in (0..).step_by(RUN).zip(input.chunks(RUN)) {
                let filters =
                    pair.map(|channel| &filter.weights[channel * input.len() + start..][..values.len()]);
                let runs = L::dot_wide(values, filters);
                sums = [0, 1].map(|side| T::add_run(sums[side], runs[side]));
            }
            (0..2).for_each(|side| output[pair[side]] = T::finish(sums[side], filter, pair[side]));
        }
    }

    #[inline(never)]
    fn depthwise(mut pixels: Pixels<T>) {
        #[inline(always)]
        fn finish<T: Wide, const P: usize>(filter: &Filter<T>, channel: usize, runs: [i32; P]) -> [T; P] {
            T::finish_all(runs.map(|run| T::add_run(filter.bias[channel], run)), filter, channel)
        }
        let filter = pixels.filter();
        let (channels, fours) = (filter.channels(), filter.channels() & !3);
        if pixels.taps().len() > RUN {
            return depthwise_channels::<T, 1>(&mut pixels, 0..channels);
        }
        // SAFETY: the ranges are the filter's.
        unsafe {
            let done = tiles::<T, 4, 1>(&mut pixels, 0, 0..channels, multiply_add, |at, runs| {
                finish(filter, at, runs)
            });
            tiles::<T, 1, 4>(&mut pixels, done, 0..fours, multiply_add, |at, runs| finish(filter, at, runs));
            tiles::<T, 1, 1>(&mut pixels, done, fours..channels, multiply_add, |at, runs| {
                finish(filter, at, runs)
            });
        }
    }

    #[inline(always)]
    unsafe fn copy(Runs { from, to, levels }: Runs<T>, len: usize) {
        let bytes = |elements: usize| elements.wrapping_mul(size_of::<T>());
        let levels = levels.map(|level| Strides { from: bytes(level.from), to: bytes(level.to), ..level });
        // SAFETY: the caller's.
        unsafe { L::copy(Runs { from: from.cast(), to: to.cast(), levels }, bytes(len)) };
    }
}
