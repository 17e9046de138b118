//! Runs a piece of a layer: shares it among threads, and each share band by band.

use super::band::Image;
use super::geometry::{Bands, SLACK_BYTES};
use crate::backend::Threads;
use crate::backend::host::{Bank, Finish, Grid, Kind, LANES, Lanes, Number, Rounding, Source, Task, sweep};
use crate::ops::activation::Bounds;
use crate::ops::prelude::*;

plan_data! {
    pub struct StagedParams {
        pub(super) bands: Bands,
        pub(super) runs: Span,
        pub(super) weights: Span,
        pub(super) channels: Span,
        pub(super) blank_row: Span,
        pub(super) bounds: Bounds,
        pub(super) zero_point: i16,
        /// Flags, as in [`Rounding`].
        pub(super) has_large_multiplier: u8,
        pub(super) is_rectified: u8,
    }
}

/// A linear layer with a row for each row of pixels. Its output never overlaps its input, so threads can share it.
pub struct Staged<T>(PhantomData<T>);

impl<T: Number> Routine for Staged<T> {
    type Params = StagedParams;

    fn run(params: &StagedParams, piece: &mut Piece) -> Result<()> {
        let (first_row, backend, threads) = (piece.rows.start, piece.backend, piece.threads);
        piece.open::<T, T>(|Operands { input, output, scratch, reader, .. }| {
            let rounding = match (params.has_large_multiplier, params.is_rectified) {
                (0, 0) => Rounding::Signed,
                (0, _) => Rounding::Rectified,
                _ => Rounding::Large,
            };
            let bank = Bank {
                kind: params.bands.kind(),
                runs: reader.get(params.runs)?,
                steps_per_run: params.bands.steps_per_run as usize,
                weights: reader.get(params.weights)?,
                channels: reader.get(params.channels)?,
                finish: Finish { rounding, zero_point: params.zero_point, bounds: params.bounds.get() },
            };
            let layer =
                Convolver { bands: &params.bands, input, blank_row: reader.get(params.blank_row)?, bank };
            let whole = Share {
                first_row,
                first_vector: 0,
                output: Grid::new(output, params.bands.filters as usize),
            };
            T::run(backend, Work { layer, whole, scratch, threads })
        })
    }
}

/// What all shares read.
struct Convolver<'a, T: Number> {
    bands: &'a Bands,
    input: &'a [T],
    blank_row: &'a [T],
    bank: Bank<'a, T>,
}

/// Some rows of the output, counted through the batch, and some of their channels.
struct Share<'a, T> {
    first_row: usize,
    first_vector: usize,
    output: Grid<'a, T>,
}

struct Work<'a, T: Number> {
    layer: Convolver<'a, T>,
    whole: Share<'a, T>,
    scratch: &'a mut [u32],
    threads: Option<&'a Threads>,
}

impl<T: Number> Task<T> for Work<'_, T> {
    fn run<L: Lanes<T>>(self, lanes: L) {
        let Self { layer, mut whole, scratch, threads } = self;
        let (bands, pixels) = (layer.bands, whole.output.rows());
        let shared = threads.map(|threads| {
            (
                threads,
                threads.shares_for(
                    bands.row_work().saturating_mul(pixels / bands.width()),
                    size_of_val(scratch),
                ),
            )
        });
        let Some((threads, count @ 2..)) = shared else { return layer.compute(lanes, whole, scratch) };
        // Each thread then reads only its part of the larger operand.
        let by_channels =
            bands.groups == 1 && bands.kind() != Kind::Depthwise && bands.filters as usize > 2 * pixels;
        let shares = (1..=count).rev().map(|left| {
            let Share { first_row, first_vector, .. } = whole;
            let output = if by_channels {
                let vectors = whole.output.columns().div_ceil(2 * LANES * left) * 2;
                whole.first_vector += vectors;
                whole.output.take_columns(vectors * LANES)
            } else {
                let (height, end) = (
                    bands.window.y.output as usize,
                    first_row + (whole.output.rows() / bands.width()).div_ceil(left),
                );
                // Floats round by their place among Winograd's rows, so no share may shift those.
                let rows = end - end % height
                    + (end % height).next_multiple_of(bands.kind().rows()).min(height)
                    - first_row;
                whole.first_row += rows;
                whole.output.take_rows(rows * bands.width())
            };
            Share { first_row, first_vector, output }
        });
        let shares = shares.filter(|share| share.output.rows() * share.output.columns() > 0);
        threads.for_each(shares, scratch, |share, scratch| layer.compute(lanes, share, scratch));
    }
}

impl<T: Number> Convolver<'_, T> {
    fn compute<L: Lanes<T>>(
        &self,
        lanes: L,
        Share { first_row: mut row, first_vector, mut output }: Share<T>,
        scratch: &mut [u32],
    ) {
        let (bands, scratch) = (self.bands, plain::bytes_mut(scratch));
        let (height, width, row_bytes) = (bands.window.y.output as usize, bands.width(), bands.row_bytes());
        let image_len =
            bands.window.y.input as usize * bands.window.x.input as usize * bands.channels as usize;
        let (pixel_step, row_step) = (
            usize::from(bands.window.x.stride) * bands.pixel_bytes as usize,
            bands.rows_per_step as usize * row_bytes,
        );
        let aligned = scratch.as_ptr().addr().wrapping_neg() % SLACK_BYTES;
        while output.rows() > 0 {
            let (values, y) = (&self.input[row / height * image_len..][..image_len], row % height);
            let band = output.take_rows((bands.rows_per_band as usize).min(height - y) * width);
            let rows = band.rows() / width;
            let bytes = if bands.is_direct == 0 {
                let staged = &mut scratch[aligned..][..bands.staged_rows(rows) * row_bytes];
                Image { bands, values, blank_row: self.blank_row }.stage(lanes, y, staged);
                &scratch[aligned..]
            } else {
                &plain::bytes(values)[y * row_step..]
            };
            self.multiply(lanes, Source { bytes, width, pixel_step, row_step }, first_vector, band);
            row += rows;
        }
    }

    /// Computes a band, group by group.
    fn multiply<L: Lanes<T>>(&self, lanes: L, source: Source, mut vector: usize, mut output: Grid<T>) {
        let (Bank { weights, channels, .. }, groups) = (self.bank, self.bands.groups as usize);
        let (filters, group_bytes) =
            (self.bands.filters as usize / groups, self.bands.pixel_bytes as usize / groups);
        let vector_bytes = weights.len() / channels.len();
        for group in 0..groups {
            let bank = Bank {
                weights: &weights[vector * vector_bytes..],
                channels: &channels[vector..],
                ..self.bank
            };
            let source = Source { bytes: &source.bytes[group * group_bytes..], ..source };
            sweep(lanes, source, &bank, output.take_columns(filters));
            vector += filters.div_ceil(LANES);
        }
    }
}
