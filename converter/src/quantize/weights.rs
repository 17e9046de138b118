//! Quantizes a layer's weights and bias.

use super::roles::Layout;
use crate::Result;
use crate::graph::{Graph, Node, Scales, Shape, Value};

/// The least multiplier from a sum to the output. Finer weights could not move the output by a step, and
/// some runtimes refuse a much smaller one. It also makes the weights of dead channels exact zeros.
const LEAST_MULTIPLIER: f64 = 1.0 / (1 << 22) as f64;

/// The largest bias, which leaves half of the accumulator for the products.
const LARGEST_BIAS: f64 = (1 << 30) as f64;

/// The int8 weights and the int32 bias of `node`, whose activations have the given scales.
pub(super) fn quantize(
    graph: &Graph,
    node: &Node,
    layout: &Layout,
    input: f32,
    output: f32,
) -> Result<(Value, Value)> {
    let float = &graph[node.input(layout.weights)];
    let (weights, channels) = (float.elements::<f32>().unwrap_or_default(), float.shape[layout.channel_axis]);
    let runs = || weights.chunks(float.shape.stride(layout.channel_axis)).zip((0..channels).cycle());
    let bias = node.optional(layout.bias).and_then(|bias| graph[bias].elements::<f32>());
    let bias = |channel: usize| bias.map_or(0.0, |bias| f64::from(bias[channel]));

    let mut peaks = vec![0f32; channels];
    runs().for_each(|(run, channel)| {
        peaks[channel] = run.iter().fold(peaks[channel], |peak, weight| peak.max(weight.abs()))
    });
    let scale = |(channel, &peak): (usize, &f32)| {
        let least_sum_scale = (f64::from(output) * LEAST_MULTIPLIER).max(bias(channel).abs() / LARGEST_BIAS);
        (peak / 127.0).max((least_sum_scale / f64::from(input)) as f32).max(f32::MIN_POSITIVE)
    };
    let scales: Vec<f32> = peaks.iter().enumerate().map(scale).collect();

    let round = |weight: f32, channel: usize| (weight / scales[channel]).round().clamp(-127.0, 127.0) as i8;
    let quantized =
        runs().flat_map(|(run, channel)| run.iter().map(move |&weight| round(weight, channel))).collect();
    let sum_scales: Vec<f32> = scales.iter().map(|scale| scale * input).collect();
    let sums = sum_scales
        .iter()
        .enumerate()
        .map(|(channel, &scale)| (bias(channel) / f64::from(scale)).round() as i32)
        .collect();
    Ok((
        Value {
            name: float.name.clone(),
            scales: Scales::symmetric(scales, layout.channel_axis),
            ..Value::constant(float.shape, quantized)
        },
        Value {
            name: format!("{}/bias", node.name),
            scales: Scales::symmetric(sum_scales, 0),
            ..Value::constant(Shape::new([channels])?, sums)
        },
    ))
}
