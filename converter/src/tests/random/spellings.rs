//! What the rules look for, as frameworks spell it. Each takes a tensor of a batch of one, and gives another.

use flatling_schema::options::BatchMatmulOptions;

use super::growth::broadcasting;
use crate::Result;
use crate::graph::Function::{Erf, Exp, HardSigmoid, Relu, Tanh};
use crate::graph::{
    Border, Graph, Interpolation, NORM_EPSILON, Operator, Pooling, Reduction, Sampling, TensorType, ValueId,
};
use crate::tests::support::*;

pub type Spelling = fn(&mut Graph, &mut Dice, ValueId) -> Result<ValueId>;

pub const ALL: &[Spelling] = &[
    needless_shapes,
    tensordot,
    broadcast_mean,
    column_pool,
    dilated_convolution,
    upsampling,
    softmax,
    unit_norm,
    layer_norm,
    moments,
    powers,
    attention,
    choices,
    gated,
    leaky,
    cropped_convolution,
    padded_convolution,
    integers,
    beyond_tflm,
];

fn last(graph: &Graph, x: ValueId) -> usize {
    graph[x].shape.len() - 1
}

/// `x` with `rank` dimensions, and its channels last.
fn with_rank(graph: &mut Graph, x: ValueId, rank: usize) -> Result<ValueId> {
    let shape = graph[x].shape;
    let dims = [&[1, 1][..rank - 2], &[shape.elements() / shape.innermost(), shape.innermost()]].concat();
    if shape.len() == rank {
        return Ok(x);
    }
    // No rule looks through a reversal, so this reshape does not take part in what follows.
    graph.reshape(x, &dims).and_then(|x| graph.reverse(x, &[rank - 2]))
}

fn dense(graph: &mut Graph, dice: &mut Dice, x: ValueId, units: usize) -> Result<ValueId> {
    let weights = dice.constant(graph, &[units, graph[x].shape.innermost()], 0.6);
    graph.dense(x, weights, None)
}

fn convolve(graph: &mut Graph, dice: &mut Dice, x: ValueId, taps: usize, stride: usize) -> Result<ValueId> {
    let (axes, channels) = (last(graph, x) - 1, graph[x].shape.innermost());
    let weights = dice.constant(graph, &[&[3][..], &vec![taps; axes], &[channels]].concat(), 0.4);
    graph.convolution(x, weights, None, &sliding(axes, stride, Border::Valid))
}

fn scale_and_shift(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let [scale, shift] = [(); 2].map(|()| dice.constant(graph, &[graph[x].shape.innermost()], 1.5));
    let scaled = graph.times(x, scale)?;
    graph.plus(scaled, shift)
}

fn needless_shapes(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let (shape, axis, one) = (graph[x].shape, graph.scalar(1i32), graph.scalar(1f32));
    let x = graph.add(Operator::ExpandDims, &[x, axis])?;
    let x = graph.reshape(x, &shape)?;
    let x = graph.times(x, one)?;
    let x = graph.reshape(x, &[1, shape.elements()])?;
    dense(graph, dice, x, 3)
}

fn tensordot(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let x = with_rank(graph, x, 3)?;
    let ([_, len, depth], x) = (graph[x].shape.dims()?, graph.activate(x, Tanh)?);
    let (weights, rows) = (dice.constant(graph, &[depth, 4], 0.6), graph.reshape(x, &[len, depth])?);
    let product = graph.add(Operator::BatchMatmul(BatchMatmulOptions::default()), &[rows, weights])?;
    graph.reshape(product, &[1, len, 4])
}

fn broadcast_mean(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let x = with_rank(graph, x, 3)?;
    let (shape, axis) = (graph[x].shape, 1 + dice.below(2));
    let sum = graph.reduce(Reduction::Sum, x, &[axis], true)?;
    let mean = graph.scale_shift(sum, 1.0 / shape[axis] as f32, 0.0)?;
    let wide = graph.broadcast_to(mean, &shape)?;
    let [x, wide] = [x, wide].map(|value| graph.expand_dims(value, 1));
    dice.pick(&[Graph::plus, Graph::times, Graph::maximum])(graph, x?, wide?)
}

fn column_pool(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let x = with_rank(graph, x, 3)?;
    let ([_, len, depth], row) = (graph[x].shape.dims()?, graph.expand_dims(x, 1)?);
    let row = graph.activate(row, Tanh)?;
    let (column, kind) =
        (graph.reshape(row, &[1, len, 1, depth])?, dice.pick(&[Pooling::Max, Pooling::Average]));
    let pooled = graph.pool(column, kind, &[2, 1], &sliding(2, 1 + dice.below(2), Border::Same), false)?;
    graph.squeeze(pooled, Some(&[2]))
}

