//! The inner loops of every linear layer on a host: tiles of a few pixels by a few vectors of channels.
//!
//! A pixel's patch is never gathered. It is read where it lies in the staged input, as a list of runs.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::{Finish, Grid, Kind, LANES, Lanes, Layout, Number, Rounding};

/// Six pixels by two vectors of sums, with their operands, fill the registers.
const MOST_ROWS: usize = 6;
/// The weights that all pixels meet before the next are fetched. They stay in the first-level cache.
const CACHED_WEIGHT_BYTES: usize = 24 << 10;
const VECTOR_BYTES: usize = 4 * LANES;

/// Staged input, and where each output pixel's patch starts in it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub bytes: &'a [u8],
    /// The output pixels in a row.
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

/// The operands of one tile.
pub struct Steps<'a, const R: usize> {
    pub patches: [*const u8; R],
    pub runs: &'a [u32],
    pub steps_per_run: usize,
    pub weights: *const u8,
    /// From one vector's weights to the next one's.
    pub weight_stride: usize,
}

impl<const R: usize> Steps<'_, R> {
    /// Calls `visit` with each step's offset in a patch, and its first vector's weights.
    #[inline(always)]
    pub fn for_each(&self, layout: Layout, steps_per_run: usize, mut visit: impl FnMut(usize, *const u8)) {
        let mut weights = self.weights;
        for &run in self.runs {
            for step in 0..steps_per_run {
                visit(run as usize + step * layout.input_step(), weights);
                weights = weights.wrapping_add(layout.weight_step());
            }
        }
    }
}

/// Calls `visit` for each index below `count`, which is a constant of at most 6. Arrays that are indexed
/// this way stay in registers.
#[inline(always)]
pub fn unrolled(count: usize, mut visit: impl FnMut(usize)) {
    macro_rules! each {
        ($($index:literal)*) => {$(if $index < count { visit($index) })*};
    }
    each!(0 1 2 3 4 5);
}

/// [`Lanes::accumulate`] with [`Lanes::dot`].
///
/// # Safety
/// All that `steps` describes is readable.
#[inline(always)]
pub unsafe fn accumulate_by_words<T: Number, L: Lanes<T>, const R: usize, const V: usize>(
    lanes: L,
    kind: Kind,
    steps: &Steps<R>,
    sums: &mut [[L::Vector; V]; R],
) {
    let steps_per_run = if kind == Kind::Depthwise { 1 } else { steps.steps_per_run };
    // SAFETY: the caller's.
    unsafe {
        steps.for_each(
            Layout::of::<T>(L::BACKEND, kind),
            steps_per_run,
            #[inline(always)]
            |offset, first| {
                let mut weights = sums[0];
                unrolled(
                    V,
                    #[inline(always)]
                    |vector| {
                        let at = first.add(vector * steps.weight_stride);
                        weights[vector] = if kind == Kind::Vector {
                            lanes.load_narrow(at)
                        } else {
                            at.cast::<L::Vector>().read_unaligned()
                        };
                    },
                );
                unrolled(
                    R,
                    #[inline(always)]
                    |row| {
                        let at = steps.patches[row].add(offset);
                        unrolled(
                            V,
                            #[inline(always)]
                            |vector| {
                                let values = if kind == Kind::Depthwise {
                                    at.cast::<L::Vector>().add(vector).read_unaligned()
                                } else {
                                    lanes.splat(at.cast::<T::Sum>().read_unaligned())
                                };
                                sums[row][vector] = lanes.dot(sums[row][vector], values, weights[vector]);
                            },
                        );
                    },
                );
            },
        );
    }
}

/// Computes `output`, which has a row for each pixel of `source` and a column for each channel of `bank`.
pub fn sweep<T: Number, L: Lanes<T>>(lanes: L, source: Source, bank: &Bank<T>, output: Grid<T>) {
    match bank.kind {
        Kind::Depthwise => {
            Sweep::<T, L, { Kind::Depthwise as u8 }>::checked(lanes, source, bank, output).run()
        }
        Kind::Vector if const { Kind::most_vector_pixels::<T>(L::BACKEND) > 0 } => {
            Sweep::<T, L, { Kind::Vector as u8 }>::checked(lanes, source, bank, output).run();
        }
        _ => Sweep::<T, L, { Kind::Matrix as u8 }>::checked(lanes, source, bank, output).run(),
    }
}

