//! BATCH_MATMUL in float32. Its right operand is computed, so each matrix is packed when its turn comes.

use zerocopy::{FromBytes, IntoBytes};

use super::PIECE_WORK;
use super::geometry::SLACK_BYTES;
use crate::backend::host::{Bank, Finish, Grid, Kind, LANES, Rounding, Source, Vectors, sweep};
use crate::ops::prelude::*;
use crate::ops::products::batch_matmul::{self, Depth};
use crate::ops::products::rows::Pairing;
use crate::ops::walk::{Axis, for_each_run};

/// Packing a matrix takes about as long as multiplying this many rows by it.
const LEAST_ROWS: usize = 4;
/// Bounds the scratch memory, which a narrow matrix fills mostly with padding.
const MOST_PACKED: usize = 1 << 24;

plan_data! {
    pub struct MatricesParams {
        /// Through the two operands, with a position for each row of the output.
        axes: Span,
        right: Span,
        /// A vector of them for each vector of columns, in place of a bias.
        zeros: Span,
        depth: u32,
        columns: u32,
    }
}

pub fn lower_matrices(options: &BatchMatmulOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    only_if(plan.has_vectors())?;
    let layer = batch_matmul::layer(options, node)?;
    let (columns, height) = (layer.channels(), layer.output.shape[layer.output.shape.len() - 2]);
    only_if(height >= LEAST_ROWS && columns > 1 && layer.weights.elements() <= MOST_PACKED)?;
    let Pairing { walk, depth, operands: [input, right] } =
        batch_matmul::pair::<f32>(options, &layer, Depth::Outer, plan)?;
    let params = MatricesParams {
        axes: plan.list(walk.axes())?,
        right: plan.span(right),
        zeros: plan.table::<[f32; LANES]>(columns.div_ceil(LANES), |_| Ok(()))?,
        depth: depth as u32,
        columns: columns as u32,
    };
    let multiple = (PIECE_WORK / (depth * columns)).max(1).next_multiple_of(height);
    let rows = Rows { count: walk.elements(), multiple, cost: usize::MAX };
    let scratch = depth * columns.next_multiple_of(LANES) * size_of::<f32>() + SLACK_BYTES;
    let output = plan.output(&layer.output)?;
    plan.emit::<Matrices>(params, StepSpec { input, output, scratch, rows })
}

pub struct Matrices;

impl Routine for Matrices {
    type Params = MatricesParams;

    fn run(params: &MatricesParams, piece: &mut Piece) -> Result<()> {
        let (rows, threads) = (piece.rows.clone(), piece.threads);
        let vectors = piece.backend.vectors().ok_or(Cause::WrongBackend(piece.backend))?;
        piece.open::<f32, f32>(|Operands { input, output, scratch, reader, .. }| {
            let (depth, columns) = (params.depth as usize, params.columns as usize);
            let (axes, zeros) = (reader.get(params.axes)?, reader.get(params.zeros)?);
            let product = Product {
                vectors,
                operands: [input, reader.get(params.right)?],
                axes,
                zeros,
                depth,
                columns,
            };
            let Some(threads) = threads else {
                product.compute(rows.start, output, scratch);
                return Ok(());
            };
            let share = rows.len().div_ceil(threads.shares_for(output.len() * depth, size_of_val(scratch)));
            let shares = rows.step_by(share).zip(output.chunks_mut(share * columns));
            threads.for_each(shares, scratch, |(first, output), scratch| {
                product.compute(first, output, scratch)
            });
            Ok(())
        })
    }
}

struct Product<'a> {
    vectors: Vectors,
    operands: [&'a [f32]; 2],
    axes: &'a [Axis],
    zeros: &'a [[f32; LANES]],
    depth: usize,
    columns: usize,
}

impl Product<'_> {
    /// Computes the rows in `output`, from row `first` on.
    fn compute(&self, first: usize, output: &mut [f32], scratch: &mut [u32]) {
        let (&Self { operands: [left, right], depth, columns, .. }, scratch) = (self, scratch.as_mut_bytes());
        let aligned = scratch.as_ptr().addr().wrapping_neg() % SLACK_BYTES;
        let (packed, _) = <[[f32; LANES]]>::mut_from_prefix(&mut scratch[aligned..]).unwrap_or_default();
        for_each_run(self.axes, first..first + output.len() / columns, |run| {
            pack(&right[run.starts[1].cast_unsigned()..][..depth * columns], columns, packed);
            let source = Source {
                bytes: left[run.starts[0].cast_unsigned()..].as_bytes(),
                width: 1,
                pixel_step: 0,
                row_step: depth * size_of::<f32>(),
            };
            let bank = Bank {
                kind: Kind::Matrix,
                runs: &[0],
                steps_per_run: depth,
                weights: packed.as_bytes(),
                channels: self.zeros,
                finish: Finish {
                    rounding: Rounding::Signed,
                    zero_point: 0,
                    bounds: (f32::NEG_INFINITY, f32::INFINITY),
                },
            };
            sweep(
                self.vectors,
                source,
                &bank,
                Grid::new(&mut output[scaled(run.positions, columns)], columns),
            );
        });
    }
}

/// Lays out `matrix` as the weights of each vector of its columns in turn.
fn pack(matrix: &[f32], columns: usize, packed: &mut [[f32; LANES]]) {
    let depth = matrix.len() / columns;
    for (first, steps) in (0..columns).step_by(LANES).zip(packed.chunks_exact_mut(depth)) {
        for (row, step) in steps.iter_mut().enumerate() {
            // Lanes beyond the last column hold whatever follows it, and their results are dropped.
            let values = &matrix[row * columns + first..];
            *step = values
                .first_chunk()
                .copied()
                .unwrap_or_else(|| core::array::from_fn(|lane| values[lane % values.len()]));
        }
    }
}
