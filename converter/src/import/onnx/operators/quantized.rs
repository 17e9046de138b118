//! Quantized operators. Each becomes its float form between DEQUANTIZE and QUANTIZE, with its weights
//! dequantized. A pass that all formats share makes integer operators of those.

use flatling_runtime::Affine;

use super::super::tensor::Element;
use super::super::walk::Binding;
use super::prelude::*;
use super::{activations, arrays, layers, windows};
use crate::graph::{Function, Reduction};
use crate::import::common::along;

const QUANTIZE: &str = "axis block_size output_dtype precision saturate";
const DEQUANTIZE: &str = "axis block_size output_dtype";

pub(super) const OPERATORS: Family = &[
    one("DequantizeLinear", DEQUANTIZE, dequantize_linear).accepting_quantized(),
    one("QLinearConv", windows::CONVOLUTION, convolution).accepting_quantized(),
    one("QLinearMatMul", "", |g, n| binary(g, n, Graph::matmul)).accepting_quantized(),
    one("QuantizeLinear", QUANTIZE, quantize_linear)
        .limits("Activations become integer tensors if they are int8 or uint8 with one scale. Others are rounded in float."),
    one("com.microsoft.DequantizeLinear", DEQUANTIZE, dequantize_linear).accepting_quantized(),
    one("com.microsoft.QGemm", "alpha transA transB", gemm).accepting_quantized(),
    one("com.microsoft.QLinearAdd", "", |g, n| binary(g, n, Graph::plus)).accepting_quantized(),
    one(
        "com.microsoft.QLinearAveragePool",
        "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
        |g, n| unary(g, n, windows::average_pool),
    )
    .accepting_quantized(),
    one("com.microsoft.QLinearConcat", "axis", concat).accepting_quantized(),
    one("com.microsoft.QLinearGlobalAveragePool", "channels_last", |g, n| {
        unary(g, n, |g, n| windows::global_pool(g, n.input(0)?, Reduction::Mean))
    })
    .accepting_quantized(),
    one("com.microsoft.QLinearLeakyRelu", "alpha", |g, n| unary(g, n, activations::leaky_relu)).accepting_quantized(),
    one("com.microsoft.QLinearMul", "", |g, n| binary(g, n, Graph::times)).accepting_quantized(),
    one("com.microsoft.QLinearSigmoid", "", |g, n| unary(g, n, |g, n| activations::apply(g, n, Function::Sigmoid)))
        .accepting_quantized(),
    one("com.microsoft.QLinearSoftmax", "axis opset", |g, n| unary(g, n, softmax)).accepting_quantized(),
    one("com.microsoft.QuantizeLinear", QUANTIZE, quantize_linear),
];

/// A scale and a zero point, which are the inputs at `first` and after it.
struct Parameters<'n, 'm> {
    node: &'n Node<'m>,
    first: usize,
    /// The axis that they run along if there are several.
    axis: i64,
}

impl Parameters<'_, '_> {
    /// The one scale and zero point, if those are all and are constants.
    fn affine(&self) -> Result<Option<Affine>> {
        let (n, zero_at) = (self.node, self.first + 1);
        let zero_point = if n.optional(zero_at).is_some() { n.integer_at(zero_at).ok() } else { Some(0) };
        let Some((scale, zero_point)) = n.real_at(self.first).ok().zip(zero_point) else { return Ok(None) };
        require(scale.is_finite() && scale != 0.0, "a scale is zero or not a number")?;
        Ok((scale > 0.0).then_some(Affine { scale, zero_point: zero_point as i32 }))
    }

    /// The scales, or with `offset` 1 the zero points, as floats that broadcast to `shape`.
    fn spread(&self, g: &mut Graph, offset: usize, shape: Shape) -> Result<ValueId> {
        let values = g.cast(self.node.input(self.first + offset)?, TensorType::Float32)?;
        let (own, block) = (g[values].shape, node::size(self.node.integer("block_size", 0)?)?);
        let spread = if own.elements() == 1 {
            g.reshape(values, &[])?
        } else if block > 0 {
            let axis = shape.axis(self.axis)?;
            let blocks = g.vector(tabulate(shape[axis], |at| (at / block) as i32)?)?;
            g.gather(values, blocks, axis)?
        } else if own.len() == 1 {
            along(g, values, shape, shape.axis(self.axis)?)?
        } else {
            values
        };
        require(g[spread].shape.broadcast(&shape)? == shape, "its scales do not fit its input")?;
        Ok(spread)
    }

