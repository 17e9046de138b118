//! Matrix products, normalizations, activations and losses.

use super::has_channels_first;
use super::prelude::*;
use crate::graph::{BatchNorm, Function, Reduction};
use crate::import::common::{along, rectify};

pub(super) const FUSED: &str =
    "A BiasAdd or FusedBatchNorm, then Relu, Relu6, Elu, LeakyRelu, Sigmoid or Tanh.";

pub(super) const OPERATORS: Family = &[
    one("BatchMatMul BatchMatMulV2 BatchMatMulV3", "adj_x adj_y", |g, n| product(g, n, ["adj_x", "adj_y"])),
    one("BiasAdd BiasAddV1", "data_format", |g, n| add_bias(g, n, n.input(0)?, n.input(1)?)),
    one("Einsum", "equation", |g, n| g.einsum(n.text("equation", "")?, &n.inputs()?))
        .limits("Float, and no letter twice in one operand."),
    one("Elu", "", |g, n| g.activate(n.input(0)?, Function::Elu(1.0))),
    many(
        "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
        "data_format epsilon exponential_avg_factor is_training",
        batch_norm,
    )
    .giving("y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3")
    .limits("The reserved outputs cannot be used."),
    one("L2Loss", "", |g, n| {
        let (squares, all) = (g.times(n.input(0)?, n.input(0)?)?, Vec::from_iter(0..n.shape(0)?.len()));
        g.reduce(Reduction::Sum, squares, &all, false).and_then(|sum| g.scale_shift(sum, 0.5, 0.0))
    }),
    one("LRN", "alpha beta bias depth_radius", |g, n| {
        let window = 2 * size(n.integer("depth_radius", 5)?)? + 1;
        let alpha = n.real("alpha", 1.0)? * window as f32;
        g.local_response(n.input(0)?, window, [n.real("bias", 1.0)?, alpha, n.real("beta", 0.5)?])
    }),
    one("LeakyRelu", "alpha", |g, n| g.activate(n.input(0)?, Function::LeakyRelu(n.real("alpha", 0.2)?))),
    one("LogSoftmax", "", |g, n| g.log_softmax(n.input(0)?, n.shape(0)?.axis(-1)?)),
    one("MatMul SparseMatMul", "transpose_a transpose_b", matmul),
    one("Relu", "", |g, n| rectify(g, n.input(0)?, Function::Relu)),
    one("Relu6", "", |g, n| rectify(g, n.input(0)?, Function::Relu6)),
    one("Selu", "", |g, n| g.activate(n.input(0)?, Function::SELU)),
    one("Sigmoid", "", |g, n| g.activate(n.input(0)?, Function::Sigmoid)),
    one("Softmax", "", |g, n| g.softmax(n.input(0)?, n.shape(0)?.axis(-1)?)),
    many("SoftmaxCrossEntropyWithLogits", "", |g, n| cross_entropy(g, n.input(0)?, n.input(1)?))
        .giving("loss backprop"),
    one("Softplus", "", |g, n| g.activate(n.input(0)?, Function::Softplus)),
    one("Softsign", "", |g, n| g.activate(n.input(0)?, Function::Softsign)),
    many("SparseSoftmaxCrossEntropyWithLogits", "", |g, n| {
        let values = [g.scalar(1f32), g.scalar(0f32)];
        let labels = g.one_hot(n.input(1)?, n.shape(0)?.innermost(), 1, values)?;
        cross_entropy(g, n.input(0)?, labels)
    })
    .giving("loss backprop"),
    one("Tanh", "", |g, n| g.activate(n.input(0)?, Function::Tanh)),
    one("_FusedMatMul", "epsilon fused_ops leakyrelu_alpha num_args transpose_a transpose_b", |g, n| {
        matmul(g, n).and_then(|product| with_fused(g, n, product))
    })
    .limits(FUSED),
];

fn matmul(g: &mut Graph, n: &Node) -> Result<ValueId> {
    product(g, n, ["transpose_a", "transpose_b"])
}

fn product(g: &mut Graph, n: &Node, transposes: [&str; 2]) -> Result<ValueId> {
    require(n.shape(0)?.len() >= 2 && n.shape(1)?.len() >= 2, "its inputs are not matrices")?;
    let dtype = n.dtype("Tout", n.value(0)?.dtype)?;
    let operands = [g.cast(n.input(0)?, dtype)?, g.cast(n.input(1)?, dtype)?];
    g.matmul_transposed(operands, [n.flag(transposes[0], false)?, n.flag(transposes[1], false)?])
}

fn channel_axis(g: &Graph, n: &Node, input: ValueId) -> Result<usize> {
    Ok(g[input].shape.axis(if has_channels_first(n)? { 1 } else { -1 })?)
}

/// `values`, which are one for each channel of `input`, in a shape that broadcasts to it.
fn spread(g: &mut Graph, n: &Node, values: ValueId, input: ValueId) -> Result<ValueId> {
    along(g, values, g[input].shape, channel_axis(g, n, input)?)
}

fn add_bias(g: &mut Graph, n: &Node, input: ValueId, bias: ValueId) -> Result<ValueId> {
    let bias = spread(g, n, bias, input)?;
    g.widened([input, bias], |g, [input, bias]| g.plus(input, bias))
}

