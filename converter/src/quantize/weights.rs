//! Quantizes a layer's weights and bias.

use super::roles::Layout;
use crate::Result;
use crate::graph::{Graph, Node, Scales, Shape, Value};

/// The least multiplier from a sum to the output. Finer weights could not move the output by a step, and
/// some runtimes refuse a much smaller one. It also makes the weights of dead channels exact zeros.
const LEAST_MULTIPLIER: f64 = 1.0 / (1 << 22) as f64;

/// The largest bias, which leaves half of the accumulator for the products.
const LARGEST_BIAS: f64 = (1 << 30) as f64;

/// The int8 weights and the int32 bias of `node`, whose activations have the scales `input` and `output`.
///
/// The weights get a scale for each output channel: the `given` ones, or else those that span them.
pub(crate) fn quantize(
    graph: &Graph,
    node: &Node,
    layout: &Layout,
    input: f32,
    output: f32,
    given: Option<&[f32]>,
) -> Result<(Value, Value)> {
    let bias = node.optional(layout.bias).map(|bias| &graph[bias]);
    let layer = Layer::new(&graph[node.input(layout.weights)], bias, layout.channel_axis, input);
    layer.round(&given.map_or_else(|| layer.scales(output), <[f32]>::to_vec))
}

/// Like [`quantize`], for a matrix that has one scale.
pub(super) fn quantize_whole(
    weights: &Value,
    bias: Option<&Value>,
    input: f32,
    output: f32,
) -> Result<(Value, Value)> {
    let layer = Layer::new(weights, bias, 0, input);
    layer.round(&[layer.scales(output).into_iter().fold(0.0, f32::max)])
}

struct Layer<'a> {
    weights: &'a Value,
    bias: &'a [f32],
    axis: usize,
    channels: usize,
    input_scale: f32,
}

impl<'a> Layer<'a> {
    fn new(weights: &'a Value, bias: Option<&'a Value>, axis: usize, input_scale: f32) -> Self {
        let bias = bias.and_then(Value::elements).unwrap_or_default();
        Self { weights, bias, axis, channels: weights.shape[axis], input_scale }
    }

    /// Neighbouring weights of one channel, with that channel.
    fn runs(&self) -> impl Iterator<Item = (&'a [f32], usize)> {
        let weights = self.weights.elements::<f32>().unwrap_or_default();
        weights.chunks(self.weights.shape.stride(self.axis)).zip((0..self.channels).cycle())
    }

    fn bias(&self, channel: usize) -> f64 {
        self.bias.get(channel).map_or(0.0, |&bias| bias.into())
    }

    fn scales(&self, output_scale: f32) -> Vec<f32> {
        let mut peaks = vec![0f32; self.channels];
        for (run, channel) in self.runs() {
            peaks[channel] = run.iter().fold(peaks[channel], |peak, weight| peak.max(weight.abs()));
        }
        let scale = |(channel, &peak): (usize, &f32)| {
            let least_sum_scale =
                (f64::from(output_scale) * LEAST_MULTIPLIER).max(self.bias(channel).abs() / LARGEST_BIAS);
            (peak / 127.0).max((least_sum_scale / f64::from(self.input_scale)) as f32).max(f32::MIN_POSITIVE)
        };
        peaks.iter().enumerate().map(scale).collect()
    }

    /// `scales` are one, or one for each channel.
    fn round(&self, scales: &[f32]) -> Result<(Value, Value)> {
        let scale = |channel: usize| scales[channel % scales.len()];
        let mut weights = Vec::with_capacity(self.weights.shape.elements());
        for (run, channel) in self.runs() {
            let scale = scale(channel);
            weights.extend(run.iter().map(|weight| (weight / scale).round().clamp(-127.0, 127.0) as i8));
        }
        let sum =
            |channel| (self.bias(channel) / f64::from(scale(channel) * self.input_scale)).round() as i32;
        let name = &self.weights.name;
        Ok((
            Value {
                name: name.clone(),
                scales: Scales::symmetric(scales.iter().copied(), self.axis),
                ..Value::constant(self.weights.shape, weights)
            },
            Value {
                name: format!("{name}/bias"),
                scales: Scales::symmetric(scales.iter().map(|scale| scale * self.input_scale), 0),
                ..Value::constant(Shape::new([self.channels])?, (0..self.channels).map(sum).collect())
            },
        ))
    }
}
