//! The rounding that quantization-aware training simulates.
//!
//! An activation of up to 8 bits becomes a QUANTIZE and a DEQUANTIZE, and weights are rounded at once. A pass
//! that all formats share makes integer operators of what lies between those.

use flatling_runtime::Affine;

use super::prelude::*;
use crate::graph::Reduction;
use crate::import::common::along;

const FAKE: &str = "Constant ranges.";

pub(super) const OPERATORS: Family = &[
    one("Dequantize", "axis dtype mode narrow_range", dequantize).limits("8 bits, and constant ranges."),
    one("FakeQuantWithMinMaxArgs", "max min narrow_range num_bits", |g, n| {
        fake_quantize(g, n, &[n.real("min", -6.0)?], &[n.real("max", 6.0)?])
    }),
    one("FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", "narrow_range num_bits", |g, n| {
        fake_quantize(g, n, &n.reals(1)?, &n.reals(2)?)
    })
    .limits(FAKE),
    one(
        "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
        "axis narrow_range num_bits range_given round_mode signed_input",
        quantize_and_dequantize,
    )
    .limits("Constant ranges. Only a constant may do without `range_given`."),
];

/// The multiples of `step` that a number is rounded to.
#[derive(Clone, Copy)]
struct Grid {
    step: f32,
    /// Its reciprocal, with the digits that TensorFlow gives it.
    inverse: f32,
    /// The first and the last multiple.
    ends: [f32; 2],
}

impl Grid {
    const ZERO: Self = Self { step: 1.0, inverse: 1.0, ends: [0.0; 2] };
}

fn bits(count: i64, most: i64) -> Result<i32> {
    require((1..=most).contains(&count), &format!("its num_bits is not from 1 to {most}"))?;
    Ok(count as i32)
}

/// A grid for each pair of `mins` and `maxes`.
fn grids(mins: &[f32], maxes: &[f32], grid: impl Fn(f32, f32) -> Grid) -> Result<Vec<Grid>> {
    require(mins.len() == maxes.len(), "its minima and maxima differ in number")?;
    let checked = |(&min, &max): (&f32, &f32)| {
        let grid = if [min, max] == [0.0; 2] { Grid::ZERO } else { grid(min, max) };
        let is_sound = min <= max && grid.step.is_normal() && grid.step > 0.0;
        require(is_sound, &format!("its range, from {min} to {max}, is empty or not finite")).map(|()| grid)
    };
    mins.iter().zip(maxes).map(checked).collect()
}

/// The range is shifted by up to half a step, so that zero is on the grid.
fn fake_quantize(g: &mut Graph, n: &Node, mins: &[f32], maxes: &[f32]) -> Result<ValueId> {
    let least = f32::from(n.flag("narrow_range", false)?);
    let most = 2f32.powi(bits(n.integer("num_bits", 8)?, 16)?) - 1.0;
    let grids = grids(mins, maxes, |min, max| {
        let step = (max - min) / (most - least);
        let zero = (least - min / step).clamp(least, most).round();
        Grid { step, inverse: (most - least) / (max - min), ends: [least - zero, most - zero] }
    })?;
    round_to(g, n.input(0)?, &grids, -1, false)
}

/// Zero stays where it is, and the side of the range that needs the longer steps decides them.
fn quantize_and_dequantize(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (input, axis, has_bits_input) = (n.input(0)?, n.integer("axis", -1)?, n.input_count() > 3);
    let bits = bits(if has_bits_input { n.integer_at(3)? } else { n.integer("num_bits", 8)? }, 31)?;
    let ends = match n.flag("signed_input", true)? {
        true => [f32::from(n.flag("narrow_range", false)?) - 2f32.powi(bits - 1), 2f32.powi(bits - 1) - 1.0],
        false => [0.0, 2f32.powi(bits) - 1.0],
    };
    let is_given = n.flag("range_given", has_bits_input)?;
    let [mins, maxes] = match is_given {
        true => [n.reals(1)?, n.reals(2)?],
        false => [extremes(g, n, Reduction::Min, axis)?, extremes(g, n, Reduction::Max, axis)?],
    };
    let grids = grids(&mins, &maxes, |min, max| {
        let side = |end: f32, bound: f32| {
            if end * bound > 0.0 { (bound / end, end / bound) } else { (0.0, f32::MAX) }
        };
        let (low, high) = (side(ends[0], min), side(ends[1], max));
        let (step, inverse) = if low.1 < high.1 { low } else { high };
        // Nothing is clamped to a range that was measured, even if it is negative and the integers are not.
        Grid {
            step,
            inverse,
            ends: if is_given { ends } else { [(min * inverse).floor().min(ends[0]), ends[1]] },
        }
    })?;
    round_to(g, input, &grids, axis, n.choice("round_mode", &[("HALF_TO_EVEN", true), ("HALF_UP", false)])?)
}

