//! Operators for whose input clipping costs much less than rounding does.
//!
//! Some inputs of each are kept, and the range is searched that gives the least error in its result.

use super::calibrate::Run;
use super::range::Range;
use crate::compare::peak;
use crate::graph::{Graph, Node, Operator, TensorType, ValueId};

/// The fewest and the most samples that a search rests on.
const LEAST_SAMPLES: usize = 16;
const MOST_SAMPLES: usize = 128;

#[derive(Clone, Copy)]
enum Kind {
    /// It cannot tell logits apart that lie far from the next greatest.
    Softmax { beta: f32 },
    /// The tanh of this multiple of the input. A sigmoid is one too, but for a scale and a shift.
    Tanh { slope: f32 },
    /// An average of this many pixels. It keeps its input's step, but a rare peak hardly moves it.
    Average { pixels: usize },
}

/// A node, and what it read.
pub(super) struct Reader {
    kind: Kind,
    pub input: ValueId,
    /// The lengths of the input's last axis, and of all of it.
    width: usize,
    size: usize,
    /// One sample in this many is kept, until there are `room` values.
    stride: usize,
    room: usize,
    kept: Vec<f32>,
    /// The least of the greatest elements of all rows, or zero.
    lowest_peak: f32,
    /// The greatest of them, or zero.
    highest_peak: f32,
}

impl Reader {
    pub fn of(graph: &Graph, node: &Node, samples: usize) -> Option<Self> {
        let input = node.optional(0).filter(|&id| graph[id].dtype == TensorType::Float32)?;
        let (width, size) = (graph[input].shape.innermost().max(1), graph[input].shape.elements().max(1));
        let (kind, room) = match node.builtin()? {
            Operator::Softmax(options) if options.beta > 0.0 => {
                (Kind::Softmax { beta: options.beta }, 1 << 16)
            }
            Operator::Tanh => (Kind::Tanh { slope: 1.0 }, 1 << 13),
            Operator::Logistic => (Kind::Tanh { slope: 0.5 }, 1 << 13),
            Operator::AveragePool2d(options) => {
                let pixels =
                    (options.width as usize * options.height as usize).clamp(1, size.div_ceil(width));
                (Kind::Average { pixels }, if pixels * width == size { 1 << 21 } else { 1 << 17 })
            }
            _ => return None,
        };
        let count = (room / size).min(MOST_SAMPLES);
        let (stride, room) =
            (samples.div_ceil(count.max(1)), if count < LEAST_SAMPLES { 0 } else { count * size });
        Some(Self {
            kind,
            input,
            width,
            size,
            stride,
            room,
            kept: Vec::new(),
            lowest_peak: 0.0,
            highest_peak: 0.0,
        })
    }

    pub fn add(&mut self, run: &Run) {
        /// A row that lies this low is all masked, and comes out flat however it is stored.
        const MASKED: f32 = -1e4;

        let values = run.floats[self.input.index()];
        if let Kind::Softmax { .. } = self.kind {
            for peak in values.chunks(self.width).map(peak).filter(|&peak| peak > MASKED) {
                (self.lowest_peak, self.highest_peak) =
                    (self.lowest_peak.min(peak), self.highest_peak.max(peak));
            }
        }
        if run.sample.is_multiple_of(self.stride) && self.kept.len() < self.room {
            self.kept.extend_from_slice(values);
        }
    }

    /// Finer steps than those of this range would not show in its result, and Google's kernels abort on much finer ones.
    pub fn least_range(&self) -> Range {
        match self.kind {
            Kind::Softmax { beta: slope } | Kind::Tanh { slope } => Range { min: 0.0, max: 0.01 / slope },
            Kind::Average { .. } => Range::default(),
        }
    }

    /// The part of its input's `range` that is worth having steps for, in 16 bits or else in 8.
    pub fn window(&self, range: Range, is_wide: bool) -> Range {
        let range = range.within(match self.kind {
            // This far below its row's peak a logit counts for nothing, which is where masks put them.
            Kind::Softmax { beta } => {
                let min = self.lowest_peak - (12.0 + (self.width as f32).ln()) / beta;
                // A margin above the peaks may have grown with the span that masks give.
                Range { min, max: 2.0 * self.highest_peak - min }
            }
            // Twice the bits follow the function twice as far into its exponential tails.
            Kind::Tanh { slope } => {
                Range { min: -3.2, max: 2.8 }.times(if is_wide { 2.0 } else { 1.0 } / slope)
            }
            Kind::Average { .. } => Range::ALL,
        });
        if is_wide || self.kept.len() < LEAST_SAMPLES * self.size {
            return range;
        }
        match self.kind {
            Kind::Softmax { beta } => {
                // A row that was not kept must not lose its peak.
                let needed = Range { min: self.lowest_peak - 2.0 / beta, max: 0.0 }.within(range);
                let logits = self.with_blends(beta, range.min);
                for_softmax(&logits, self.width, range.times(beta)).times(1.0 / beta).union(needed)
            }
            Kind::Tanh { slope } => {
                for_tanh(&self.with_blends(slope, f32::MIN), range.times(slope)).times(1.0 / slope)
            }
            Kind::Average { pixels } => for_average(&self.kept, self.width, pixels, range),
        }
    }

