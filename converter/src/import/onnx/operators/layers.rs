//! Matrix products and normalizations.

use super::prelude::*;
use super::windows::norm;
use crate::graph::{BatchNorm, Reduction};
use crate::import::common::along;

pub(super) const OPERATORS: Family = &[
    one("BatchNormalization", "epsilon momentum spatial training_mode", batch_norm)
        .limits("Inference, with constant statistics."),
    many("Dropout", "ratio seed", dropout).limits("Inference."),
    one("Einsum", "equation", |g, n| g.einsum(n.text("equation", "")?, &n.inputs()?)),
    one("Gemm", "alpha beta transA transB", gemm),
    one("GroupNormalization", "epsilon num_groups stash_type", group_norm),
    one("InstanceNormalization", "epsilon", instance_norm),
    many("LayerNormalization", "axis epsilon stash_type", layer_norm),
    one("LpNormalization", "axis p", lp_norm),
    one("MatMul", "", |g, n| g.matmul(n.input(0)?, n.input(1)?)),
    one("MeanVarianceNormalization", "axes epsilon", mean_variance_norm),
    one("RMSNormalization", "axis epsilon stash_type", |g, n| trailing_norm(g, n, Graph::rms_normalize)),
];

const TRAINING: &str = "it is in training mode: call eval() on the model before exporting it";

pub(super) fn gemm(g: &mut Graph, n: &Node) -> Result<ValueId> {
    require(n.shape(1)?.len() == 2, "its second input is not a matrix")?;
    let is_transposed = [n.flag("transA", false)? && n.shape(0)?.len() > 1, n.flag("transB", false)?];
    let product = g.matmul_transposed([n.input(0)?, n.input(1)?], is_transposed)?;
    let (product, beta) = (g.scale_shift(product, n.real("alpha", 1.0)?, 0.0)?, n.real("beta", 1.0)?);
    let Some(bias) = n.optional(2).filter(|_| beta != 0.0) else { return Ok(product) };
    let bias = g.scale_shift(bias, beta, 0.0)?;
    g.plus(product, bias)
}

fn dropout(g: &mut Graph, n: &Node) -> Result<Vec<ValueId>> {
    let drops_nothing = n.optional(1).is_some() && n.real_at(1).is_ok_and(|ratio| ratio == 0.0);
    if n.optional(2).is_some() && n.integer_at(2)? != 0 && !drops_nothing {
        return Err(refusal(TRAINING));
    }
    if !n.wants(1) {
        return Ok(vec![n.input(0)?]);
    }
    let kept = g.booleans(&[], |_| true)?;
    Ok(vec![n.input(0)?, g.broadcast_to(kept, &n.shape(0)?)?])
}

fn batch_norm(g: &mut Graph, n: &Node) -> Result<ValueId> {
    if n.flag("training_mode", false)? || n.opset < 14 && n.output_count() > 1 {
        return Err(refusal(TRAINING));
    }
    if !n.flag("spatial", true)? {
        return Err(refusal("statistics for each position are not supported: export with opset 11 or later"));
    }
    let (gamma, beta, mean, variance) = (n.reals(1)?, n.reals(2)?, n.reals(3)?, n.reals(4)?);
    let epsilon = n.real("epsilon", 1e-5)?;
    let statistics =
        BatchNorm { mean: &mean, variance: &variance, gamma: Some(&gamma), beta: Some(&beta), epsilon };
    g.batch_norm(n.input(0)?, 1, &statistics)
}

/// Scales and shifts `normalized` by the second and third inputs, which have a value for each channel or group.
fn per_channel(g: &mut Graph, n: &Node, normalized: ValueId) -> Result<ValueId> {
    let shape = n.shape(0)?;
    let mut spread = |index| {
        let len = n.shape(index)?.elements();
        require(len > 0 && shape[1].is_multiple_of(len), "its scale or bias does not fit its channels")?;
        let column = g.reshape(n.input(index)?, &[len, 1])?;
        let repeated = g.broadcast_to(column, &[len, shape[1] / len])?;
        along(g, repeated, shape, 1)
    };
    let (scale, bias) = (spread(1)?, spread(2)?);
    let scaled = g.times(normalized, scale)?;
    g.plus(scaled, bias)
}