fn dilated_convolution(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let (rank, block) = (3 + dice.below(2), 2 + dice.below(2));
    let x = with_rank(graph, x, rank)?;
    let spare =
        Vec::from_iter(graph[x].shape[1..rank - 1].iter().map(|len| len.next_multiple_of(block) - len));
    let pads = graph.margins(&Vec::from_iter(spare.iter().map(|spare| [1, block - 1 + spare])))?;
    let crops = graph.margins(&Vec::from_iter(spare.iter().map(|&spare| [0, spare])))?;
    let blocks = graph.indices(&vec![block; rank - 2])?;
    let parts = graph.add(Operator::SpaceToBatchNd, &[x, blocks, pads])?;
    let mut parts = convolve(graph, dice, parts, 2, 1)?;
    if dice.flip() {
        parts = convolve(graph, dice, parts, 1, 1)?;
    }
    graph.add(Operator::BatchToSpaceNd, &[parts, blocks, crops])
}

fn upsampling(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let x = with_rank(graph, x, 4)?;
    let ([_, height, width, _], repeated) = (graph[x].shape.dims()?, graph.repeat(x, 2, 2)?);
    graph.resize(
        repeated,
        &[height * (2 + dice.below(2)), width * 2],
        Interpolation::Nearest,
        Sampling::HalfPixel,
    )
}

fn softmax(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let x = graph.activate(x, Tanh)?;
    let (logits, axes) =
        (dense(graph, dice, x, 3)?, Vec::from_iter(1 + dice.below(last(graph, x))..=last(graph, x)));
    let peak = graph.reduce(Reduction::Max, logits, &axes, true)?;
    let lowered = if dice.flip() { graph.minus(logits, peak)? } else { logits };
    let powers = graph.activate(lowered, Exp)?;
    let total = graph.reduce(Reduction::Sum, powers, &axes, true)?;
    let logarithm = graph.add(Operator::Log, &[total])?;
    let (shares, logs) = (graph.divide(powers, total)?, graph.minus(lowered, logarithm)?);
    let other = dense(graph, dice, logs, 3).and_then(|logits| graph.softmax(logits, last(graph, x)))?;
    graph.plus(shares, other)
}

fn unit_norm(graph: &mut Graph, _: &mut Dice, x: ValueId) -> Result<ValueId> {
    // The shift keeps rows away from zero, where their direction is only rounding.
    let x = graph.activate(x, Tanh).and_then(|x| graph.scale_shift(x, 1.0, 1.5))?;
    graph.l2_normalize(x, &[last(graph, x)], NORM_EPSILON / 2.0)
}

fn layer_norm(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let axes = [last(graph, x)];
    let [gamma, beta] = [(); 2].map(|()| dice.constant(graph, &[graph[x].shape.innermost()], 1.5));
    let (mean, variance) = (graph.mean(x, &axes, true)?, graph.variance(x, &axes, true)?);
    let variance = graph.activate(variance, Relu).and_then(|guarded| graph.scale_shift(guarded, 1.0, 0.1))?;
    let factor = graph.add(Operator::Rsqrt, &[variance]).and_then(|root| graph.times(root, gamma))?;
    let (scaled, offset) = (graph.times(x, factor)?, graph.times(mean, factor)?);
    let rest = graph.minus(beta, offset)?;
    graph.plus(scaled, rest)
}

fn moments(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let axes = [1 + dice.below(last(graph, x))];
    let centred = graph.mean(x, &axes, true).and_then(|mean| graph.minus(x, mean))?;
    let spread = graph.times(centred, centred).and_then(|squares| graph.mean(squares, &axes, true))?;
    let drift = graph.mean(centred, &axes, true).and_then(|drift| graph.times(drift, drift))?;
    let variance = graph.minus(spread, drift).and_then(|variance| graph.scale_shift(variance, 1.0, 0.1))?;
    let deviation = graph.add(Operator::Sqrt, &[variance])?;
    graph.divide(x, deviation)
}

fn powers(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let small = graph.activate(x, Tanh)?;
    let (positive, exponent) =
        (graph.scale_shift(small, 1.0, 2.0)?, dice.pick(&[-0.5f32, 0.5, 1.0, 2.0, 3.0, 4.0]));
    let exponent = graph.scalar(exponent);
    let terms = [
        graph.power(positive, exponent)?,
        graph.add(Operator::Neg, &[x])?,
        graph.add(Operator::Square, &[small])?,
        graph.divide(x, positive)?,
    ];
    graph.add(Operator::AddN, &terms)
}

