//! What the tuned back ends share: their loops take only the usual shapes and multipliers, and this does the rest.

pub mod depthwise;
pub mod wide;

use core::marker::PhantomData;
use core::ops::Range;

use wide::{WideSums, WideTile};

use super::unit::Runs;
use super::{Int8, Matrix, Scaling, Tile, Unit};
use crate::ops::linear::depthwise::Pixels;
use crate::ops::linear::{Arithmetic, Filter};

/// The loops of the linear layers. Those for int8 may get channels with a large multiplier wrong.
pub trait Layers: Int8 {
    /// How many channels the matrix product computes together.
    const FILTERS: usize;
    /// The shortest rows that it takes.
    const LEAST_DEPTH: usize;
    /// How many channels the depthwise convolution computes together.
    const CHANNELS: usize;
    /// How many rows the matrix product takes at a time.
    const ROWS: usize = Self::BACKEND.int8_tile().lanes;

    /// Fills `panel` from the rows that start at `first`.
    ///
    /// # Safety
    /// The panel has the tile's size, and the rows are not too short.
    unsafe fn pack(input: &Matrix<i8>, first: usize, filter: &Filter<i8>, panel: &mut [u32]);

    /// Multiplies the rows that start at `first`, and that `panel` holds, by some filters.
    ///
    /// # Safety
    /// `panel` is as `pack` left it.
    unsafe fn multiply(input: &Matrix<i8>, first: usize, panel: &[u32], block: &Block);

    /// Convolves some channels, a multiple of [`Layers::CHANNELS`].
    ///
    /// # Safety
    /// There is a tap, the channels exist, and each has its own multiplier.
    unsafe fn depthwise(pixels: &mut Pixels<i8>, channels: Range<usize>);

    /// Convolves all channels when there are fewer than [`Layers::CHANNELS`], or some that need care.
    #[inline(always)]
    fn depthwise_slowly(pixels: &mut Pixels<i8>, channels: Range<usize>) {
        depthwise::convolve_any(pixels, channels);
    }

    /// Fills `panel`, which has the size of the int16 tile's, from `rows` of one length.
    #[inline(always)]
    fn pack_wide(_rows: [&[i16]; 3], _panel: &mut [u32]) {}

    /// The sums of the products at some `columns`, which are few enough to fit.
    ///
    /// # Safety
    /// `panel` is as `pack_wide` left it. The tile has the columns, there is one, and they start at a multiple of four.
    #[inline(always)]
    unsafe fn multiply_wide(tile: &WideTile, _panel: &[u32], columns: Range<usize>) -> WideSums {
        // SAFETY: the caller's.
        unsafe { tile.add_products(columns, WideSums::default()) }
    }

    /// The products of int16 `values`, which are few enough to fit, and two rows of as many weights.
    #[inline(always)]
    fn dot_wide(values: &[i16], filters: [&[i8]; 2]) -> [i32; 2] {
        filters.map(|weights| i8::dot(0, values, weights, |value| value))
    }

    /// See [`Unit::copy`].
    ///
    /// # Safety
    /// As there.
    unsafe fn copy(runs: Runs<i8>, len: usize);

    /// See [`Unit::fill`].
    #[inline(always)]
    fn fill(values: &mut [i8], value: i8) {
        values.fill(value);
    }
}

/// Filters whose number is a multiple of [`Layers::FILTERS`], and where their results go. All is in bounds.
#[derive(Clone, Copy)]
pub struct Block {
    pub channels: usize,
    pub weights: *const i8,
    pub bias: *const i32,
    pub mantissas: *const i32,
    pub right_shifts: *const i8,
    pub zero_point: i32,
    pub is_rectified: bool,
    #[allow(dead_code, reason = "only some back ends have this form")]
    pub is_paired: bool,
    output: *mut i8,
    stride: usize,
    last_row: usize,
}

