//! Quantizes a layer's weights and bias.

use std::collections::HashMap;

use bytes::Bytes;

use super::moments::Moments;
use super::roles::Layout;
use super::rounding::{self, Rounded};
use crate::Result;
use crate::graph::{Graph, Node, Scales, Shape, TensorType, Value, ValueId, into_bytes};

/// The least multiplier from a sum to the output. Finer weights could not move the output by a step, and
/// some runtimes refuse a much smaller one. It also makes the weights of dead channels exact zeros.
const LEAST_MULTIPLIER: f64 = 1.0 / (1 << 22) as f64;

/// The largest int32 bias, which leaves half of the accumulator for the products.
const LARGEST_BIAS: f64 = (1 << 30) as f64;

/// The largest int64 bias. The kernels take sums of up to 48 bits.
const LARGEST_WIDE_BIAS: f64 = (1u64 << 40) as f64;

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
    let weights = Weights::new(graph, node.input(layout.weights), Some(layout.channel_axis));
    let sums = Sums::new(graph, node.optional(layout.bias), TensorType::Int32, input, output);
    let stored =
        weights.nearest(given.map_or_else(|| weights.spanning(&sums.least(&weights)), <[f32]>::to_vec));
    Ok((weights.value(&stored), sums.bias(&weights, &stored, &[])?))
}

/// A float constant in int8, with a scale for each index along `axis` or else one for all.
pub(super) fn alone(graph: &Graph, id: ValueId, axis: Option<usize>) -> Value {
    let weights = Weights::new(graph, id, axis);
    weights.value(&weights.nearest(weights.spanning(&vec![f32::MIN_POSITIVE; weights.scale_count()])))
}

/// [`Rounded`], ready to be shared among the uses of the weights.
#[derive(Clone)]
pub(super) struct Stored {
    steps: Bytes,
    scales: Vec<f32>,
    pub drifts: Vec<f32>,
}

impl From<Rounded> for Stored {
    fn from(Rounded { steps, scales, drifts }: Rounded) -> Self {
        Self { steps: into_bytes(steps), scales, drifts }
    }
}

/// Rounds the weights of one graph, each once however often it is used.
pub(super) struct Rounder {
    moments: HashMap<ValueId, Moments>,
    known: HashMap<(ValueId, Option<usize>), Stored>,
}

impl Rounder {
    pub fn new(moments: HashMap<ValueId, Moments>) -> Self {
        Self { moments, known: HashMap::new() }
    }

    pub fn round(&mut self, weights: &Weights, sums: &Sums) -> Stored {
        let (least, key) = (sums.least(weights), (weights.id, weights.axis));
        let suits = |stored: &&Stored| stored.scales.iter().zip(&least).all(|(scale, least)| scale >= least);
        if let Some(stored) = self.known.get(&key).filter(suits) {
            return stored.clone();
        }
        let spanning = weights.spanning(&least);
        let moments = self.moments.get(&weights.id);
        let rounded =
            moments.and_then(|moments| rounding::round(weights.reals(), moments, &spanning, &least));
        let stored = rounded.map_or_else(|| weights.nearest(spanning), Stored::from);
        self.known.insert(key, stored.clone());
        stored
    }
}

/// A float tensor of weights.
pub(super) struct Weights<'a> {
    id: ValueId,
    value: &'a Value,
    /// The axis of the output channels, or `None` for a matrix with one scale.
    axis: Option<usize>,
}

impl<'a> Weights<'a> {
    pub fn new(graph: &'a Graph, id: ValueId, axis: Option<usize>) -> Self {
        Self { id, value: &graph[id], axis }
    }

    fn reals(&self) -> &'a [f32] {
        self.value.elements().unwrap_or_default()
    }

    fn channels(&self) -> usize {
        self.value.shape[self.axis.unwrap_or(0)]
    }

    fn scale_count(&self) -> usize {
        self.axis.map_or(1, |_| self.channels())
    }

    /// Neighbouring weights with one scale, and the position of that.
    fn runs(&self) -> impl Iterator<Item = (&'a [f32], usize)> {
        let len = self.axis.map_or(self.reals().len(), |axis| self.value.shape.stride(axis));
        self.reals().chunks(len.max(1)).zip((0..self.scale_count()).cycle())
    }

    /// The scales that just span the weights, unless `least` are coarser.
    fn spanning(&self, least: &[f32]) -> Vec<f32> {
        let mut scales = least.to_vec();
        for (run, at) in self.runs() {
            scales[at] = scales[at].max(run.iter().fold(0f32, |peak, weight| peak.max(weight.abs())) / 127.0);
        }
        scales
    }

    fn nearest(&self, scales: Vec<f32>) -> Stored {
        let mut steps = Vec::with_capacity(self.reals().len());
        for (run, at) in self.runs() {
            let scale = scales[at];
            steps.extend(run.iter().map(|weight| (weight / scale).round().clamp(-127.0, 127.0) as i8));
        }
        Rounded { steps, scales, drifts: Vec::new() }.into()
    }

    pub fn value(&self, stored: &Stored) -> Value {
        Value {
            dtype: TensorType::Int8,
            scales: Scales::symmetric(stored.scales.iter().copied(), self.axis.unwrap_or(0)),
            data: Some(stored.steps.clone()),
            ..self.value.clone()
        }
    }
}

/// What one use of some weights does with their sums.
pub(super) struct Sums<'a> {
    bias: &'a [f32],
    /// The type of the quantized bias.
    dtype: TensorType,
    input_scale: f32,
    output_scale: f32,
}

impl<'a> Sums<'a> {
    pub fn new(graph: &'a Graph, bias: Option<ValueId>, dtype: TensorType, input: f32, output: f32) -> Self {
        let bias = bias.and_then(|bias| graph[bias].elements()).unwrap_or_default();
        Self { bias, dtype, input_scale: input, output_scale: output }
    }

    /// The finest scales that `weights` may have.
    fn least(&self, weights: &Weights) -> Vec<f32> {
        let largest = if self.dtype == TensorType::Int64 { LARGEST_WIDE_BIAS } else { LARGEST_BIAS };
        let of_sum = |bias: f32| {
            (f64::from(self.output_scale) * LEAST_MULTIPLIER).max(f64::from(bias.abs()) / largest)
        };
        let of_weight = |bias| ((of_sum(bias) / f64::from(self.input_scale)) as f32).max(f32::MIN_POSITIVE);
        let mut least = vec![of_weight(0.0); weights.scale_count()];
        for (&bias, at) in self.bias.iter().zip((0..least.len()).cycle()) {
            least[at] = least[at].max(of_weight(bias));
        }
        least
    }

    /// The quantized bias, which also makes up for `drifts`.
    pub fn bias(&self, weights: &Weights, stored: &Stored, drifts: &[f32]) -> Result<Value> {
        let scales = Vec::from_iter(stored.scales.iter().map(|scale| scale * self.input_scale));
        let steps = (0..weights.channels()).map(|channel| {
            let real: f64 =
                [self.bias, drifts].iter().filter_map(|part| part.get(channel)).map(|&x| f64::from(x)).sum();
            (real / f64::from(scales[channel % scales.len()])).round()
        });
        let shape = Shape::new([weights.channels()])?;
        let bias = match self.dtype {
            TensorType::Int64 => Value::constant(shape, steps.map(|step| step as i64).collect()),
            _ => Value::constant(shape, steps.map(|step| step as i32).collect()),
        };
        Ok(Value {
            name: format!("{}/bias", weights.value.name),
            scales: Scales::symmetric(scales, 0),
            ..bias
        })
    }
}