fn attention(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let x = with_rank(graph, x, 3).and_then(|x| graph.activate(x, Tanh))?;
    let (len, x) = (graph[x].shape[1], scale_and_shift(graph, dice, x)?);
    let mut heads = || {
        let heads = dense(graph, dice, x, 4).and_then(|all| graph.reshape(all, &[1, len, 2, 2]))?;
        graph.swap_axes(heads, 1, 2)
    };
    let (queries, keys, values) = (heads()?, heads()?, heads()?);
    let scores = graph.matmul_transposed([queries, keys], [false, true])?;
    let shares = graph.scale_shift(scores, 0.7, 0.0).and_then(|scores| graph.softmax(scores, 3))?;
    graph.matmul(shares, values)
}

fn choices(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let (shape, holds) = (graph[x].shape, dice.flip());
    let (always, other) = (graph.booleans(&shape, |_| holds)?, graph.activate(x, Tanh)?);
    let (x, limit) =
        (graph.add(Operator::SelectV2, &[always, x, other])?, broadcasting(graph, dice, &shape)?);
    let mask =
        graph.add(Operator::Greater, &[x, limit]).and_then(|mask| graph.cast(mask, TensorType::Float32))?;
    let mask = graph.scale_shift(mask, 2.0, -0.5)?;
    graph.plus(x, mask)
}

fn gated(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let gate = graph.activate(x, HardSigmoid { slope: 1.0 / 6.0, offset: 0.5 })?;
    let x = graph.times(gate, x)?;
    let signed = match dice.flip() {
        true => graph.tanh_of_odd_powers(x, &[0.797_884_6, 0.035_677_41])?,
        false => graph.scale_shift(x, 0.5f32.sqrt(), 0.0).and_then(|scaled| graph.activate(scaled, Erf))?,
    };
    let gate = graph.scale_shift(signed, 0.5, 0.5)?;
    graph.times(x, gate).and_then(|x| graph.activate(x, Erf))
}

fn leaky(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let (shape, zero) = (graph[x].shape, graph.scalar(0f32));
    let slopes = broadcasting(graph, dice, &shape)?;
    if dice.flip() {
        let (is_negative, scaled) = (graph.add(Operator::Less, &[x, zero])?, graph.times(x, slopes)?);
        return graph.select(is_negative, scaled, x);
    }
    let (positive, negative) = (graph.maximum(x, zero)?, graph.minimum(x, zero)?);
    let negative = graph.times(slopes, negative)?;
    graph.plus(positive, negative)
}

fn cropped_convolution(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let x = with_rank(graph, x, 4).and_then(|x| convolve(graph, dice, x, 1, 1))?;
    let width = graph[x].shape[2];
    let x = graph.slice(x, 2, width / 2..width).and_then(|x| scale_and_shift(graph, dice, x))?;
    graph.activate(x, Relu)
}

fn padded_convolution(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let rank = 3 + dice.below(2);
    let x = with_rank(graph, x, rank).and_then(|x| scale_and_shift(graph, dice, x))?;
    let amounts = [&[[0, 0]][..], &vec![[1, 1 + dice.below(3) / 2]; rank - 2], &[[0, 0]]].concat();
    let (padded, stride) = (graph.pad(x, &amounts)?, 1 + dice.below(3) / 2);
    convolve(graph, dice, padded, 3, stride)
}

fn integers(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let (shifted, dtype) =
        (graph.scale_shift(x, 1.0, 0.37)?, dice.pick(&[TensorType::Int32, TensorType::Int64]));
    let whole = graph.cast(shifted, dtype)?;
    let (zero, two) = (graph.filled(0, dtype, &[])?, graph.filled(2, dtype, &[])?);
    let (is_negative, wrapped) = (graph.add(Operator::Less, &[whole, zero])?, graph.plus(whole, two)?);
    let wrapped = graph.select(is_negative, wrapped, whole)?;
    let result = graph.add(if dice.flip() { Operator::Abs } else { Operator::Sign }, &[wrapped])?;
    let result = graph.cast(result, TensorType::Float32)?;
    graph.plus(x, result)
}

fn beyond_tflm(graph: &mut Graph, dice: &mut Dice, x: ValueId) -> Result<ValueId> {
    let clipped = graph.add(if dice.flip() { Operator::Relu0To1 } else { Operator::ReluN1To1 }, &[x])?;
    let is_above = graph.add(Operator::Greater, &[x, clipped])?;
    let x = graph.add(Operator::Select, &[is_above, clipped, x])?;
    let repeats = Vec::from_iter((0..=last(graph, x)).map(|axis| if axis == 1 { 2 } else { 1 }));
    let repeats = graph.indices(&repeats)?;
    graph.add(Operator::Tile, &[x, repeats])
}