    /// `factor` times the kept values from `least` up, then blends of pairs of samples, which stand for the
    /// rare cases that few samples miss.
    fn with_blends(&self, factor: f32, least: f32) -> Vec<f32> {
        let kept = Vec::from_iter(self.kept.iter().map(|value| value.max(least) * factor));
        let count = kept.len() / self.size;
        let mean = |at: usize| kept[at..].iter().step_by(self.size).sum::<f32>() / count as f32;
        let means = Vec::from_iter((0..self.size).map(mean));
        let mut values = kept.clone();
        for round in 1..((1 << 14) / kept.len()).clamp(3, LEAST_SAMPLES) {
            let others = kept.iter().cycle().skip(round * self.size);
            let share = if round % 2 == 0 { 0.6 } else { -0.6 };
            let blend = |((own, other), mean): ((&f32, &f32), &f32)| {
                mean + 0.9 * (own - mean) + share * (other - mean)
            };
            values.extend(kept.iter().zip(others).zip(means.iter().cycle()).map(blend));
        }
        values
    }
}

/// Moves each end of `whole` inwards to where the error is least.
fn trim(whole: Range, error: impl Fn(Range) -> f64) -> Range {
    [true, false, true].into_iter().fold(whole, |range, is_lower| {
        let moved = (0..16).map(|step| match whole.span() * step as f32 / 32.0 {
            inward if is_lower => Range { min: (whole.min + inward).min(0.0), ..range },
            inward => Range { max: (whole.max - inward).max(0.0), ..range },
        });
        Range::best(moved, &error).unwrap_or(range)
    })
}

fn for_softmax(logits: &[f32], width: usize, whole: Range) -> Range {
    let peaks = Vec::from_iter(logits.chunks(width).map(peak));
    let relative = logits.chunks(width).zip(&peaks).flat_map(|(row, peak)| row.iter().map(move |x| x - peak));
    let powers = Vec::from_iter(relative.map(f32::exp));
    let totals = Vec::from_iter(powers.chunks(width).map(|row| row.iter().sum::<f32>()));
    let rows = || powers.chunks(width).zip(&totals);
    // The squared size of the Jacobian, which is what rounding noise is multiplied by.
    let gain = |(row, total): (&[f32], &f32)| {
        let [squares, cubes] = [2, 3].map(|n| row.iter().map(|power| (power / total).powi(n)).sum::<f32>());
        f64::from(squares - 2.0 * cubes + squares * squares)
    };
    let gain: f64 = rows().map(gain).sum();
    trim(whole, |range| {
        let clipping = rows().zip(&peaks).map(|((row, total), peak)| {
            let [min, max] = [range.min, range.max].map(|end| (end - peak).clamp(-60.0, 60.0).exp());
            let clipped = || row.iter().map(|power| power.max(min).min(max));
            let new_total: f32 = clipped().sum();
            clipped().zip(row).map(|(new, old)| (new / new_total - old / total).powi(2)).sum::<f32>()
        });
        clipping.map(f64::from).sum::<f64>() + gain * range.rounding_error()
    })
}

fn for_tanh(inputs: &[f32], whole: Range) -> Range {
    let mut results = Vec::from_iter(inputs.iter().map(|input| input.tanh()));
    results.sort_unstable_by(f32::total_cmp);
    let gain: f64 = results.iter().map(|result| f64::from(1.0 - result * result).powi(2)).sum();
    trim(whole, |range| {
        let (min, max) = (range.min.tanh(), range.max.tanh());
        let below = results.iter().take_while(|&&result| result < min).map(|result| min - result);
        let above = results.iter().rev().take_while(|&&result| result > max).map(|result| result - max);
        let clipping: f32 = below.chain(above).map(|lost| lost * lost).sum();
        f64::from(clipping) + gain * range.rounding_error()
    })
}

/// Runs of neighbouring pixels stand in for the windows.
fn for_average(inputs: &[f32], width: usize, pixels: usize, whole: Range) -> Range {
    /// Other samples may be this much stronger.
    const STRONGER: f32 = 1.1;

    let error = |range: Range| {
        let of_window = |window: &[f32]| {
            let mut lost = vec![0f32; width];
            for row in window.chunks_exact(width) {
                for (lost, value) in lost.iter_mut().zip(row.iter().map(|value| value * STRONGER)) {
                    *lost += value - value.max(range.min).min(range.max);
                }
            }
            lost.iter()
                .map(|lost| f64::from(lost / pixels as f32).powi(2) + range.rounding_error())
                .sum::<f64>()
        };
        inputs.chunks_exact(pixels * width).map(of_window).sum()
    };
    Range::best((0..14).map(|step| whole.times(0.89f32.powi(step))), error).unwrap_or(whole)
}