    fn has_zero_points(&self) -> bool {
        let (n, at) = (self.node, self.first + 1);
        n.optional(at).is_some() && !n.integers(at).is_ok_and(|points| points.iter().all(|&point| point == 0))
    }
}

fn is_byte(dtype: TensorType) -> bool {
    matches!(dtype, TensorType::Int8 | TensorType::Uint8)
}

/// The real numbers of the input at `index`, whose scale and zero point follow it.
fn dequantize(g: &mut Graph, n: &Node, index: usize, axis: i64) -> Result<ValueId> {
    let (input, parameters) = (n.input(index)?, Parameters { node: n, first: index + 1, axis });
    if let Some(affine) = parameters.affine()?.filter(|_| g[input].data.is_none() && is_byte(g[input].dtype))
    {
        // An integer input of the model has its scale from the first node that reads it.
        if g.producer(input).is_none() && g.uses(input) == 0 && g[input].affine().is_none() {
            g[input].scales = affine.into();
        }
        if g[input].affine() == Some(affine) {
            return g.add(Operator::Dequantize, &[input]);
        }
    }
    let (mut steps, shape) = (g.cast(input, TensorType::Float32)?, g[input].shape);
    if parameters.has_zero_points() {
        let zero_points = parameters.spread(g, 1, shape)?;
        steps = g.minus(steps, zero_points)?;
    }
    let scales = parameters.spread(g, 0, shape)?;
    g.times(steps, scales)
}

/// `reals` as integers, by the scale and zero point at `first`. The type is `default` unless the zero point tells.
fn quantize(g: &mut Graph, n: &Node, reals: ValueId, first: usize, default: Element) -> Result<ValueId> {
    let parameters = Parameters { node: n, first, axis: n.integer("axis", 1)? };
    let element = match n.binding(first + 1) {
        Binding::Stored(stored) => Element::of(stored.element)?,
        Binding::Tensor(zero_point) => byte_of(g[zero_point].dtype)?,
        _ => default,
    };
    let Element::Integer { bits: bits @ ..=16, signed } = element else {
        return Err(refusal("only integers of up to 16 bits are supported: quantize to int8"));
    };
    let (reals, shape) = (g.cast(reals, TensorType::Float32)?, g[reals].shape);
    if let Some(affine) = parameters.affine()?.filter(|_| bits == 8 && g[reals].data.is_none()) {
        return g.quantize(reals, element.dtype(), affine);
    }
    let scales = parameters.spread(g, 0, shape)?;
    let steps = g.divide(reals, scales)?;
    let mut steps = g.add(Operator::Round, &[steps])?;
    if parameters.has_zero_points() {
        let zero_points = parameters.spread(g, 1, shape)?;
        steps = g.plus(steps, zero_points)?;
    }
    let least = if signed { -(1 << (bits - 1)) } else { 0 };
    let steps = g.clip(steps, least as f32, (least + (1 << bits) - 1) as f32)?;
    g.cast(steps, element.dtype())
}

fn byte_of(dtype: TensorType) -> Result<Element> {
    match dtype {
        TensorType::Int8 | TensorType::Uint8 => {
            Ok(Element::Integer { bits: 8, signed: dtype == TensorType::Int8 })
        }
        _ => Err(refusal("its type is neither int8 nor uint8: quantize to one of those")),
    }
}

fn dequantize_linear(g: &mut Graph, n: &Node) -> Result<ValueId> {
    dequantize(g, n, 0, n.integer("axis", 1)?)
}

fn quantize_linear(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let default = match n.integer("output_dtype", 0)? {
        0 => byte_of(TensorType::Uint8)?,
        code => Element::of(code)?,
    };
    quantize(g, n, n.input(0)?, 1, default)
}

