//! Stages a band of an image: with its padding, and in the form that the back end multiplies.

use super::geometry::Bands;
use crate::backend::host::winograd::{self, INPUT_MIX};
use crate::backend::host::{Kind, LANES, Lanes, Number, enable};
use crate::piece::elements;
use crate::plain;

/// The values that are staged at once.
const CHUNK: usize = 2 * LANES;

/// One image of the input.
pub struct Image<'a, T> {
    pub bands: &'a Bands,
    pub values: &'a [T],
    /// A row of the value that stands for zero. See [`Bands::blank_len`].
    pub blank_row: &'a [T],
}

impl<T: Number> Image<'_, T> {
    /// Fills `staged`, which has whole rows, for the output from row `first` on.
    pub fn stage<L: Lanes<T>>(&self, lanes: L, first: usize, staged: &mut [u8]) {
        let (bands, padding) = (self.bands, L::Staged::from(self.blank_row[0]));
        // Rows above the image have indices that wrap around.
        let top = (first * usize::from(bands.window.y.stride)).wrapping_sub(bands.window.y.padding.into());
        let has_whole_rows =
            bands.pitch == 1 && bands.staged_width == bands.window.x.input && bands.window.x.padding == 0;
        match bands.kind() {
            Kind::Depthwise if const { size_of::<L::Staged>() < 4 } => {
                enable!(lanes, || self.interleave(lanes, top, elements(staged).unwrap_or_default()))
            }
            Kind::Winograd if const { Kind::has_winograd::<T>(L::BACKEND) } => {
                enable!(lanes, || self.mix(lanes, top, elements(staged).unwrap_or_default()))
            }
            // This matters when rows are short.
            _ if has_whole_rows => enable!(lanes, || {
                let [above, skipped] = [top.cast_signed().min(0), top.cast_signed().max(0)]
                    .map(|rows| rows.unsigned_abs() * self.row_len());
                let values = self.values.get(skipped..).unwrap_or_default();
                widen(values, pad(elements(staged).unwrap_or_default(), above, values.len(), padding));
            }),
            _ => enable!(lanes, || {
                for (index, staged) in
                    elements(staged).unwrap_or_default().chunks_exact_mut(self.staged_len()).enumerate()
                {
                    let values = self.row(top.wrapping_add(index * bands.pitch as usize)).unwrap_or_default();
                    widen(values, pad(staged, self.left_len(), values.len(), padding));
                }
            }),
        }
    }

    /// Gives each lane the values of as many taps down as it holds.
    #[inline(always)]
    fn interleave<L: Lanes<T>>(&self, lanes: L, top: usize, staged: &mut [u32]) {
        let lane = |values: [T; 4]| {
            plain::bytes(&values.map(L::Staged::from))
                .first_chunk()
                .map_or(0, |lane| u32::from_ne_bytes(*lane))
        };
        let (padding, dilation) = (lane([self.blank_row[0]; 4]), usize::from(self.bands.window.y.dilation));
        for (index, staged) in staged.chunks_exact_mut(self.staged_len()).enumerate() {
            let staged = pad(staged, self.left_len(), self.row_len(), padding);
            let tap = |tap: usize| {
                self.row_or_blank(top.wrapping_add(
                    index * self.bands.pitch as usize + tap % (4 / size_of::<L::Staged>()) * dilation,
                ))
            };
            combine(
                [tap(0), tap(1), tap(2), tap(3)],
                staged,
                #[inline(always)]
                |rows| lanes.interleave(rows),
                lane,
            );
        }
    }

    /// Makes Winograd's planes.
    #[inline(always)]
    fn mix<L: Lanes<T>>(&self, lanes: L, top: usize, staged: &mut [L::Staged]) {
        for (index, staged) in staged.chunks_exact_mut(self.staged_len()).enumerate() {
            let (first, (rows, factors)) =
                (index / winograd::PLANES * winograd::ROWS, INPUT_MIX[index % winograd::PLANES]);
            let factors = factors.map(|factor| L::Staged::from(T::from_i32(factor.into())));
            let mix = |values| winograd::mix_values(values, factors);
            let staged = pad(staged, self.left_len(), self.row_len(), mix([self.blank_row[0]; 4]));
            let row = |term: usize| self.row_or_blank(top.wrapping_add(first + rows[term]));
            combine(
                [row(0), row(1), row(2), row(3)],
                staged,
                #[inline(always)]
                |rows| lanes.mix(rows, factors),
                mix,
            );
        }
    }

    #[inline(always)]
    fn row_len(&self) -> usize {
        self.bands.window.x.input as usize * self.bands.channels as usize
    }

    #[inline(always)]
    fn staged_len(&self) -> usize {
        self.bands.staged_width as usize * self.bands.channels as usize
    }

    /// The padding before each row.
    #[inline(always)]
    fn left_len(&self) -> usize {
        usize::from(self.bands.window.x.padding) * self.bands.channels as usize
    }

    #[inline(always)]
    fn row(&self, index: usize) -> Option<&[T]> {
        (index < self.bands.window.y.input as usize)
            .then(|| &self.values[index * self.row_len()..][..self.row_len()])
    }

    #[inline(always)]
    fn row_or_blank(&self, index: usize) -> &[T] {
        self.row(index).unwrap_or(self.blank_row)
    }
}

/// Pads `staged`, but for up to `len` values from `start` on, which it returns.
#[inline(always)]
fn pad<S: Copy>(staged: &mut [S], start: usize, len: usize, padding: S) -> &mut [S] {
    let (before, rest) = staged.split_at_mut(start.min(staged.len()));
    let (inside, after) = rest.split_at_mut(len.min(rest.len()));
    for side in [before, after] {
        combine::<S, S, LANES, 0>([], side, |_| [padding; LANES], |_| padding);
    }
    inside
}

#[inline(always)]
fn widen<T: Copy, S: From<T>>(values: &[T], staged: &mut [S]) {
    combine([values], staged, |[values]: [&[T; CHUNK]; 1]| values.map(S::from), |[value]| value.into());
}

/// Fills `staged` from the same positions of `rows`: in chunks, of which the last may overlap the one before,
/// or one by one if it is shorter than a chunk.
#[inline(always)]
fn combine<T: Copy, S, const N: usize, const ROWS: usize>(
    rows: [&[T]; ROWS],
    staged: &mut [S],
    chunk: impl Fn([&[T; N]; ROWS]) -> [S; N],
    one: impl Fn([T; ROWS]) -> S,
) {
    let len = staged.len();
    let rows = rows.map(|row| &row[..len]);
    if len < N {
        return staged
            .iter_mut()
            .enumerate()
            .for_each(|(index, staged)| *staged = one(rows.map(|row| row[index])));
    }
    let whole = rows.map(|row| row.as_chunks::<N>().0);
    for (index, staged) in staged.as_chunks_mut().0.iter_mut().enumerate() {
        *staged = chunk(whole.map(|chunks| &chunks[index]));
    }
    if let Some(last) = staged.last_chunk_mut().filter(|_| !len.is_multiple_of(N)) {
        *last = chunk(rows.map(|row| &row[len - N..].as_chunks().0[0]));
    }
}