/// Applies what TensorFlow's optimizer has merged into a layer, whose own result is `sums`.
pub(super) fn with_fused(g: &mut Graph, n: &Node, sums: ValueId) -> Result<ValueId> {
    n.texts("fused_ops")?.into_iter().try_fold(sums, |input, name| {
        let function = match name {
            "BiasAdd" => return add_bias(g, n, input, n.input(2)?),
            "FusedBatchNorm" => return by_statistics(g, n, input, 2),
            "Relu" => Function::Relu,
            "Relu6" => Function::Relu6,
            "Elu" => Function::Elu(1.0),
            "LeakyRelu" => Function::LeakyRelu(n.real("leakyrelu_alpha", 0.2)?),
            "Sigmoid" => Function::Sigmoid,
            "Tanh" => Function::Tanh,
            _ => {
                return Err(refusal(format!(
                    "a fused {name} is not supported: convert the unoptimized graph"
                )));
            }
        };
        g.activate(input, function)
    })
}

fn epsilon(n: &Node) -> Result<f32> {
    n.real("epsilon", 1e-4)
}

/// Normalizes `input` by the scale, offset, mean and variance that are the inputs from `first` on.
fn by_statistics(g: &mut Graph, n: &Node, input: ValueId, first: usize) -> Result<ValueId> {
    let all = [0, 1, 2, 3].map(|index| n.value(first + index).ok().and_then(|value| value.elements()));
    if let [gamma @ Some(_), beta @ Some(_), Some(mean), Some(variance)] = all {
        let statistics = BatchNorm { mean, variance, gamma, beta, epsilon: epsilon(n)? };
        return g.batch_norm(input, channel_axis(g, n, input)?, &statistics);
    }
    let variance = g.scale_shift(n.input(first + 3)?, 1.0, epsilon(n)?)?;
    let factor = g.add(Operator::Rsqrt, &[variance])?;
    let (factor, mean) = (spread(g, n, factor, input)?, spread(g, n, n.input(first + 2)?, input)?);
    let centred = g.minus(input, mean)?;
    let normalized = g.times(centred, factor)?;
    scale_and_offset(g, n, normalized, first)
}

fn scale_and_offset(g: &mut Graph, n: &Node, input: ValueId, first: usize) -> Result<ValueId> {
    let scale = spread(g, n, n.input(first)?, input)?;
    let scaled = g.times(input, scale)?;
    add_bias(g, n, scaled, n.input(first + 1)?)
}

/// In training mode it measures its own statistics, which is how Keras 2 spells layer normalization.
fn batch_norm(g: &mut Graph, n: &Node) -> Result<Vec<ValueId>> {
    let (input, shape) = (n.input(0)?, n.shape(0)?);
    if !n.flag("is_training", true)? {
        return Ok(vec![by_statistics(g, n, input, 1)?, n.input(3)?, n.input(4)?]);
    }
    let channels = channel_axis(g, n, input)?;
    let others = Vec::from_iter((0..shape.len()).filter(|&axis| axis != channels));
    let (source, axes) = before_flattening(g, input, channels).unwrap_or((input, others.clone()));
    let normalized = g.normalize(source, &axes, epsilon(n)?)?;
    let normalized = g.reshape(normalized, &shape)?;
    let mut results = vec![scale_and_offset(g, n, normalized, 1)?];
    if n.wants(1) || n.wants(2) {
        let (count, share) =
            (shape.elements() / shape[channels].max(1), n.real("exponential_avg_factor", 1.0)?);
        let unbiased = count as f32 / count.saturating_sub(1).max(1) as f32;
        let measured =
            [(g.mean(input, &others, false)?, 1.0), (g.variance(input, &others, false)?, unbiased)];
        for (index, (statistic, correction)) in (3..).zip(measured) {
            let mut average = g.scale_shift(statistic, share * correction, 0.0)?;
            if share != 1.0 {
                let before = g.scale_shift(n.input(index)?, 1.0 - share, 0.0)?;
                average = g.plus(average, before)?;
            }
            results.push(average);
        }
    }
    Ok(results)
}

/// What `input` is a reshape of, if each of its `channels` is all of that one's last axes. Those come with it.
fn before_flattening(g: &Graph, input: ValueId, channels: usize) -> Option<(ValueId, Vec<usize>)> {
    let source = g.reshaped(input).filter(|_| g[input].shape.outer(channels) == 1)?;
    let shape = g[source].shape;
    let first = (0..shape.len()).rfind(|&axis| shape.outer(axis) == g[input].shape[channels])?;
    Some((source, (first..shape.len()).collect()))
}

/// The loss of each row, and its gradient.
fn cross_entropy(g: &mut Graph, logits: ValueId, labels: ValueId) -> Result<Vec<ValueId>> {
    let logarithms = g.log_softmax(logits, 1)?;
    let terms = g.times(labels, logarithms)?;
    let (sums, shares) = (g.reduce(Reduction::Sum, terms, &[1], false)?, g.softmax(logits, 1)?);
    Ok(vec![g.scale_shift(sums, -1.0, 0.0)?, g.minus(shares, labels)?])
}