/// Runs an operator that only moves or compares quantized integers on the numbers that they stand for.
pub(super) fn on_reals(
    g: &mut Graph,
    n: &Node,
    translate: impl FnOnce(&mut Graph, &Node) -> Result<Vec<ValueId>>,
) -> Result<Vec<ValueId>> {
    let mixed = || refusal("it mixes integers of different scales: put a DequantizeLinear before it");
    let (dtype, affine) =
        n.tensors().find_map(|value| Some((value.dtype, value.affine()?))).ok_or_else(mixed)?;
    let mut inputs: Vec<_> = (0..n.input_count()).map(|index| n.optional(index)).collect();
    for input in inputs.iter_mut().flatten() {
        *input = match g[*input].affine() {
            Some(own) if own == affine && g[*input].dtype == dtype => {
                g.add(Operator::Dequantize, &[*input])?
            }
            Some(_) => return Err(mixed()),
            None if g[*input].dtype == dtype => {
                let integers = g.cast(*input, TensorType::Float32)?;
                let steps = g.scale_shift(integers, 1.0, -(affine.zero_point as f32))?;
                g.scale_shift(steps, affine.scale, 0.0)?
            }
            None => *input,
        };
    }
    // Pad's default is the integer zero, which need not stand for zero.
    if n.operator == "Pad" && n.optional(2).is_none() {
        inputs.resize(inputs.len().max(3), None);
        inputs[2] = Some(g.scalar(affine.dequantize(0i32)));
    }
    let real = n.with_inputs(g, &inputs);
    let results = translate(g, &real)?;
    real.check_nothing_is_ignored(results.len())?;
    results.into_iter().map(|result| g.quantize(result, dtype, affine)).collect()
}

/// Quantizes a result to the type of the input at `like`, by the scale and zero point at `first`.
fn requantize(g: &mut Graph, n: &Node, result: ValueId, first: usize, like: usize) -> Result<ValueId> {
    quantize(g, n, result, first, byte_of(n.value(like)?.dtype)?)
}

fn unary(g: &mut Graph, n: &Node, translate: fn(&mut Graph, &Node) -> Result<ValueId>) -> Result<ValueId> {
    let (mut input, is_channels_last) = (dequantize(g, n, 0, 1)?, n.flag("channels_last", false)?);
    if is_channels_last {
        input = g.channels_first(input)?;
    }
    let mut result = translate(g, &n.with_inputs(g, &[Some(input)]))?;
    if is_channels_last {
        result = g.channels_last(result)?;
    }
    requantize(g, n, result, 3, 0)
}

fn softmax(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let mut n = n.with_inputs(g, &[n.optional(0)]);
    n.opset = n.required_integer("opset")?;
    activations::along_axis(g, &n, Graph::softmax)
}

fn binary(
    g: &mut Graph,
    n: &Node,
    combine: fn(&mut Graph, ValueId, ValueId) -> Result<ValueId>,
) -> Result<ValueId> {
    let (left, right) = (dequantize(g, n, 0, -2)?, dequantize(g, n, 3, -1)?);
    let result = combine(g, left, right)?;
    requantize(g, n, result, 6, 0)
}

fn concat(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let inputs = (2..n.input_count())
        .step_by(3)
        .map(|index| dequantize(g, n, index, 1))
        .collect::<Result<Vec<_>>>()?;
    let result = arrays::concat(g, &inputs, n.required_integer("axis")?)?;
    requantize(g, n, result, 0, 2)
}

/// The float form of a layer. Its int32 bias, at `bias_at`, is on the scale of its products times `factor`.
fn layer<'m>(
    g: &mut Graph,
    n: &Node<'m>,
    channel_axis: i64,
    bias_at: usize,
    factor: f32,
) -> Result<Node<'m>> {
    let mut inputs = [Some(dequantize(g, n, 0, 1)?), Some(dequantize(g, n, 3, channel_axis)?), None];
    if let Some(bias) = n.optional(bias_at) {
        let (sums, scales) =
            (g.cast(bias, TensorType::Float32)?, g.scale_shift(n.input(4)?, n.real_at(1)? * factor, 0.0)?);
        inputs[2] = Some(g.times(sums, scales)?);
    }
    Ok(n.with_inputs(g, &inputs))
}

fn convolution(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let float = layer(g, n, 0, 8, 1.0)?;
    let result = windows::convolution(g, &float)?;
    requantize(g, n, result, 6, 0)
}

fn gemm(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let float = layer(g, n, (!n.flag("transB", false)?).into(), 6, n.real("alpha", 1.0)?)?;
    let result = layers::gemm(g, &float)?;
    if n.optional(7).is_some() { requantize(g, n, result, 7, 0) } else { Ok(result) }
}
