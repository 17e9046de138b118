//! BATCH_MATMUL. Its right operand is computed, so each matrix is packed when its turn comes.
//!
//! Both operands are centred as they are staged, which takes a back end that multiplies int8 in 16 bits.

use alloc::vec::Vec;

use super::PIECE_WORK;
use super::geometry::SLACK_BYTES;
use super::weights::Pack;
use crate::backend::host::{
    Bank, Finish, Grid, Isa, Kind, LANES, Lanes, Layout, Rounding, Source, TILE_PIXELS, Vectors, enable,
    sweep,
};
use crate::ops::activation::Bounds;
use crate::ops::prelude::*;
use crate::ops::products::batch_matmul::{self, Depth};
use crate::ops::products::layers::Format;
use crate::ops::products::rows::Pairing;
use crate::ops::walk::{Axis, for_each_run};

/// Packing a matrix takes about as long as multiplying this many rows by it.
const LEAST_ROWS: usize = 6;
/// Bounds the scratch memory, which a narrow matrix fills mostly with padding.
const MOST_PACKED: usize = 1 << 24;
/// The rows of the left operand that are staged at once.
const BAND_ROWS: usize = 8 * TILE_PIXELS;
const STEP_BYTES: usize = size_of::<[u32; LANES]>();

plan_data! {
    pub struct MatricesParams {
        /// Through the two operands, with a position for each row of the output.
        axes: Span,
        right: Span,
        channels: Span,
        depth: u32,
        columns: u32,
        bounds: Bounds,
        /// Of the operands and of the output.
        zero_points: [i32; 3],
        has_large_multiplier: u32,
    }
}

/// The values that share a lane.
const fn group<T: Pack>() -> usize {
    size_of::<u32>() / size_of::<T::Centred>()
}

