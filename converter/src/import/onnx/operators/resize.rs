//! Resizing. Each output position is a weighted sum of input positions, axis by axis. Where those weights are
//! the ones of a TFLite operator it is used, and otherwise they become a table.

use super::prelude::*;
use crate::graph::{Interpolation, Sampling};
use crate::limits::Work;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Nearest,
    Linear,
    Cubic,
}

/// How one axis changes.
#[derive(Clone, Copy)]
struct Stretch {
    axis: usize,
    from: usize,
    to: usize,
    /// Need not be `to / from`, since sizes are rounded.
    scale: f32,
}

/// From an output position to a position in the input.
type Mapping = fn(f32, Stretch) -> f32;

const HALF_PIXEL: Mapping = |at, s| (at + 0.5) / s.scale - 0.5;
const ASYMMETRIC: Mapping = |at, s| at / s.scale;
const ALIGN_CORNERS: Mapping =
    |at, s| if s.to > 1 { at * (s.from - 1) as f32 / (s.to - 1) as f32 } else { 0.0 };

const MAPPINGS: [(&str, Mapping); 6] = [
    ("half_pixel", HALF_PIXEL),
    ("asymmetric", ASYMMETRIC),
    ("align_corners", ALIGN_CORNERS),
    ("pytorch_half_pixel", |at, s| if s.to > 1 { HALF_PIXEL(at, s) } else { 0.0 }),
    ("tf_half_pixel_for_nn", |at, s| (at + 0.5) / s.scale),
    ("half_pixel_symmetric", |at, s| HALF_PIXEL(at, s) + (s.from as f32 - s.to as f32 / s.scale) / 2.0),
];

type Rounding = fn(f32) -> f32;

const ROUNDINGS: [(&str, Rounding); 4] = [
    ("round_prefer_floor", |at| (at - 0.5).ceil()),
    ("round_prefer_ceil", |at| (at + 0.5).floor()),
    ("floor", f32::floor),
    ("ceil", f32::ceil),
];

pub(super) fn resize(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let mode =
        n.choice("mode", &[("nearest", Mode::Nearest), ("linear", Mode::Linear), ("cubic", Mode::Cubic)])?;
    let (mapping, rounding) = match n.opset {
        ..=10 => (ASYMMETRIC, f32::floor as Rounding),
        _ => (n.choice("coordinate_transformation_mode", &MAPPINGS)?, n.choice("nearest_mode", &ROUNDINGS)?),
    };
    let is_smoothed = |s: &Stretch| Ok::<_, crate::Error>(n.flag("antialias", false)? && s.scale < 1.0);
    let mut changes = Vec::new();
    for s in stretches(n)?.into_iter().filter(|s| s.from != s.to || s.scale != 1.0) {
        require(s.from > 0 && s.to > 0, "it resizes from or to nothing")?;
        n.shape(0)?.with(s.axis, s.to)?;
        g.budget.spend(Work::Products(s.to.saturating_mul(8)))?;
        let mut positions = tabulate(s.to, |at| mapping(at as f32, s))?;
        if mode == Mode::Nearest {
            positions.iter_mut().for_each(|at| *at = rounding(*at));
        }
        let is_plain = mode == Mode::Nearest || mode == Mode::Linear && !is_smoothed(&s)?;
        changes.push((s, positions, is_plain));
    }

    let mut result = n.input(0)?;
    let samplings = [Sampling::HalfPixel, Sampling::Asymmetric, Sampling::AlignCorners];
    let fits = |sampling: &Sampling| {
        changes
            .iter()
            .all(|(s, positions, is_plain)| *is_plain && is_built_in(*s, positions, mode, *sampling))
    };
    if let Some(sampling) = samplings.into_iter().find(fits)
        && let Some(order) =
            image_order(n.shape(0)?.len(), &changes.iter().map(|(s, ..)| s.axis).collect::<Vec<_>>())
        && g[result].dtype == TensorType::Float32
    {
        let mut dims = n.shape(0)?.to_vec();
        changes.iter().for_each(|(s, ..)| dims[s.axis] = s.to);
        let sizes: Vec<_> = order[1..order.len() - 1].iter().map(|&axis| dims[axis]).collect();
        let interpolation =
            if mode == Mode::Nearest { Interpolation::Nearest } else { Interpolation::Linear };
        result = g.transpose(result, &order)?;
        result = g.resize(result, &sizes, interpolation, sampling)?;
        return g.transpose(result, &node::inverse(&order));
    }
    for (s, positions, _) in changes {
        if mode == Mode::Nearest {
            let indices =
                g.vector(positions.iter().map(|&at| (at as i32).clamp(0, s.from as i32 - 1)).collect())?;
            result = g.gather(result, indices, s.axis)?;
        } else {
            let weights = weights(n, s, &positions, mode, if is_smoothed(&s)? { s.scale } else { 1.0 })?;
            let (weights, last) = (g.constant(&[s.to, s.from], weights)?, g[result].shape.len() - 1);
            result = g.swap_axes(result, s.axis, last)?;
            result = g.dense(result, weights, None)?;
            result = g.swap_axes(result, s.axis, last)?;
        }
    }
    Ok(result)
}