/// The least or the greatest element of a constant input, for each index along `axis` unless that is -1.
fn extremes(g: &mut Graph, n: &Node, kind: Reduction, axis: i64) -> Result<Vec<f32>> {
    let others = Vec::from_iter((0..n.shape(0)?.len()).filter(|&other| other as i64 != axis));
    let extremes = g.reduce(kind, n.input(0)?, &others, false)?;
    g[extremes].elements().map(<[f32]>::to_vec).ok_or_else(|| {
        refusal(
            "it takes its range from each input that it gets: export it with range_given and a fixed range",
        )
    })
}

/// A constant that gives `input` one of `values` everywhere, or one for each index along `axis`.
fn spread(g: &mut Graph, input: ValueId, axis: i64, values: Vec<f32>) -> Result<ValueId> {
    if let [only] = values[..] {
        return Ok(g.scalar(only));
    }
    let (values, shape) = (g.vector(values)?, g[input].shape);
    along(g, values, shape, shape.axis(axis)?)
}

/// `input` on one grid, or on one for each index along `axis`. A tie goes up, or else `to_even`.
fn round_to(g: &mut Graph, input: ValueId, grids: &[Grid], axis: i64, to_even: bool) -> Result<ValueId> {
    if let [grid] = *grids
        && g[input].data.is_none()
        && grid.ends[1] - grid.ends[0] <= f32::from(u8::MAX)
    {
        return through_int8(g, input, grid);
    }
    let mut each = |part: fn(&Grid) -> f32| spread(g, input, axis, grids.iter().map(part).collect());
    let (step, inverse) = (each(|grid| grid.step)?, each(|grid| grid.inverse)?);
    let ends = [Some(each(|grid| grid.ends[0])?), Some(each(|grid| grid.ends[1])?)];
    let steps = g.times(input, inverse)?;
    let steps = g.clip_between(steps, ends)?;
    let whole = if to_even {
        g.add(Operator::Round, &[steps])?
    } else {
        g.scale_shift(steps, 1.0, 0.5).and_then(|raised| g.add(Operator::Floor, &[raised]))?
    };
    g.times(whole, step)
}

/// A grid of fewer than 8 bits starts at the least int8, so that only its upper end needs an operator. The one
/// step that a narrow range lacks gets none: runtimes differ by as much in their rounding.
fn through_int8(
    g: &mut Graph,
    mut input: ValueId,
    Grid { step, ends: [first, last], .. }: Grid,
) -> Result<ValueId> {
    let is_full = last - first >= 254.0;
    let zero_point = if is_full { 127.0 - last } else { -128.0 - first };
    if !is_full {
        input = g.clip(input, f32::NEG_INFINITY, last * step)?;
    }
    let integers =
        g.quantize(input, TensorType::Int8, Affine { scale: step, zero_point: zero_point as i32 })?;
    g.add(Operator::Dequantize, &[integers])
}

fn dequantize(g: &mut Graph, n: &Node) -> Result<ValueId> {
    type Line = fn([f32; 2], [f32; 2]) -> (f32, f32);
    // From the range of the reals and that of the integers, to a step and what the integer zero stands for.
    let modes: [(&str, Line); 3] = [
        ("MIN_COMBINED", |[min, max], [least, _]| ((max - min) / 255.0, min - least * (max - min) / 255.0)),
        ("MIN_FIRST", |[min, max], [least, _]| {
            let step = (max - min) / 255.0;
            (step, if step == 0.0 { min } else { ((min / step).round() - least) * step })
        }),
        ("SCALED", |[min, max], [least, most]| {
            ((max / most).max(if least < 0.0 { min / least } else { 0.0 }), 0.0)
        }),
    ];
    let is_narrow = n.text("mode", "")? == "SCALED" && n.flag("narrow_range", false)?;
    let integers = match n.value(0)?.dtype {
        TensorType::Int8 => [f32::from(is_narrow) - 128.0, 127.0],
        TensorType::Uint8 => [0.0, 255.0],
        dtype => return Err(refusal(format!("{dtype} is not supported here: quantize to 8 bits"))),
    };
    let (line, axis) = (n.choice("mode", &modes)?, n.integer("axis", -1)?);
    let lines = n.reals(1)?.into_iter().zip(n.reals(2)?).map(|(min, max)| line([min, max], integers));
    let ((steps, shifts), reals) = (lines.unzip(), g.cast(n.input(0)?, TensorType::Float32)?);
    let (steps, shifts) = (spread(g, reals, axis, steps)?, spread(g, reals, axis, shifts)?);
    g.times(reals, steps).and_then(|scaled| g.plus(scaled, shifts))
}
