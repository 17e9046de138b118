//! Signs that samples are not scaled as the model's training data was.

use flatling_runtime::{Config, Interpreter, ModelGraph, Node, Plan, Preserve, TensorType};
use flatling_schema::{BuiltinOperator, view};

use super::Sample;
use super::column::decode;
use super::part::Slot;
use crate::{Result, host_config};

/// Why pixels from 0 to 255 cannot be meant for an input that holds `least` to `most`, and what to do.
pub(super) fn pixels_for((least, most): (f32, f32)) -> Option<String> {
    let option = match (least, most) {
        (-32.0.., 64.0..) => return None,
        (-0.1.., ..1.5) => "--pixels 0..1",
        (-1.2.., ..1.2) => "--pixels -1..1",
        (-2.5.., ..3.0) => "--pixels imagenet",
        (..-32.0, _) => "--mean 128",
        _ => "--mean and --scale",
    };
    Some(format!(
        "the input holds {least:.2} to {most:.2}: scale them as in training, probably with {option}"
    ))
}

/// What speaks against the scale of `samples`. A model that cannot be probed gives no doubts.
pub(super) fn about(model: &[u8], inputs: &[Slot], samples: &[Sample]) -> Option<String> {
    let graph = ModelGraph::new(view::Model::read(model).ok()?, 0).ok()?;
    let nodes: Vec<_> = (0..graph.node_count().ok()?).filter_map(|index| graph.node(index).ok()).collect();
    let mut reals = Vec::new();
    for ((index, input), tensor) in inputs.iter().enumerate().zip(graph.view().inputs().ok()?) {
        // Integers of the input's own type are not real numbers.
        let arrays = samples.iter().map(|sample| &sample.arrays[index]);
        let arrays = arrays.filter(|array| array.dtype != input.dtype || array.dtype == TensorType::Float32);
        let values = arrays.filter_map(|array| decode(array.dtype, &array.bytes)).flatten();
        let range = input.range().or_else(|| quantized_range(&nodes, tensor.get()));
        if let Some(doubt) = range.and_then(|range| misfit(&input.name, range, values.clone())) {
            return Some(doubt);
        }
        reals.extend((range.is_none() && input.dtype == TensorType::Float32).then(|| extent(values)));
    }
    let (low, high) =
        Some(extent(reals.into_iter().flat_map(<[f64; 2]>::from))).filter(|(low, high)| low < high)?;
    let (first, last) = respond(model, &nodes, samples).ok()??;
    // Trained layers give values near 1, whatever the model takes. The usual mistake is a factor of 255.
    let is_saturated = first.share_at_six > 0.4 || first.size > 16.0 && last.size > 12.0;
    let is_deaf =
        samples.len() > 1 && 0.0 < first.change && first.change < 0.008 && last.change < 0.2 * last.size;
    let (size, sign, hint) = match high.max(-low) {
        64.0.. if is_saturated => {
            ("large", "they overdrive its first layer", "--pixels 0..1 or --scale 1/255")
        }
        ..4.0 if is_deaf => ("small", "it hardly responds to them", "--pixels 0..255 or --scale 255"),
        _ => return None,
    };
    Some(format!(
        "values from {low:.3} to {high:.3} look too {size} for the model, as {sign}: scale them as in training, such as with {hint}"
    ))
}

fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

/// The range of a float input that is quantized at once.
fn quantized_range(nodes: &[Node], input: i32) -> Option<(f32, f32)> {
    let quantizes =
        |node: &&Node| node.code() == BuiltinOperator::Quantize && node.input_indices().eq([input]);
    let output = nodes.iter().find(quantizes)?.output(0).ok()?;
    Slot { name: String::new(), dtype: output.dtype, shape: Vec::new(), affine: output.affine().ok() }.range()
}

/// Compares real numbers with the range of the quantized input that they are for.
fn misfit(name: &str, range: (f32, f32), values: impl Iterator<Item = f64> + Clone) -> Option<String> {
    let (least, most) = (f64::from(range.0), f64::from(range.1));
    let (span, (low, high), count) = (most - least, extent(values.clone()), values.clone().count());
    let clipped = values.filter(|&value| value < least - span / 10.0 || value > most + span / 10.0).count();
    let problem = match () {
        () if clipped * 10 > count => format!("{}% of them are clipped", clipped * 100 / count),
        () if low < high && high - low < span / 50.0 => "they use almost none of that".into(),
        () if count >= 1000 && 0.0 <= low && low < high && least < -0.4 * span => {
            "they use only its upper half".into()
        }
        () => return None,
    };
    Some(format!(
        "values run from {low:.3} to {high:.3}, but the input '{name}' holds {least:.3} to {most:.3}, so {problem}: scale them as in training, with --pixels, or --mean and --scale"
    ))
}

/// What a layer computes for several samples.
struct Response {
    /// The root of the mean square.
    size: f64,
    /// The standard deviation from sample to sample.
    change: f64,
    /// How many values RELU6 has clipped.
    share_at_six: f64,
}

impl Response {
    fn new(outputs: &[Vec<f32>]) -> Self {
        let all = || outputs.iter().flatten().map(|&value| f64::from(value));
        let count = all().count() as f64;
        let steps =
            outputs.windows(2).flat_map(|pair| pair[0].iter().zip(&pair[1]).map(|(a, b)| f64::from(a - b)));
        let differences = count - outputs[0].len() as f64;
        Self {
            size: (all().map(|value| value * value).sum::<f64>() / count).sqrt(),
            change: (steps.map(|step| step * step).sum::<f64>() / (2.0 * differences)).sqrt(),
            share_at_six: all().filter(|&value| value == 6.0).count() as f64 / count,
        }
    }
}

/// The responses of the first and the last layer with weights, if those compute in float.
fn respond(model: &[u8], nodes: &[Node], samples: &[Sample]) -> Result<Option<(Response, Response)>> {
    use BuiltinOperator::{Conv2d, DepthwiseConv2d, FullyConnected};
    let layers = nodes.iter().filter(|node| matches!(node.code(), Conv2d | DepthwiseConv2d | FullyConnected));
    let layers = layers.map(|node| node.output(0)).collect::<Result<Vec<_>, _>>()?;
    let ends = layers.first().zip(layers.last()).map(<[_; 2]>::from);
    let Some(ends) = ends.filter(|ends| ends.iter().all(|end| end.dtype == TensorType::Float32)) else {
        return Ok(None);
    };
    let plan = Plan::new(model, Config { preserve: Preserve::Everything, ..host_config() })?;
    let (mut arena, mut outputs) = (plan.arena(), [Vec::new(), Vec::new()]);
    let mut interpreter = Interpreter::new(plan.program(), &mut arena)?;
    for sample in samples {
        sample.feed(&mut interpreter)?;
        interpreter.invoke()?;
        for (outputs, end) in outputs.iter_mut().zip(ends) {
            outputs.push(interpreter.tensor(end.index as usize)?.as_slice::<f32>()?.to_vec());
        }
    }
    Ok(Some(outputs.map(|outputs| Response::new(&outputs)).into()))
}