impl Block {
    /// The results of a row. Rows past the last are copies of it, and so are their results.
    #[inline(always)]
    pub fn output(&self, row: usize) -> *mut i8 {
        self.output.wrapping_add(row.min(self.last_row) * self.stride)
    }
}

/// Covers `channels` with multiples of `block`. The second range, if there is one, overlaps the first.
#[inline(always)]
fn cover(channels: usize, block: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let whole = channels - channels % block;
    (0..1 + usize::from(whole < channels))
        .map(move |part| if part == 0 { 0..whole } else { channels - block..channels })
}

/// The sums of a matrix-vector product that are kept on the stack.
const AT_ONCE: usize = 16;

/// The linear layers' [`Unit`] for the loops `L`.
pub struct Tuned<L>(PhantomData<L>);

impl<L: Layers> Unit<i8> for Tuned<L> {
    const TILE: Tile = L::BACKEND.int8_tile();

    #[inline(never)]
    fn multiply(input: Matrix<i8>, panel: &mut [u32], filter: &Filter<i8>, output: &mut [i8], stride: usize) {
        let (channels, depth, scaling) = (filter.channels(), input.depth(), &filter.scaling);
        let lacks_folding = L::BACKEND.int8_tile().wants_folded_bias && filter.input_zero_point != 0;
        if channels < L::FILTERS || depth < L::LEAST_DEPTH || lacks_folding {
            return Self::multiply_slowly(&input, filter, output, stride);
        }
        assert!(
            channels * depth == filter.weights.len()
                && scaling.mantissas.len() == channels
                && scaling.right_shifts.len() == channels
        );
        let panel = &mut panel[..L::BACKEND.int8_tile().panel_words(depth)];
        let results = output[..(input.rows() - 1) * stride + channels].as_mut_ptr();
        let block = |channels: Range<usize>| Block {
            channels: channels.len(),
            weights: filter.weights.as_ptr().wrapping_add(channels.start * depth),
            bias: filter.bias.as_ptr().wrapping_add(channels.start),
            mantissas: scaling.mantissas.as_ptr().wrapping_add(channels.start),
            right_shifts: scaling.right_shifts.as_ptr().wrapping_add(channels.start),
            zero_point: scaling.zero_point,
            is_rectified: scaling.is_rectified,
            is_paired: filter.is_paired,
            output: results.wrapping_add(channels.start),
            stride,
            last_row: input.rows() - 1,
        };
        let whole = channels - channels % L::FILTERS;
        let blocks = [block(0..whole), block(channels - L::FILTERS..channels)];
        let blocks = &blocks[..1 + usize::from(whole < channels)];
        let mut first = 0;
        while first < input.rows() {
            // SAFETY: the depth, the panel, the filter and the output are checked above.
            unsafe {
                L::pack(&input, first, filter, panel);
                blocks.iter().for_each(|block| L::multiply(&input, first, panel, block));
            }
            first += L::ROWS;
        }
        for channel in large_multipliers(filter) {
            Self::multiply_slowly(
                &input,
                &filter.select(channel..channel + 1, depth),
                &mut output[channel..],
                stride,
            );
        }
    }

    #[inline(never)]
    fn multiply_vector(input: &[i8], filter: &Filter<i8>, output: &mut [i8]) {
        let mut sums = [0; AT_ONCE];
        for first in (0..filter.channels()).step_by(AT_ONCE) {
            let part = filter.select(first..filter.channels().min(first + AT_ONCE), input.len());
            let sums = &mut sums[..part.channels()];
            L::BACKEND.dot_rows(input, part.input_zero_point, part.weights, part.bias, sums);
            Self::requantize(sums, &part.scaling, &mut output[first..]);
        }
    }