/// Operands in which every step of every pixel and vector is in bounds.
struct Sweep<'a, T: Number, L, const KIND: u8> {
    lanes: L,
    source: Source<'a>,
    bank: Bank<'a, T>,
    weight_stride: usize,
    output: Grid<'a, T>,
}

/// The next pixel to compute.
#[derive(Clone, Copy)]
struct Cursor {
    pixel: usize,
    x: usize,
    patch: *const u8,
}

impl<'a, T: Number, L: Lanes<T>, const KIND: u8> Sweep<'a, T, L, KIND> {
    const KIND: Kind = Kind::from_index(KIND);

    fn checked(lanes: L, source: Source<'a>, bank: &Bank<'a, T>, output: Grid<'a, T>) -> Self {
        let (layout, vectors) = (Layout::of::<T>(L::BACKEND, Self::KIND), output.columns().div_ceil(LANES));
        let product = |factors: [usize; 3]| factors.into_iter().fold(1, usize::saturating_mul);
        let (steps_per_run, run_bytes) = match Self::KIND {
            Kind::Depthwise => (1, vectors * VECTOR_BYTES),
            _ => (bank.steps_per_run, bank.steps_per_run.saturating_mul(layout.input_step())),
        };
        let reach = [
            (output.rows().div_ceil(source.width) - 1).saturating_mul(source.row_step),
            (source.width - 1).saturating_mul(source.pixel_step),
            bank.runs.iter().fold(0, |last, &run| run.max(last)) as usize,
            run_bytes,
        ];
        let weight_stride = product([bank.runs.len(), steps_per_run, layout.weight_step()]);
        assert!(reach.into_iter().fold(0, usize::saturating_add) <= source.bytes.len());
        assert!(
            vectors.saturating_mul(weight_stride) <= bank.weights.len() && vectors <= bank.channels.len()
        );
        Self { lanes, source, bank: *bank, weight_stride, output }
    }

    fn run(&self) {
        let (pixels, vectors) = (self.output.rows(), self.output.columns().div_ceil(LANES));
        let cached = if Self::KIND == Kind::Depthwise {
            vectors
        } else {
            CACHED_WEIGHT_BYTES / self.weight_stride.max(1)
        };
        let at_once = cached.max(1).next_multiple_of(4);
        for first in (0..vectors).step_by(at_once) {
            let vectors = first..vectors.min(first + at_once);
            let cursor = &mut Cursor { pixel: 0, x: 0, patch: self.source.bytes.as_ptr() };
            while cursor.pixel < pixels {
                match pixels - cursor.pixel {
                    MOST_ROWS.. => self.rows::<MOST_ROWS>(cursor, vectors.clone()),
                    4.. => self.rows::<4>(cursor, vectors.clone()),
                    2.. => self.rows::<2>(cursor, vectors.clone()),
                    _ => self.rows::<1>(cursor, vectors.clone()),
                }
            }
        }
    }

    /// Computes `R` pixels at a time, while so many are left.
    #[inline(always)]
    fn rows<const R: usize>(&self, cursor: &mut Cursor, vectors: Range<usize>) {
        self.lanes.enabled(
            #[inline(always)]
            || {
                let Source { width, pixel_step, row_step, .. } = self.source;
                let (mut next, to_next_row) = (*cursor, row_step.wrapping_sub((width - 1) * pixel_step));
                while next.pixel + R <= self.output.rows() {
                    let mut patches = [next.patch; R];
                    unrolled(
                        R,
                        #[inline(always)]
                        |row| {
                            patches[row] = next.patch;
                            let (x, step) =
                                if next.x + 1 == width { (0, to_next_row) } else { (next.x + 1, pixel_step) };
                            (next.x, next.patch) = (x, next.patch.wrapping_add(step));
                        },
                    );
                    let mut vector = vectors.start;
                    // Few pixels need more vectors to keep the multipliers busy.
                    while const { R <= 2 } && vector + 4 <= vectors.end {
                        vector += self.tile::<R, 4>(patches, next.pixel, vector);
                    }
                    while vector + 2 <= vectors.end {
                        vector += self.tile::<R, 2>(patches, next.pixel, vector);
                    }
                    if vector < vectors.end {
                        self.tile::<R, 1>(patches, next.pixel, vector);
                    }
                    next.pixel += R;
                }
                *cursor = next;
            },
        );
    }

