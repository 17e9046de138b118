//! Rounds weights for the least error in their sums, rather than in themselves.
//!
//! Inputs that move together let one weight make up for another's error. So each weight is rounded after the
//! errors of those before it have been fed into it, in the proportions that the inputs' covariance gives.

use rayon::prelude::*;

use super::moments::{Block, Moments};

/// How many rows are rounded side by side, which lets the loops vectorize. Also the most scales tried for one.
const LANES: usize = 16;

/// The multiplications that trying scales may cost in one layer. Long rows gain nothing from it anyway.
const SEARCH_BUDGET: usize = 1 << 24;

/// Weights in steps.
pub(super) struct Rounded {
    pub steps: Vec<i8>,
    /// One for each of some equal runs of rows.
    pub scales: Vec<f32>,
    /// For each scale, then each of its rows, what the sum now lacks on average. Empty if that is unknown.
    pub drifts: Vec<f32>,
}

/// One column's turn.
struct Turn {
    offset: usize,
    mean: f32,
    /// The part of its input's variance that the later columns cannot make up for.
    variance: f32,
    /// How much of each earlier column's error it takes on.
    feedback: Vec<f32>,
}

/// One row with one scale.
struct Attempt {
    row: usize,
    scale: f32,
    /// In the order of the turns.
    steps: Vec<i8>,
    loss: f32,
    drift: f32,
}

/// Rounds `weights` with scales near `spanning`, and no finer than `least`. It declines if the moments are unfit.
pub(super) fn round(weights: &[f32], moments: &Moments, spanning: &[f32], least: &[f32]) -> Option<Rounded> {
    let matrix = moments.matrix;
    if moments.count == 0 {
        return None;
    }
    let blocks = moments.blocks.par_iter().map(|block| turns(moments, block)).collect::<Option<Vec<_>>>()?;
    let (group_rows, group_blocks) = (matrix.rows / matrix.groups, blocks.len() / matrix.groups);
    let blocks_of = |row: usize| &blocks[row / group_rows * group_blocks..][..group_blocks];
    let tries = (SEARCH_BUDGET / (weights.len() * blocks[0].len().div_ceil(2))).clamp(1, LANES);
    let shared_rows = matrix.rows / spanning.len();
    let attempt = |index: usize| {
        let (row, stretch) = (index / tries, 1.0 + 0.006 * ((index % tries) as f32 - (tries / 4) as f32));
        let scale = (spanning[row / shared_rows] * stretch).max(least[row / shared_rows]);
        Attempt { row, scale, steps: Vec::with_capacity(matrix.columns()), loss: 0.0, drift: 0.0 }
    };
    let mut attempts = Vec::from_iter((0..matrix.rows * tries).map(attempt));
    attempts.par_chunks_mut(group_rows * tries).flat_map(|group| group.par_chunks_mut(LANES)).for_each(
        |lanes| {
            blocks_of(lanes[0].row)
                .iter()
                .for_each(|turns| take_turns(weights, matrix.row_stride, turns, lanes));
        },
    );

    let mut rounded = Rounded { steps: vec![0; weights.len()], scales: Vec::new(), drifts: Vec::new() };
    for sharing in attempts.chunks(shared_rows * tries) {
        let rows = |choice: usize| sharing[choice..].iter().step_by(tries);
        let loss = |choice| rows(choice).map(|attempt| attempt.loss).sum::<f32>();
        let best = (0..tries).min_by(|&a, &b| loss(a).total_cmp(&loss(b)))?;
        rounded.scales.push(sharing[best].scale);
        for attempt in rows(best) {
            rounded.drifts.push(attempt.drift);
            for (turn, &step) in blocks_of(attempt.row).iter().flatten().zip(&attempt.steps) {
                rounded.steps[attempt.row * matrix.row_stride + turn.offset] = step;
            }
        }
    }
    rounded.drifts.iter().all(|drift| drift.is_finite()).then_some(rounded)
}

/// The columns of `block`, the most variable first, since the last ones have nobody to make up for them.
fn turns(moments: &Moments, block: &Block) -> Option<Vec<Turn>> {
    let variance = |column: usize| moments.covariance(block, column, column).max(0.0);
    let mut columns = Vec::from_iter(block.columns.clone());
    columns.sort_by(|&a, &b| variance(a).total_cmp(&variance(b)));
    let len = columns.len();
    // The fewer the patches, the more of a correlation is chance. And a column that never moved still may.
    let distrust = 0.01 + len as f64 / moments.count as f64;
    let floor = 0.002 * columns.iter().map(|&column| variance(column)).sum::<f64>() / len as f64 + 1e-30;
    let damped = |a: usize, b: usize| match a == b {
        true => variance(columns[a]) * (1.0 + distrust) + floor,
        false => moments.covariance(block, columns[a], columns[b]),
    };
    let factor = cholesky(len, damped)?;
    let turn = |(at, &column): (usize, &usize)| {
        let (pivot, earlier) = factor[at].split_first()?;
        Some(Turn {
            offset: moments.matrix.offset(column),
            mean: moments.correctable_mean(column) as f32,
            variance: (pivot * pivot) as f32,
            feedback: earlier.iter().rev().map(|entry| (entry / pivot) as f32).collect(),
        })
    };
    columns.iter().enumerate().rev().map(turn).collect()
}

/// The columns of a symmetric matrix's lower triangular factor, each from the diagonal down, if it has one.
fn cholesky(len: usize, entry: impl Fn(usize, usize) -> f64) -> Option<Vec<Vec<f64>>> {
    let mut columns: Vec<Vec<f64>> = Vec::with_capacity(len);
    for at in 0..len {
        let mut column = Vec::from_iter((at..len).map(|row| entry(at, row)));
        for (start, earlier) in columns.iter().enumerate() {
            let (earlier, own) = (&earlier[at - start..], &mut column[..]);
            for row in 0..own.len().min(earlier.len()) {
                own[row] -= earlier[0] * earlier[row];
            }
        }
        let pivot = Some(column[0].sqrt()).filter(|&pivot| pivot > 0.0 && pivot.is_finite())?;
        column.iter_mut().for_each(|entry| *entry /= pivot);
        columns.push(column);
    }
    Some(columns)
}

fn take_turns(weights: &[f32], row_stride: usize, turns: &[Turn], lanes: &mut [Attempt]) {
    let mut errors: Vec<[f32; LANES]> = Vec::with_capacity(turns.len());
    for turn in turns {
        let mut owed = [0f32; LANES];
        for (share, error) in turn.feedback.iter().zip(&errors) {
            for lane in 0..LANES {
                owed[lane] += share * error[lane];
            }
        }
        let mut error = [0f32; LANES];
        for (lane, attempt) in lanes.iter_mut().enumerate() {
            let weight = weights[attempt.row * row_stride + turn.offset];
            let step = ((weight + owed[lane]) / attempt.scale).round().clamp(-127.0, 127.0);
            error[lane] = weight - step * attempt.scale;
            attempt.steps.push(step as i8);
            attempt.loss += turn.variance * (error[lane] + owed[lane]).powi(2);
            attempt.drift += error[lane] * turn.mean;
        }
        errors.push(error);
    }
}