fn instance_norm(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let axes: Vec<_> = (2..n.shape(0)?.len()).collect();
    require(!axes.is_empty(), "its input has no spatial axis")?;
    let (input, shape) = (n.input(0)?, n.shape(0)?);
    // PyTorch writes group normalization as that of a reshape with a channel for each group.
    let has_groups = |&source: &ValueId| match *g[source].shape {
        [batch, channels, _, ..] => {
            batch == shape[0] && channels > shape[1] && channels.is_multiple_of(shape[1])
        }
        _ => false,
    };
    let normalized = match g.reshaped(input).filter(has_groups) {
        Some(source) => in_groups(g, n, source, shape[1]).and_then(|result| g.reshape(result, &shape))?,
        None => g.normalize(input, &axes, n.real("epsilon", 1e-5)?)?,
    };
    per_channel(g, n, normalized)
}

fn in_groups(g: &mut Graph, n: &Node, input: ValueId, groups: usize) -> Result<ValueId> {
    g.with_channels_last(input, |g, input| {
        g.group_normalize(input, g[input].shape.len() - 1, groups, n.real("epsilon", 1e-5)?)
    })
}

fn group_norm(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let normalized = in_groups(g, n, n.input(0)?, n.count("num_groups")?)?;
    per_channel(g, n, normalized)
}

fn trailing_norm(
    g: &mut Graph,
    n: &Node,
    normalize: fn(&mut Graph, ValueId, &[usize], f32) -> Result<ValueId>,
) -> Result<ValueId> {
    let axes: Vec<_> = (n.axis(-1)?..n.shape(0)?.len()).collect();
    let normalized = normalize(g, n.input(0)?, &axes, n.real("epsilon", 1e-5)?)?;
    let scaled = g.times(normalized, n.input(1)?)?;
    n.optional(2).map_or(Ok(scaled), |bias| g.plus(scaled, bias))
}

/// The other results are the mean and the inverse of the deviation.
fn layer_norm(g: &mut Graph, n: &Node) -> Result<Vec<ValueId>> {
    let result = trailing_norm(g, n, Graph::normalize)?;
    if !n.wants(1) && !n.wants(2) {
        return Ok(vec![result]);
    }
    let (mean, variance) = moments(g, n.input(0)?, &(n.axis(-1)?..n.shape(0)?.len()).collect::<Vec<_>>())?;
    let variance = g.scale_shift(variance, 1.0, n.real("epsilon", 1e-5)?)?;
    Ok(vec![result, mean, g.add(Operator::Rsqrt, &[variance])?])
}

/// The mean and the variance.
fn moments(g: &mut Graph, input: ValueId, axes: &[usize]) -> Result<(ValueId, ValueId)> {
    Ok((g.mean(input, axes, true)?, g.variance(input, axes, true)?))
}

/// A vector of zeros stays one.
fn lp_norm(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let axis = n.axis(-1)?;
    if n.integer("p", 2)? == 2 {
        return g.l2_normalize(n.input(0)?, &[axis], f32::MIN_POSITIVE);
    }
    let norm = norm(g, n, |g, terms| g.reduce(Reduction::Sum, terms, &[axis], true))?;
    let norm = g.clip(norm, f32::MIN_POSITIVE, f32::INFINITY)?;
    g.divide(n.input(0)?, norm)
}

fn mean_variance_norm(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let rank = n.shape(0)?.len();
    let axes = match n.integer_list("axes")?.unwrap_or(&[0, 2, 3]) {
        [] => (0..rank).collect(),
        list => node::axes(list, rank)?,
    };
    let (mean, variance) = moments(g, n.input(0)?, &axes)?;
    let centred = g.minus(n.input(0)?, mean)?;
    let deviation = g.add(Operator::Sqrt, &[variance])?;
    let divisor = g.scale_shift(deviation, 1.0, n.real("epsilon", 1e-9)?)?;
    g.divide(centred, divisor)
}
