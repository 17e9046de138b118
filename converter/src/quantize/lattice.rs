//! Tensors that take few values, such as pixels and small constants. The right step stores those exactly.

use super::range::Range;

/// The distinct values of a tensor, for as long as int8 has a step for each.
#[derive(Clone, Default)]
pub(super) struct Lattice {
    /// In ascending order.
    values: Vec<f32>,
    seen: usize,
}

impl Lattice {
    const MOST_VALUES: usize = 256;

    pub fn add(&mut self, values: &[f32]) {
        self.seen += values.len();
        for &value in values {
            if self.values.len() > Self::MOST_VALUES {
                return;
            }
            let position = self.values.partition_point(|&other| other < value);
            if self.values.get(position) != Some(&value) {
                self.values.insert(position, value);
            }
        }
    }

    /// Whether values recur so often that other samples are unlikely to bring new ones between them.
    pub fn is_settled(&self) -> bool {
        self.values.len() <= Self::MOST_VALUES && self.seen >= 8 * self.values.len()
    }

    /// `wanted`, stretched so that its steps fall on the values as well as they can. Those span `seen`.
    pub fn fit(&self, seen: Range, wanted: Range) -> Range {
        if self.values.len() > Self::MOST_VALUES || seen.span() == 0.0 {
            return wanted;
        }
        let gap = self.values.windows(2).map(|pair| pair[1] - pair[0]).fold(seen.span(), f32::min);
        // Rounding blurs a single gap, so the spacing is taken from all of them.
        let extent = self.values[self.values.len() - 1] - self.values[0];
        let spacing = if extent > 0.0 { extent / (extent / gap).round() } else { gap };
        let steps_per_gap = (255.0 * spacing / wanted.span()).floor();
        let exact_span = 255.0 * spacing / steps_per_gap.max(1.0);
        let base = if steps_per_gap >= 1.0 { wanted } else { seen };
        let exact = (exact_span >= 0.999 * seen.span()).then(|| base.times(exact_span / base.span()));
        let error = |range: Range| {
            let affine = range.spanning();
            let miss =
                |&value: &f32| f64::from(value - affine.dequantize(affine.quantize::<i8>(value))).powi(2);
            self.values.iter().map(miss).sum::<f64>()
        };
        let stretched = (0..64).map(|step| wanted.times(1.0 + step as f32 / 509.0));
        Range::best(stretched.chain(exact), error).unwrap_or(wanted)
    }
}
