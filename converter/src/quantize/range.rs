//! The values that a tensor takes.

use flatling_runtime::Affine;

/// The least and the greatest value seen. It always includes zero, which padding needs to be exact.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Range {
    pub min: f32,
    pub max: f32,
}

/// For a tensor that was always zero, where any scale will do but an extreme one upsets its neighbours.
const IDLE_SCALE: f32 = 1.0 / 256.0;

impl Range {
    pub const ALL: Self = Self { min: f32::NEG_INFINITY, max: f32::INFINITY };

    /// The range of `values`, unless one of them is NaN or infinite.
    pub fn of(values: &[f32]) -> Option<Self> {
        // Separate lanes, and comparisons in place of `f32::min`, let this vectorize.
        const LANES: usize = 16;
        let (mut mins, mut maxes, mut zeros) = ([0f32; LANES], [0f32; LANES], [0f32; LANES]);
        let mut take = |chunk: &[f32]| {
            for (lane, &value) in chunk.iter().enumerate() {
                mins[lane] = if value < mins[lane] { value } else { mins[lane] };
                maxes[lane] = if value > maxes[lane] { value } else { maxes[lane] };
                zeros[lane] += value * 0.0;
            }
        };
        let (chunks, rest) = values.as_chunks::<LANES>();
        chunks.iter().for_each(|chunk| take(chunk));
        take(rest);
        let range =
            Self { min: mins.into_iter().fold(0.0, f32::min), max: maxes.into_iter().fold(0.0, f32::max) };
        (zeros == [0.0; LANES]).then_some(range)
    }

    /// The first of `candidates` with the least error.
    pub fn best(candidates: impl Iterator<Item = Self>, error: impl Fn(Self) -> f64) -> Option<Self> {
        let scored = candidates.map(|range| (error(range), range)).filter(|(error, _)| !error.is_nan());
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, range)| range)
    }

    pub fn span(self) -> f32 {
        self.max - self.min
    }

    pub fn times(self, factor: f32) -> Self {
        Self { min: self.min * factor, max: self.max * factor }
    }

    /// The mean squared error of rounding to the int8 steps that span it.
    pub fn rounding_error(self) -> f64 {
        (f64::from(self.span()) / 255.0).powi(2) / 12.0
    }

    /// What `affine` reaches with int8 values.
    pub fn reached_by(affine: Affine) -> Self {
        Self { min: affine.dequantize(i8::MIN), max: affine.dequantize(i8::MAX) }
    }

    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// The part of this range inside `window`, and zero.
    pub fn within(self, window: Self) -> Self {
        Self { min: self.min.max(window.min).min(0.0), max: self.max.min(window.max).max(0.0) }
    }

    /// Whether `affine` reaches all of it, give or take the one step that a sigmoid's scale lacks.
    pub fn fits(self, affine: Affine) -> bool {
        affine.dequantize(-128) <= self.min && self.max <= affine.dequantize(128)
    }

    /// The int16 scale that just spans it.
    pub fn wide_scale(self) -> f32 {
        let scale = self.max.max(-self.min) / 32767.0;
        if scale.is_normal() { scale } else { IDLE_SCALE / 128.0 }
    }

    /// The int8 quantization that just spans it.
    pub fn spanning(self) -> Affine {
        let scale = ((f64::from(self.max) - f64::from(self.min)) / 255.0) as f32;
        let scale = if scale.is_normal() { scale } else { IDLE_SCALE };
        Affine { scale, zero_point: ((-128.0 - self.min / scale).round() as i32).clamp(-128, 127) }
    }
}
