//! Takes the mean error out of each layer of the quantized model, from the first to the last.
//!
//! Rounding is not noise where values repeat, as in silence or a flat background, and some kernels lean one way.

use std::collections::HashMap;

use flatling_runtime::Affine;
use rayon::prelude::*;

use super::Calibration;
use super::encoding::Encoding;
use super::roles::Layout;
use super::stages::{self, Column, Stages};
use crate::graph::{Graph, Model, Node, TensorType, Value, ValueId, into_bytes};
use crate::{Progress, Result};

/// How many samples are used at most, and the bytes that their copies of the largest tensor may take.
const MOST_SAMPLES: usize = 100;
const MOST_BYTES: usize = 96 << 20;

/// An int8 layer whose bias can be corrected.
struct Target {
    /// Its positions among the float nodes and among the quantized ones.
    positions: [usize; 2],
    float_output: ValueId,
    output: Affine,
    bias: ValueId,
}

/// Corrects the main graph of `quantized`, which has the `counterparts` of the values of `float`.
pub(super) fn biases(
    float: &Model,
    quantized: &mut Model,
    counterparts: &HashMap<ValueId, ValueId>,
    calibration: &Calibration,
    progress: &mut dyn Progress,
) -> Result<()> {
    let targets = targets(&float.graphs[0], &quantized.graphs[0], counterparts);
    if targets.is_empty() {
        return Ok(());
    }
    let [mut exact, mut rounded] = start(&float.graphs[0], &quantized.graphs[0], calibration)?;
    for (done, target) in targets.iter().enumerate() {
        let (expected, found) = rayon::join(
            || exact.advance(float, target.positions[0] + 1, Some(target.float_output)),
            || {
                rounded
                    .advance(quantized, target.positions[1], None)
                    .map(drop)
                    .and_then(|()| rounded.preview(quantized))
            },
        );
        let (bias, found) = (&mut quantized.graphs[0][target.bias], found?);
        let old = bias.elements::<i32>().unwrap_or_default();
        let errors = mean_errors(expected?.map_or(&[], |column| column), &found, target.output, old.len());
        let corrected = old.iter().zip(errors).zip(&bias.scales.scales);
        let corrected =
            corrected.map(|((old, error), scale)| old.saturating_add((error / scale.get()).round() as i32));
        bias.data = Some(into_bytes(corrected.collect()));
        progress.report("correcting biases", done + 1, targets.len());
    }
    Ok(())
}

fn targets(float: &Graph, quantized: &Graph, counterparts: &HashMap<ValueId, ValueId>) -> Vec<Target> {
    let pauses = [float, quantized].map(stages::pauses);
    let producers =
        quantized.nodes().enumerate().filter_map(|(at, node)| Some((*node.outputs.first()?, (at, node))));
    let producers: HashMap<_, _> = producers.collect();
    let target = |(position, node): (usize, &Node)| {
        // The steps of an unrolled layer share one bias.
        let layout =
            Layout::of(node.builtin()?).filter(|layout| float.uses(node.input(layout.weights)) == 1)?;
        let (new_position, new) = producers.get(counterparts.get(&node.outputs[0])?)?;
        let (output, bias) = (&quantized[new.outputs[0]], new.optional(layout.bias)?);
        let is_rounded =
            (float[node.outputs[0]].dtype, output.dtype) == (TensorType::Float32, TensorType::Int8);
        let can_pause = pauses[0][position + 1] && pauses[1][*new_position] && pauses[1][new_position + 1];
        (is_rounded && can_pause && output.shape.elements() > 0).then_some(Target {
            positions: [position, *new_position],
            float_output: node.outputs[0],
            output: output.affine()?,
            bias,
        })
    };
    float.nodes().enumerate().filter_map(target).collect()
}

/// A run of each graph, on the same samples.
fn start(float: &Graph, quantized: &Graph, calibration: &Calibration) -> Result<[Stages; 2]> {
    let varying = float.nodes().flat_map(|node| node.operands()).filter(|&id| float[id].data.is_none());
    let largest = varying.filter_map(|id| float[id].info(0).bytes().ok()).max().unwrap_or(0);
    let mut samples = calibration.inputs((MOST_BYTES / largest.max(1)).clamp(1, MOST_SAMPLES))?;
    let (mut exact, mut rounded) = (Vec::new(), Vec::new());
    for (position, (from, to)) in float.inputs().iter().zip(quantized.inputs()).enumerate() {
        let column: Column = samples.iter_mut().map(|inputs| std::mem::take(&mut inputs[position])).collect();
        let encode = |bytes: &Vec<u8>| {
            if float[from.value].dtype != TensorType::Float32 {
                return bytes.clone();
            }
            let reals = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
            let value =
                Encoding::of(&quantized[to.value]).apply(&Value::constant(float[from.value].shape, reals));
            value.data.unwrap_or_default().to_vec()
        };
        rounded.push(column.par_iter().map(encode).collect());
        exact.push(column);
    }
    Ok([Stages::new(float, exact, samples.len()), Stages::new(quantized, rounded, samples.len())])
}

/// For each channel, by how much `found` falls short of `expected` on average, less what may be chance.
fn mean_errors(expected: &[Vec<u8>], found: &[Vec<u8>], affine: Affine, channels: usize) -> Vec<f32> {
    let (lowest, highest) = (affine.dequantize(i8::MIN), affine.dequantize(i8::MAX));
    let of_sample = |(expected, found): (&Vec<u8>, &Vec<u8>)| {
        let (mut sums, mut counts) = (vec![0f32; channels], vec![0f32; channels]);
        for (expected, found) in expected.as_chunks().0.chunks(channels).zip(found.chunks(channels)) {
            for (((&exact, &step), sum), count) in expected.iter().zip(found).zip(&mut sums).zip(&mut counts)
            {
                let (exact, rounded) = (f32::from_le_bytes(exact), affine.dequantize(step.cast_signed()));
                // A bias does not move a value that saturates.
                let is_free = (lowest <= exact) & (exact < highest) & (exact + rounded > 2.0 * lowest);
                *sum += if is_free { exact - rounded } else { 0.0 };
                *count += f32::from(u8::from(is_free));
            }
        }
        (sums, counts)
    };
    let samples: Vec<_> = expected.par_iter().zip(found).map(of_sample).collect();
    let of_channel = |channel: usize| {
        let parts =
            || samples.iter().map(|(sums, counts)| (f64::from(sums[channel]), f64::from(counts[channel])));
        let total = 1.0 + parts().map(|(_, count)| count).sum::<f64>();
        let mean = parts().map(|(sum, _)| sum).sum::<f64>() / total;
        let variance = parts().map(|(sum, count)| ((sum - mean * count) / total).powi(2)).sum::<f64>();
        if mean * mean > variance { (mean - variance / mean) as f32 } else { 0.0 }
    };
    (0..channels).map(of_channel).collect()
}