    /// Computes `V` vectors from `first` on, for the pixels from `pixel` on. Returns `V`.
    #[inline(always)]
    fn tile<const R: usize, const V: usize>(
        &self,
        mut patches: [*const u8; R],
        pixel: usize,
        first: usize,
    ) -> usize {
        let (lanes, Bank { runs, steps_per_run, weights, channels, .. }) = (self.lanes, self.bank);
        let (channels, weight_stride) = (&channels[first..][..V], self.weight_stride);
        if Self::KIND == Kind::Depthwise {
            unrolled(
                R,
                #[inline(always)]
                |row| patches[row] = patches[row].wrapping_add(first * VECTOR_BYTES),
            );
        }
        let weights = weights.as_ptr().wrapping_add(first * weight_stride);
        let mut starts = [lanes.load(T::starts(&channels[0])); V];
        unrolled(
            V,
            #[inline(always)]
            |vector| starts[vector] = lanes.load(T::starts(&channels[vector])),
        );
        let mut sums = [starts; R];
        // SAFETY: `checked` saw to it.
        unsafe {
            lanes.accumulate(
                Self::KIND,
                &Steps { patches, runs, steps_per_run, weights, weight_stride },
                &mut sums,
            )
        };
        self.scale(&mut sums, channels);
        self.store(&sums, pixel, first * LANES);
        V
    }

    #[inline(always)]
    fn scale<const R: usize, const V: usize>(
        &self,
        sums: &mut [[L::Vector; V]; R],
        channels: &[T::Channels],
    ) {
        let (lanes, Finish { rounding, zero_point, .. }) = (self.lanes, self.bank.finish);
        macro_rules! update {
            (|$sums:ident, $channels:ident| $result:expr) => {
                unrolled(
                    V,
                    #[inline(always)]
                    |vector| {
                        unrolled(
                            R,
                            #[inline(always)]
                            |row| {
                                let ($sums, $channels) = (sums[row][vector], &channels[vector]);
                                sums[row][vector] = $result;
                            },
                        )
                    },
                )
            };
        }
        match rounding {
            Rounding::Rectified => update!(|sums, channels| lanes.scale(sums, channels, true)),
            Rounding::Signed => update!(|sums, channels| lanes.scale(sums, channels, false)),
            Rounding::Large => {
                core::hint::cold_path();
                let mut arrays = [[[T::Sum::default(); LANES]; V]; R];
                unrolled(
                    R,
                    #[inline(always)]
                    |row| {
                        unrolled(
                            V,
                            #[inline(always)]
                            |vector| arrays[row][vector] = lanes.to_array(sums[row][vector]),
                        )
                    },
                );
                for (index, array) in arrays.as_flattened_mut().iter_mut().enumerate() {
                    T::scale_slowly(array, &channels[index % V], zero_point.into());
                }
                unrolled(
                    R,
                    #[inline(always)]
                    |row| {
                        unrolled(
                            V,
                            #[inline(always)]
                            |vector| sums[row][vector] = lanes.load(&arrays[row][vector]),
                        )
                    },
                );
            }
        }
    }

    #[inline(always)]
    fn store<const R: usize, const V: usize>(
        &self,
        results: &[[L::Vector; V]; R],
        pixel: usize,
        column: usize,
    ) {
        let (results, count) = (results.as_flattened(), self.output.columns() - column);
        let mut spare = MaybeUninit::<[[[T; LANES]; V]; R]>::uninit();
        let spare = spare.as_mut_ptr().cast::<T>();
        let is_partial = count < V * LANES;
        let (to, stride) = if is_partial {
            (spare, V * LANES)
        } else {
            (self.output.at(pixel, column), self.output.stride())
        };
        unrolled(
            (R * V).div_ceil(4),
            #[inline(always)]
            |quad| {
                let at = |index: usize| results[(4 * quad + index).min(R * V - 1)];
                let values = self.lanes.narrow([at(0), at(1), at(2), at(3)], &self.bank.finish);
                unrolled(
                    (4 / V).min(R - quad * 4 / V),
                    #[inline(always)]
                    |row| {
                        let values = values[row * V * LANES..].as_ptr();
                        // SAFETY: the row is one of the tile's, and the output or else the spare has room for it.
                        unsafe {
                            to.add((quad * 4 / V + row) * stride).copy_from_nonoverlapping(values, V * LANES)
                        };
                    },
                );
            },
        );
        if is_partial {
            for row in 0..R {
                // SAFETY: these are the output's last columns, and the spare has just been filled.
                unsafe {
                    self.output
                        .at(pixel + row, column)
                        .copy_from_nonoverlapping(spare.add(row * stride), count)
                };
            }
        }
    }
}
