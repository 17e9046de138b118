//! Recovers the scales of constants that were dequantized.
//!
//! Importers hand over plain floats, which passes may reorder and scale. Those still lie on a grid, and finding
//! its step gives back the source's integers.

use flatling_runtime::Affine;

use crate::graph::Value;

/// How far from the grid a value may be, in steps. Float rounding stays well below it.
const TOLERANCE: f32 = 1e-3;

/// A few values fit coarse grids by chance, and the bias would share that coarseness.
const FEWEST_STEPS: u16 = 32;

/// The step of a grid through zero that has all of `values`, and up to `most` steps in `span`.
fn step(values: impl Iterator<Item = f32> + Clone, span: f32, most: u16) -> Option<f32> {
    let fits =
        |step: &f32| values.clone().all(|value| (value / step - (value / step).round()).abs() <= TOLERANCE);
    [most].into_iter().chain(FEWEST_STEPS..most).map(|count| span / f32::from(count)).find(fits)
}

/// The least and the greatest of `values` and zero.
fn extremes(values: impl Iterator<Item = f32>) -> (f32, f32) {
    values.fold((0.0, 0.0), |(min, max), value| (min.min(value), max.max(value)))
}

/// PyTorch's weights reach -128, which TFLite's may not. Clamping those few loses less than rounding all again.
fn symmetric_step(values: impl Iterator<Item = f32> + Clone) -> Option<f32> {
    let (min, max) = extremes(values.clone());
    step(values.clone(), max.max(-min), 127).or_else(|| step(values, -min, 128).filter(|_| -min > max))
}

/// The step for each index along `axis` of float `weights`, where there is one.
pub(super) fn of_weights(weights: &Value, axis: usize) -> Vec<Option<f32>> {
    let (values, channels) = (weights.elements::<f32>().unwrap_or_default(), weights.shape[axis]);
    if let Some(step) = symmetric_step(values.iter().copied()) {
        return vec![Some(step); channels];
    }
    let of_channel = |channel: usize| {
        let own =
            values.chunks(weights.shape.stride(axis)).skip(channel).step_by(channels).flatten().copied();
        symmetric_step(own)
    };
    (0..channels).map(of_channel).collect()
}

/// The int8 quantization of any other constant, unless it is not finite.
pub(super) fn of_constant(values: &[f32]) -> Option<Affine> {
    let (min, max) = extremes(values.iter().copied());
    let span = if min == max { 1.0 } else { max - min };
    let scale = step(values.iter().copied(), span, 255).unwrap_or(span / 255.0);
    scale.is_normal().then(|| Affine { scale, zero_point: (-128.0 - min / scale).round() as i32 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Shape;

    fn scales_of(rows: [[i8; 3]; 2], scales: [f32; 2]) -> Vec<f32> {
        let values = rows.iter().zip(scales).flat_map(|(row, scale)| row.map(|step| f32::from(step) * scale));
        of_weights(&Value::constant(Shape::new([2, 3]).unwrap(), values.collect()), 0)
            .into_iter()
            .flatten()
            .collect()
    }

    #[test]
    fn finds_the_scales_of_weights_that_do_not_fill_their_range() {
        assert_eq!(scales_of([[127, 3, -5], [7, -40, 1]], [0.25; 2]), [0.25; 2]);
        assert_eq!(scales_of([[-128, 3, 100], [7, -63, 1]], [0.25, 0.046875]), [0.25, 0.046875]);
    }

    #[test]
    fn keeps_the_steps_of_a_lopsided_constant() {
        assert_eq!(of_constant(&[-1.5, 0.5, 98.0]), Some(Affine { scale: 0.5, zero_point: -125 }));
        assert_eq!(of_constant(&[f32::NEG_INFINITY]), None);
    }
}