fn stretches(n: &Node) -> Result<Vec<Stretch>> {
    let shape = n.shape(0)?;
    let axes = n
        .integer_list("axes")?
        .map_or(Ok((0..shape.len()).collect()), |list| node::axes(list, shape.len()))?;
    // The input before the scales is a region, which only a mode that is refused uses.
    let scales_at = if n.optional(1).is_some() && n.opset <= 10 { 1 } else { 2 };
    let scales =
        if n.optional(scales_at).is_some() { n.reals(scales_at)? } else { n.real_list("scales")?.to_vec() };
    let sizes = node::sizes(&n.list("sizes", 3)?.unwrap_or_default())?;
    let given = if sizes.is_empty() { scales.len() } else { sizes.len() };
    require(given == axes.len(), "it needs a scale or a size for each axis")?;

    let ratios = || axes.iter().zip(&sizes).map(|(&axis, &size)| size as f32 / shape[axis] as f32);
    let policies = [
        ("stretch", None),
        ("not_larger", ratios().reduce(f32::min)),
        ("not_smaller", ratios().reduce(f32::max)),
    ];
    let common = n.choice("keep_aspect_ratio_policy", &policies)?;
    let stretch = |(index, &axis): (usize, &usize)| {
        let from = shape[axis];
        let (to, scale) = match (sizes.get(index), common) {
            (None, _) => ((from as f32 * scales[index]) as usize, scales[index]),
            (Some(_), Some(scale)) => ((from as f32 * scale).round() as usize, scale),
            (Some(&to), None) => (to, to as f32 / from as f32),
        };
        Stretch { axis, from, to, scale }
    };
    Ok(axes.iter().enumerate().map(stretch).collect())
}

/// Whether TFLite's resizing with `sampling` reads at these `positions`.
fn is_built_in(s: Stretch, positions: &[f32], mode: Mode, sampling: Sampling) -> bool {
    let step = match sampling {
        Sampling::AlignCorners if s.to > 1 => (s.from - 1) as f32 / (s.to - 1) as f32,
        _ => s.from as f32 / s.to as f32,
    };
    let own = |at: f32| match (mode, sampling) {
        (Mode::Nearest, Sampling::HalfPixel) => ((at + 0.5) * step).floor(),
        (Mode::Nearest, Sampling::AlignCorners) => (at * step).round(),
        (Mode::Nearest, Sampling::Asymmetric) => (at * step).floor(),
        (_, Sampling::HalfPixel) => (at + 0.5) * step - 0.5,
        _ => at * step,
    };
    let inside = |at: f32| at.clamp(0.0, (s.from - 1) as f32);
    let tolerance = (4.0 * f32::EPSILON * s.from as f32).min(0.01);
    positions
        .iter()
        .zip(0u32..)
        .all(|(&position, at)| (inside(position) - inside(own(at as f32))).abs() <= tolerance)
}

/// An order of `rank` axes that has the `resized` ones between a batch and channels.
fn image_order(rank: usize, resized: &[usize]) -> Option<Vec<usize>> {
    let orders: &[&[usize]] = &[&[0, 2, 3, 1], &[0, 1, 2, 3], &[0, 2, 1], &[0, 1, 2]];
    let fits = |order: &&&[usize]| {
        order.len() == rank && resized.iter().all(|axis| order[1..rank - 1].contains(axis))
    };
    orders.iter().find(fits).filter(|_| !resized.is_empty()).map(|order| order.to_vec())
}

/// The matrix from inputs to outputs. A `sharpness` below 1 widens the filter.
fn weights(n: &Node, s: Stretch, positions: &[f32], mode: Mode, sharpness: f32) -> Result<Vec<f32>> {
    let (a, excludes_outside) = (n.real("cubic_coeff_a", -0.75)?, n.flag("exclude_outside", false)?);
    let filter = |distance: f32| match (mode, distance.abs() * sharpness) {
        (Mode::Cubic, d @ ..1.0) => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
        (Mode::Cubic, d @ ..2.0) => ((d - 5.0) * d + 8.0) * d * a - 4.0 * a,
        (Mode::Linear, d @ ..1.0) => 1.0 - d,
        _ => 0.0,
    };
    let mut matrix = tabulate(s.to * s.from, |_| 0f32)?;
    let (reach, last) = ((2.0 / sharpness).ceil() as i64, s.from as i64 - 1);
    for (row, &position) in matrix.chunks_mut(s.from).zip(positions) {
        let taps = (position as i64 - reach..=position as i64 + reach)
            .filter(|at| !excludes_outside || (0..=last).contains(at));
        taps.for_each(|at| row[at.clamp(0, last) as usize] += filter(at as f32 - position));
        let total: f32 = row.iter().sum();
        row.iter_mut().for_each(|weight| *weight /= total);
    }
    Ok(matrix)
}
