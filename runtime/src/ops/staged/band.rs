//! Stages a band of an image: with its padding, and in the form that the back end multiplies.

use zerocopy::{FromBytes, IntoBytes};

use super::geometry::Bands;
use crate::backend::host::{Kind, LANES, Lanes, Number};
use crate::tensor::Plain;

/// One image of the input.
pub struct Image<'a, T> {
    pub bands: &'a Bands,
    pub values: &'a [T],
    /// See [`Bands::blank_len`].
    pub blank_row: &'a [T],
}

impl<T: Number> Image<'_, T> {
    /// Fills `staged`, which has whole rows, for the output from row `first` on.
    pub fn stage<L: Lanes<T>>(&self, lanes: L, first: usize, staged: &mut [u8]) {
        let y = self.bands.window.y;
        let top = (first * usize::from(y.stride)).wrapping_sub(y.padding.into());
        let padding = L::Staged::from(self.blank_row[0]);
        if self.bands.kind() == Kind::Depthwise && const { size_of::<L::Staged>() < 4 } {
            let padding = lane_of::<L::Staged>([padding; 4]);
            lanes.enabled(
                #[inline(always)]
                || {
                    self.for_each_row(
                        top,
                        padding,
                        staged,
                        #[inline(always)]
                        |row, columns, staged| {
                            let row = |tap: usize| {
                                let row = self.row(row.wrapping_add(tap * usize::from(y.dilation)));
                                &row.unwrap_or(self.blank_row)[..columns]
                            };
                            let pair = [row(0), row(1)];
                            let [third, fourth] =
                                if size_of::<L::Staged>() == 1 { [row(2), row(3)] } else { pair };
                            interleave(lanes, [pair[0], pair[1], third, fourth], staged);
                        },
                    );
                },
            );
        } else if self.bands.pitch == 1
            && self.bands.staged_width == self.bands.window.x.input
            && self.bands.window.x.padding == 0
        {
            // Whole rows follow one another, which matters when they are short.
            let staged = elements(staged);
            let above = (top.cast_signed().min(0).unsigned_abs() * self.row_len()).min(staged.len());
            let inside = self.values.get(top.cast_signed().max(0).cast_unsigned() * self.row_len()..);
            lanes.enabled(
                #[inline(always)]
                || {
                    pad(
                        staged,
                        above,
                        inside.unwrap_or_default().len(),
                        padding,
                        #[inline(always)]
                        |staged| widen(inside.unwrap_or_default(), staged),
                    )
                },
            );
        } else {
            lanes.enabled(
                #[inline(always)]
                || {
                    self.for_each_row(
                        top,
                        padding,
                        staged,
                        #[inline(always)]
                        |row, _, staged| match self.row(row) {
                            Some(values) => widen(values, staged),
                            None => staged.fill(padding),
                        },
                    );
                },
            );
        }
    }

    #[inline(always)]
    fn row_len(&self) -> usize {
        self.bands.window.x.input as usize * self.bands.channels as usize
    }

    /// `None` in the padding, where the index may have wrapped around.
    #[inline(always)]
    fn row(&self, index: usize) -> Option<&[T]> {
        (index < self.bands.window.y.input as usize)
            .then(|| &self.values[index * self.row_len()..][..self.row_len()])
    }

    /// Pads the sides of each staged row, and has `fill` do the rest, given the image's row and the length.
    #[inline(always)]
    fn for_each_row<S: Plain>(
        &self,
        top: usize,
        padding: S,
        staged: &mut [u8],
        fill: impl Fn(usize, usize, &mut [S]),
    ) {
        let (channels, pitch) = (self.bands.channels as usize, self.bands.pitch as usize);
        let (len, left) = (
            self.bands.staged_width as usize * channels,
            usize::from(self.bands.window.x.padding) * channels,
        );
        for (index, staged) in elements(staged).chunks_exact_mut(len).enumerate() {
            pad(
                staged,
                left.min(len),
                self.row_len(),
                padding,
                #[inline(always)]
                |staged| fill(top.wrapping_add(index * pitch), staged.len(), staged),
            );
        }
    }
}

#[inline(always)]
fn elements<S: Plain>(bytes: &mut [u8]) -> &mut [S] {
    <[S]>::mut_from_bytes(bytes).unwrap_or_default()
}

/// Pads `staged` but for up to `len` values from `start` on, which it leaves to `fill`.
#[inline(always)]
fn pad<S: Copy>(staged: &mut [S], start: usize, len: usize, padding: S, fill: impl FnOnce(&mut [S])) {
    let (before, rest) = staged.split_at_mut(start);
    let (inside, after) = rest.split_at_mut(len.min(rest.len()));
    for side in [before, after] {
        by_chunks::<_, LANES>(
            side,
            #[inline(always)]
            |_, chunk| *chunk = [padding; LANES],
            |_| padding,
        );
    }
    fill(inside);
}

/// Fills `staged` with whole chunks, of which the last may overlap, or one by one if it is shorter than a chunk.
#[inline(always)]
fn by_chunks<S, const N: usize>(
    staged: &mut [S],
    chunk: impl Fn(usize, &mut [S; N]),
    one: impl Fn(usize) -> S,
) {
    let len = staged.len();
    for (index, values) in staged.as_chunks_mut().0.iter_mut().enumerate() {
        chunk(index * N, values);
    }
    match staged.last_chunk_mut() {
        Some(_) if len.is_multiple_of(N) => {}
        Some(last) => chunk(len - N, last),
        None => staged.iter_mut().enumerate().for_each(|(index, value)| *value = one(index)),
    }
}

#[inline(always)]
fn chunk_at<T, const N: usize>(values: &[T], start: usize) -> &[T; N] {
    &values[start..][..N].as_chunks().0[0]
}

#[inline(always)]
fn widen<T: Copy, S: From<T>>(values: &[T], staged: &mut [S]) {
    let values = &values[..staged.len()];
    by_chunks::<S, { 2 * LANES }>(
        staged,
        #[inline(always)]
        |start, staged| {
            let values: [T; 2 * LANES] = *chunk_at(values, start);
            for lane in 0..2 * LANES {
                staged[lane] = values[lane].into();
            }
        },
        |index| values[index].into(),
    );
}

/// As many of `values` as fit in a lane.
#[inline(always)]
fn lane_of<S: Plain>(values: [S; 4]) -> u32 {
    u32::read_from_prefix(values.as_bytes()).map_or(0, |(lane, _)| lane)
}

#[inline(always)]
fn interleave<T: Number, L: Lanes<T>>(lanes: L, [a, b, c, d]: [&[T]; 4], staged: &mut [u32]) {
    by_chunks(
        staged,
        #[inline(always)]
        |start, staged| {
            *staged = lanes.interleave([
                chunk_at(a, start),
                chunk_at(b, start),
                chunk_at(c, start),
                chunk_at(d, start),
            ]);
        },
        |index| lane_of::<L::Staged>([a[index].into(), b[index].into(), c[index].into(), d[index].into()]),
    );
}