    #[inline(always)]
    fn depthwise(mut pixels: Pixels<i8>) {
        let filter = pixels.filter();
        let (channels, scaling) = (filter.channels(), &filter.scaling);
        if channels < L::CHANNELS || pixels.taps().is_empty() {
            return L::depthwise_slowly(&mut pixels, 0..channels);
        }
        assert!(scaling.mantissas.len() == channels && scaling.right_shifts.len() == channels);
        for channels in cover(channels, L::CHANNELS) {
            // SAFETY: checked above.
            unsafe { L::depthwise(&mut pixels, channels) };
        }
        large_multipliers(filter).for_each(|channel| L::depthwise_slowly(&mut pixels, channel..channel + 1));
    }

    #[inline(always)]
    unsafe fn copy(runs: Runs<i8>, len: usize) {
        // SAFETY: the caller's.
        unsafe { L::copy(runs, len) };
    }

    #[inline(always)]
    fn fill(values: &mut [i8], value: i8) {
        L::fill(values, value);
    }

    #[inline]
    fn clamp(values: &mut [i8], bounds: (i8, i8)) {
        L::clamp(values, bounds);
    }
}

impl<L: Layers> Tuned<L> {
    /// Any matrix product, by way of matrix-vector products.
    #[inline(never)]
    fn multiply_slowly(input: &Matrix<i8>, filter: &Filter<i8>, output: &mut [i8], stride: usize) {
        let (depth, has_more_rows) = (input.depth(), input.rows() > filter.channels().min(AT_ONCE - 1));
        let Some(rows) = input.dense_rows().filter(|_| has_more_rows && filter.input_zero_point == 0) else {
            return (0..input.rows())
                .for_each(|row| Self::multiply_vector(input.row(row), filter, &mut output[row * stride..]));
        };
        // The rows play the weights, and each filter the vector.
        let (mut sums, mut results) = ([0; AT_ONCE], [0; AT_ONCE]);
        for channel in 0..filter.channels() {
            let Filter { weights, bias, scaling, .. } = filter.select(channel..channel + 1, depth);
            let (starts, mut first) = ([bias[0]; AT_ONCE], 0);
            while first < input.rows() {
                let count = AT_ONCE.min(input.rows() - first);
                let rows = &rows[first * depth..][..count * depth];
                L::BACKEND.dot_rows(weights, 0, rows, &starts[..count], &mut sums[..count]);
                Self::requantize(&sums[..count], &scaling, &mut results);
                (first..)
                    .zip(&results[..count])
                    .for_each(|(row, &result)| output[row * stride + channel] = result);
                first += count;
            }
        }
    }

    #[inline(never)]
    fn requantize(sums: &[i32], scaling: &Scaling, output: &mut [i8]) {
        L::BACKEND.requantize(sums, scaling, output);
    }
}

#[inline(always)]
fn large_multipliers(filter: &Filter<i8>) -> impl Iterator<Item = usize> {
    let channels = if filter.scaling.has_large_multiplier { filter.channels() } else { 0 };
    (0..channels).filter(|&channel| filter.scaling.multiplier(channel).right_shift < 1)
}

/// Calls `four` with each four rows of `weights`, their `starts` and their `sums`. The last four may overlap.
/// With fewer rows, it is given each of them four times over, as `stride` 0.
#[cfg(any(backend = "helium", backend = "thumb"))]
#[inline(always)]
pub fn in_fours(
    depth: usize,
    weights: &[i8],
    starts: &[i32],
    sums: &mut [i32],
    mut four: impl FnMut(*const i8, usize, [i32; 4]) -> [i32; 4],
) {
    let rows = sums.len();
    assert!(starts.len() == rows && weights.len() == rows * depth && depth > 0);
    let (mut first, is_short) = (0, rows < 4);
    while first < rows {
        first = first.min(rows.wrapping_sub(4));
        let start =
            if is_short { [starts[first]; 4] } else { *starts[first..].first_chunk().unwrap_or(&[0; 4]) };
        let results =
            four(weights.as_ptr().wrapping_add(first * depth), if is_short { 0 } else { depth }, start);
        match sums[first..].first_chunk_mut() {
            Some(sums) => (*sums, first) = (results, first + 4),
            None => (sums[first], first) = (results[0], first + 1),
        }
    }
}
