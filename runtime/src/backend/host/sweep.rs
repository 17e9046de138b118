//! Sweeps tiles over a staged band.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::results::Results;
use super::steps::Steps;
use super::winograd::{self, PLANES};
use super::{Finish, Grid, Kind, LANES, Lanes, Layout, Number};

/// Six pixels by two vectors of sums, with their operands, fill the registers.
pub const TILE_PIXELS: usize = 6;
/// The weights that all pixels meet before the next are fetched. They stay in the first-level cache.
const CACHED_WEIGHT_BYTES: usize = 24 << 10;
const VECTOR_BYTES: usize = 4 * LANES;

/// Staged input, and where each patch starts in it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub bytes: &'a [u8],
    /// The patches in a row.
    pub width: usize,
    pub pixel_step: usize,
    pub row_step: usize,
}

/// The filters of some vectors of channels.
#[derive(Clone, Copy)]
pub struct Bank<'a, T: Number> {
    pub kind: Kind,
    /// Where each run starts in a patch.
    pub runs: &'a [u32],
    pub steps_per_run: usize,
    /// In the back end's [`Layout`].
    pub weights: &'a [u8],
    pub channels: &'a [T::Channels],
    pub finish: Finish<T>,
}

/// Computes `output`, which has whole rows of pixels from `source`, and a column for each channel of `bank`.
pub fn sweep<T: Number, L: Lanes<T>>(lanes: L, source: Source, bank: &Bank<T>, output: Grid<T>) {
    macro_rules! sweep {
        ($kind:ident) => {
            Sweep::<T, L, { Kind::$kind as u8 }>::checked(lanes, source, bank, output).run()
        };
    }
    match bank.kind {
        Kind::Depthwise => sweep!(Depthwise),
        Kind::Vector if const { Kind::most_vector_pixels::<T>(L::BACKEND) > 0 } => sweep!(Vector),
        Kind::Winograd if const { Kind::has_winograd::<T>(L::BACKEND) } => sweep!(Winograd),
        _ => sweep!(Matrix),
    }
}

/// Operands in which every step of every patch and vector is in bounds.
struct Sweep<'a, T: Number, L, const KIND: u8> {
    source: Source<'a>,
    patches: usize,
    bank: Bank<'a, T>,
    weight_stride: usize,
    results: Results<'a, T, L>,
}

/// The next patch.
#[derive(Clone, Copy)]
struct Cursor {
    index: usize,
    x: usize,
    patch: *const u8,
}

impl<'a, T: Number, L: Lanes<T>, const KIND: u8> Sweep<'a, T, L, KIND> {
    const KIND: Kind = Kind::from_index(KIND);

    fn checked(lanes: L, source: Source<'a>, bank: &Bank<'a, T>, output: Grid<'a, T>) -> Self {
        let (layout, vectors) = (Layout::of::<T>(L::BACKEND, Self::KIND), output.columns().div_ceil(LANES));
        let (steps_per_run, run_bytes) = match Self::KIND {
            Kind::Depthwise => (1, vectors * VECTOR_BYTES),
            _ => (bank.steps_per_run, bank.steps_per_run.saturating_mul(layout.input_step())),
        };
        let height = (output.rows() / source.width).div_ceil(Self::KIND.rows());
        let reach = [
            height.wrapping_sub(1).saturating_mul(source.row_step),
            (source.width - 1).saturating_mul(source.pixel_step),
            bank.runs.iter().fold(0, |last, &run| run.max(last)) as usize,
            run_bytes,
        ];
        let weight_stride =
            bank.runs.len().saturating_mul(steps_per_run).saturating_mul(layout.weight_step());
        assert!(reach.into_iter().fold(0, usize::saturating_add) <= source.bytes.len());
        assert!(vectors.saturating_mul(weight_stride) <= bank.weights.len());
        let results = Results { lanes, finish: bank.finish, output };
        Self { source, patches: height * source.width, bank: *bank, weight_stride, results }
    }

    fn run(&self) {
        let vectors = self.results.output.columns().div_ceil(LANES);
        let cached = if Self::KIND == Kind::Depthwise {
            vectors
        } else {
            CACHED_WEIGHT_BYTES / self.weight_stride.max(1)
        };
        let at_once = cached.max(1).next_multiple_of(4);
        for first in (0..vectors).step_by(at_once) {
            let vectors = first..vectors.min(first + at_once);
            let cursor = &mut Cursor { index: 0, x: 0, patch: self.source.bytes.as_ptr() };
            while cursor.index < self.patches {
                match self.patches - cursor.index {
                    TILE_PIXELS.. => self.rows::<TILE_PIXELS>(cursor, vectors.clone()),
                    3.. => self.rows::<3>(cursor, vectors.clone()),
                    _ => self.rows::<1>(cursor, vectors.clone()),
                }
            }
        }
    }