pub fn lower_matrices<T: Pack + Format>(
    options: &BatchMatmulOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()>
where
    Vectors: Lanes<T>,
{
    only_if(plan.has_vectors() && Layout::of::<T>(plan.backend(), Kind::Matrix).group == group::<T>())?;
    let layer = batch_matmul::layer(options, node)?;
    let (columns, (_, [height, _])) =
        (layer.channels(), batch_matmul::matrices(&layer.input.shape, options.transpose_left)?);
    only_if(height >= LEAST_ROWS && columns > 1 && layer.weights.elements() <= MOST_PACKED)?;
    let right_zero = if layer.has_offset_weights() { layer.weights.zero_point()? } else { 0 };
    let every: Vec<usize> = (0..columns).collect();
    let (channels, has_large_multiplier) =
        T::store_unbiased(&layer, &Vec::from_iter(every.chunks(LANES)), plan)?;
    let Pairing { walk, depth, operands: [input, right] } =
        batch_matmul::pair::<T>(options, &layer, Depth::Outer, plan)?;
    let params = MatricesParams {
        axes: plan.list(walk.axes())?,
        right: plan.span(right),
        channels,
        depth: depth as u32,
        columns: columns as u32,
        bounds: Bounds::new::<T>(Activation::None, &layer.output)?,
        zero_points: [layer.input.zero_point()?, right_zero, layer.output.zero_point()?],
        has_large_multiplier: has_large_multiplier.into(),
    };
    let multiple = (PIECE_WORK / (depth * columns)).max(1).next_multiple_of(height);
    let rows = Rows { count: walk.elements(), multiple, cost: usize::MAX };
    let band_bytes = if group::<T>() > 1 { BAND_ROWS.min(walk.elements()) * size_of::<u32>() } else { 0 };
    let scratch =
        depth.div_ceil(group::<T>()) * (columns.div_ceil(LANES) * STEP_BYTES + band_bytes) + SLACK_BYTES;
    let output = plan.output(&layer.output)?;
    plan.emit::<Matrices<T>>(params, StepSpec { input, output, scratch, rows })
}

pub struct Matrices<T>(PhantomData<T>);

impl<T: Pack> Routine for Matrices<T>
where
    Vectors: Lanes<T>,
{
    type Params = MatricesParams;

    fn run(params: &MatricesParams, piece: &mut Piece) -> Result<()> {
        let (rows, threads) = (piece.rows.clone(), piece.threads);
        let vectors = piece.backend.vectors().ok_or(Cause::WrongBackend(piece.backend))?;
        piece.open::<T, T>(|Operands { input, output, scratch, reader, .. }| {
            let (operands, axes) = ([input, reader.get(params.right)?], reader.get(params.axes)?);
            let product = Product { vectors, params, operands, axes, channels: reader.get(params.channels)? };
            let Some(threads) = threads else {
                product.compute(rows.start, output, scratch);
                return Ok(());
            };
            let count = threads.shares_for(output.len() * params.depth as usize, size_of_val(scratch));
            let share = rows.len().div_ceil(count);
            let shares = rows.step_by(share).zip(output.chunks_mut(share * params.columns as usize));
            threads.for_each(shares, scratch, |(first, output), scratch| {
                product.compute(first, output, scratch)
            });
            Ok(())
        })
    }
}

struct Product<'a, T: Pack> {
    vectors: Vectors,
    params: &'a MatricesParams,
    operands: [&'a [T]; 2],
    axes: &'a [Axis],
    channels: &'a [T::Channels],
}

impl<T: Pack> Product<'_, T>
where
    Vectors: Lanes<T>,
{
    /// Computes the rows in `output`, from row `first` on.
    fn compute(&self, first: usize, output: &mut [T], scratch: &mut [u32]) {
        let (&Self { params, operands: [left, right], channels, .. }, scratch) =
            (self, plain::bytes_mut(scratch));
        let (depth, columns) = (params.depth as usize, params.columns as usize);
        let (steps_per_run, aligned) =
            (depth.div_ceil(group::<T>()), scratch.as_ptr().addr().wrapping_neg() % SLACK_BYTES);
        let (packed, band) = scratch[aligned..].split_at_mut(channels.len() * steps_per_run * STEP_BYTES);
        let finish = Finish {
            rounding: if params.has_large_multiplier == 0 { Rounding::Signed } else { Rounding::Large },
            zero_point: params.zero_points[2] as i16,
            bounds: params.bounds.get(),
        };
        for_each_run(self.axes, first..first + output.len() / columns, |run| {
            let [left_start, right_start] = run.starts.map(isize::cast_unsigned);
            self.pack(&right[right_start..][..depth * columns], packed);
            let bank =
                Bank { kind: Kind::Matrix, runs: &[0], steps_per_run, weights: packed, channels, finish };
            let rows = if group::<T>() > 1 { BAND_ROWS } else { run.positions.len() };
            let left = left[left_start..][..run.positions.len() * depth].chunks(rows * depth);
            for (values, output) in
                left.zip(output[scaled(run.positions, columns)].chunks_mut(rows * columns))
            {
                let bytes = if group::<T>() > 1 { self.stage(values, band) } else { plain::bytes(values) };
                let source =
                    Source { bytes, width: 1, pixel_step: 0, row_step: steps_per_run * size_of::<u32>() };
                sweep(self.vectors, source, &bank, Grid::new(output, columns));
            }
        });
    }

    /// Centres rows of the left operand, and pads each with zeros to whole steps.
    fn stage<'s>(&self, values: &[T], band: &'s mut [u8]) -> &'s [u8] {
        let (depth, zero_point) = (self.params.depth as usize, self.params.zero_points[0]);
        let room = band.len() / size_of::<T::Centred>();
        let (staged, _) = plain::split_mut::<T::Centred>(band, room).unwrap_or_default();
        enable!(self.vectors, || {
            for (row, staged) in
                values.chunks_exact(depth).zip(staged.chunks_exact_mut(depth.next_multiple_of(group::<T>())))
            {
                plain::bytes_mut(&mut staged[depth..]).fill(0);
                staged.iter_mut().zip(row).for_each(|(staged, value)| *staged = value.centre(zero_point));
            }
        });
        band
    }

    /// Lays out `matrix` as the weights of each vector of its columns in turn.
    ///
    /// What lies past its last column or row stands in for padding: those results are dropped, or meet zeros.
    fn pack(&self, matrix: &[T], packed: &mut [u8]) {
        let (depth, columns) = (self.params.depth as usize, self.params.columns as usize);
        let zero_point = self.params.zero_points[1];
        enable!(self.vectors, || {
            let vectors =
                packed.as_chunks_mut::<STEP_BYTES>().0.chunks_exact_mut(depth.div_ceil(group::<T>()));
            for (first, steps) in (0..columns).step_by(LANES).zip(vectors) {
                for (top, step) in (0..).step_by(group::<T>()).zip(steps) {
                    let rows = [top, top + group::<T>() - 1].map(|row| {
                        let values = &matrix[row.min(depth - 1) * columns + first..];
                        values.first_chunk().copied().unwrap_or_else(|| repeated::<T>(values))
                    });
                    let lanes = step.as_chunks_mut::<4>().0;
                    for lane in 0..LANES {
                        let values = rows.map(|row| row[lane].centre(zero_point));
                        lanes[lane].copy_from_slice(&plain::bytes(&values)[..4]);
                    }
                }
            }
        });
    }
}

#[cold]
fn repeated<T: Copy>(values: &[T]) -> [T; LANES] {
    core::array::from_fn(|lane| values[lane % values.len()])
}
