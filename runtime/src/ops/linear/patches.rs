//! The loops of a convolution: gather a tile of patches, and multiply it by the filters.

use super::conv::ConvParams;
use super::{Arithmetic, Filter};
use crate::backend::{Job, Matrix, Strides, Unit, gather};
use crate::ops::prelude::*;
use crate::ops::window::Stretch;

/// One piece of a convolution.
pub struct Convolve<'a, T: Arithmetic> {
    pub params: &'a ConvParams,
    /// It may have fewer channels than the output, and then fills the start of each pixel.
    pub filter: &'a Filter<'a, T>,
    pub pixels: Range<usize>,
    pub operands: Operands<'a, T, T>,
}

impl<T: Arithmetic> Job<T> for Convolve<'_, T> {
    #[inline(always)]
    fn run<U: Unit<T>>(self) {
        let Self { params, filter, pixels, operands: Operands { input, input_start, output, scratch, .. } } =
            self;
        let (depth, groups, stride) = (params.depth(), params.groups as usize, output.len() / pixels.len());
        let filters = if groups == 1 { filter.channels() } else { filter.channels() / groups };
        for group in 0..groups {
            let filter = &filter.select(scaled(group..group + 1, filters), depth);
            let (first_channel, output) = (group * params.group_channels(), &mut output[group * filters..]);
            if params.window.is_pointwise() {
                let rows =
                    Matrix::new(&input[first_channel..], pixels.len(), depth, params.channels as usize);
                U::multiply(rows, scratch, filter, output, stride);
                continue;
            }
            let (panel, patches) = U::TILE.split::<T>(scratch, depth);
            let image = Image::new(params, input, input_start.wrapping_sub(first_channel));
            let (mut filled, mut done, room) = (0, 0, U::TILE.gathered_rows(depth));
            for mut stretch in params.window.stretches(pixels.clone()) {
                while stretch.pixels > 0 {
                    let count = stretch.pixels.min(room - filled);
                    image.gather::<U>(
                        &mut stretch,
                        count,
                        &mut patches[scaled(filled..filled + count, depth)],
                    );
                    filled += count;
                    if filled == room || done + filled == pixels.len() {
                        U::multiply(
                            Matrix::new(patches, filled, depth, depth),
                            panel,
                            filter,
                            &mut output[done * stride..],
                            stride,
                        );
                        (filled, done) = (0, done + filled);
                    }
                }
            }
        }
        params.filter.bound(output, U::clamp);
    }
}

/// One group's channels of the input, with the distances that gathering needs, in elements.
struct Image<'a, T> {
    values: &'a [T],
    /// What to take off a pixel's position in the whole input to find it in `values`.
    origin: usize,
    padding: T,
    channels: usize,
    stride: usize,
    taps: usize,
    /// From pixel to pixel, from one row of taps to the next, and from tap to tap: in the input and in the patches.
    pixel: Strides,
    row: Strides,
    tap: Strides,
}

impl<'a, T: Arithmetic> Image<'a, T> {
    #[inline(always)]
    fn new(params: &ConvParams, values: &'a [T], origin: usize) -> Self {
        let (window, channels) = (&params.window, params.channels as usize);
        let steps = |pixels: usize, to| Strides { count: 1, from: pixels.wrapping_mul(channels), to };
        Self {
            values,
            origin,
            padding: params.filter.padding(),
            channels,
            stride: window.x.stride.into(),
            taps: window.taps(),
            pixel: steps(window.x.stride.into(), params.depth()),
            row: steps(window.row_step(), usize::from(window.x.taps) * params.group_channels()),
            tap: steps(window.x.dilation.into(), params.group_channels()),
        }
    }

    /// Fills `patches` from the first `count` pixels of `stretch`, and takes those off it.
    #[inline(never)]
    fn gather<U: Unit<T>>(&self, stretch: &mut Stretch, count: usize, patches: &mut [T]) {
        let Stretch { y, x, first_input, .. } = *stretch;
        stretch.pixels -= count;
        stretch.first_input = first_input.wrapping_add(count * self.stride);
        if y.count * x.count < self.taps {
            U::fill(patches, self.padding);
            if y.count * x.count == 0 {
                return;
            }
        }
        // Taps that lie side by side in the input are copied together.
        let (runs, len) =
            if self.tap.from == self.tap.to { (1, x.count * self.tap.to) } else { (x.count, self.tap.to) };
        let levels = [Strides { count, ..self.pixel }, Strides { count: y.count, ..self.row }];
        let from = (first_input * self.channels).wrapping_sub(self.origin);
        let to = y.skipped * self.row.to + x.skipped * self.tap.to;
        for run in 0..runs {
            gather::<T, U>(
                &self.values[from + run * self.tap.from..],
                &mut patches[to + run * self.tap.to..],
                levels,
                len,
            );
        }
    }
}