    /// Computes `R` patches at a time, while so many are left.
    #[inline(always)]
    fn rows<const R: usize>(&self, cursor: &mut Cursor, vectors: Range<usize>) {
        enable!(self.results.lanes, || {
            let Source { width, pixel_step, row_step, .. } = self.source;
            let (mut next, to_next_row) = (*cursor, row_step.wrapping_sub((width - 1) * pixel_step));
            while next.index + R <= self.patches {
                let (start, mut patches) = (next, [next.patch; R]);
                unroll!(R, |row| {
                    patches[row] = next.patch;
                    let (x, step) =
                        if next.x + 1 == width { (0, to_next_row) } else { (next.x + 1, pixel_step) };
                    next = Cursor { index: next.index + 1, x, patch: next.patch.wrapping_add(step) };
                });
                let mut vector = vectors.start;
                // One patch needs more vectors to keep the multipliers busy.
                while const { R == 1 } && vector + 4 <= vectors.end {
                    vector += self.tile::<R, 4>(patches, start, vector);
                }
                while vector + 2 <= vectors.end {
                    vector += self.tile::<R, 2>(patches, start, vector);
                }
                if vector < vectors.end {
                    self.tile::<R, 1>(patches, start, vector);
                }
            }
            *cursor = next;
        });
    }

    /// Computes `V` vectors from `first` on, for the patches from `start` on. Returns `V`.
    #[inline(always)]
    fn tile<const R: usize, const V: usize>(
        &self,
        patches: [*const u8; R],
        start: Cursor,
        first: usize,
    ) -> usize {
        let (lanes, Bank { runs, steps_per_run, weights, channels, .. }) = (self.results.lanes, self.bank);
        let (channels, weight_stride) = (&channels[first..][..V], self.weight_stride);
        let weights = weights.as_ptr().wrapping_add(first * weight_stride);
        let mut steps = Steps { patches, runs, steps_per_run, weights, weight_stride };
        if const { KIND == Kind::Winograd as u8 } {
            self.winograd_tile::<R, V>(steps, start, (first, channels));
            return V;
        }
        if Self::KIND == Kind::Depthwise {
            unroll!(R, |row| steps.patches[row] = patches[row].wrapping_add(first * VECTOR_BYTES));
            steps.steps_per_run = 1;
        }
        let mut sums = [[lanes.splat(T::Sum::default()); V]; R];
        unroll!(R, |row| unroll!(V, |vector| sums[row][vector] = lanes.load(T::starts(&channels[vector]))));
        // SAFETY: `checked` saw to the steps, and made no more patches than the output has pixels.
        unsafe {
            lanes.accumulate(Self::KIND, &steps, &mut sums);
            self.results.write(sums, channels, [start.index, first * LANES], 1, R);
        }
        V
    }

    /// The runs are those of each plane in turn, and a patch gives a column of pixels.
    #[inline(always)]
    fn winograd_tile<const R: usize, const V: usize>(
        &self,
        mut steps: Steps<R>,
        start: Cursor,
        (first, channels): (usize, &[T::Channels]),
    ) {
        let (lanes, width, mut runs) = (self.results.lanes, self.source.width, steps.runs);
        let (zeros, runs_per_plane) = ([lanes.splat(T::Sum::default()); V], runs.len() / PLANES);
        let mut planes = [MaybeUninit::uninit(); PLANES];
        for plane in &mut planes {
            let mut sums = [zeros; R];
            (steps.runs, runs) = runs.split_at(runs_per_plane);
            // SAFETY: `checked` saw to it.
            unsafe { lanes.accumulate(Kind::Matrix, &steps, &mut sums) };
            plane.write(sums);
            steps.weights = steps.weights.wrapping_add(runs_per_plane * steps.steps_per_run * VECTOR_BYTES);
        }
        let (mut row_start, mut x) = ((start.index - start.x) * winograd::ROWS, start.x);
        for patch in 0..R {
            let mut sums = [zeros; winograd::ROWS];
            unroll!(V, |vector| {
                let mut parts = [zeros[0]; PLANES];
                // SAFETY: every plane has been written.
                unroll!(PLANES, |plane| parts[plane] =
                    unsafe { planes[plane].assume_init_ref() }[patch][vector]);
                let (mixed, start) =
                    (winograd::mix_sums(lanes, parts), lanes.load(T::starts(&channels[vector])));
                unroll!(winograd::ROWS, |row| sums[row][vector] =
                    lanes.add(lanes.without_excess(mixed[row]), start));
            });
            let left = self.results.output.rows() - row_start;
            let rows = if left >= winograd::ROWS * width { winograd::ROWS } else { left / width };
            // SAFETY: the output has so many whole rows of pixels left.
            unsafe { self.results.write(sums, channels, [row_start + x, first * LANES], width, rows) };
            (row_start, x) =
                if x + 1 == width { (row_start + winograd::ROWS * width, 0) } else { (row_start, x + 1) };
        }
    }
}
