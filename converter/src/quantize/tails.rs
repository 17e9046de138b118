//! How far past the calibration data's extremes a range should reach.
//!
//! The next sample exceeds the greatest of `n` once in `n + 1` times. In a small tensor, clipping it costs more
//! than a slightly coarser step does.

use super::extremes::Extremes;
use super::range::Range;

/// How many of the most extreme samples the length of a tail is estimated from.
const KEPT: usize = 10;

/// The extremes of a tensor's samples.
#[derive(Clone, Default)]
pub(super) struct Tails {
    samples: usize,
    /// The sizes of the lowest minima, then of the highest maxima, each from the largest down.
    extremes: [Vec<f32>; 2],
}

impl Tails {
    pub fn add(&mut self, sample: Range) {
        self.samples += 1;
        for (kept, size) in self.extremes.iter_mut().zip([-sample.min, sample.max]) {
            kept.insert(kept.partition_point(|&other| other >= size), size);
            kept.truncate(KEPT);
        }
    }

    /// `seen` with the margins that minimize the expected squared error of `elements` int8 values.
    ///
    /// With an exponential tail of length `t`, a margin `m` leaves a clipping error of `2 t^2 exp(-m / t) / (n + 1)`
    /// in a sample, and makes its rounding error `elements * ((span + m) / 255)^2 / 12`.
    pub fn extend(&self, seen: Range, elements: usize) -> Range {
        let span = seen.span();
        let [below, above] = self.extremes.each_ref().map(|kept| {
            // The median of the scaled gaps, so that neither an outlier nor a hard bound counts as a tail.
            let mut gaps: Vec<_> =
                kept.windows(2).zip(1..).map(|(pair, rank)| (pair[0] - pair[1]) * rank as f32).collect();
            gaps.sort_by(f32::total_cmp);
            let tail = gaps.get(gaps.len() / 2).map_or(0.0, |median| median / std::f32::consts::LN_2);
            let odds = tail / span * 12.0 * 255.0 * 255.0 / ((self.samples + 1) * elements) as f32;
            if odds > 1.0 { (tail * odds.ln()).min(span / 4.0) } else { 0.0 }
        });
        Range { min: seen.min - below, max: seen.max + above }
    }
}

/// Like [`Tails::extend`], with a tail for each channel that follows from the spread of its extremes.
///
/// That rests on all samples and not only on the most extreme, but misjudges tails of an unusual shape.
pub(super) fn extend_by_channels(extremes: &Extremes, seen: Range, elements: usize) -> Range {
    /// The length of the exponential tail that matches a bell curve's near its end, in standard deviations.
    const TAIL: f32 = 0.42;

    let extended = |side: usize| {
        let spreads = Vec::from_iter(extremes.channels.iter().map(|sides| extremes.spread(&sides[side])));
        let error = |range: Range| {
            let end = [-range.min, range.max][side];
            let clipping =
                spreads.iter().filter(|(_, deviation)| *deviation > 0.0).map(|&(mean, deviation)| {
                    let tail = TAIL * deviation;
                    2.0 * f64::from(tail).powi(2) * f64::from(((mean - end) / tail).min(0.0).exp())
                });
            clipping.sum::<f64>() + elements as f64 * range.rounding_error()
        };
        let margins = (0..=20).map(|step| seen.span() * step as f32 / 80.0);
        let moved = |margin: f32| {
            [Range { min: seen.min - margin, ..seen }, Range { max: seen.max + margin, ..seen }][side]
        };
        // A side that was never entered is closed, as a rectifier's is.
        Range::best(margins.map(moved), error).filter(|_| [seen.min, seen.max][side] != 0.0).unwrap_or(seen)
    };
    extended(0).union(extended(1))
}
