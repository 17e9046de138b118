//! Arithmetic, comparisons and logic, element by element.

use super::super::tensor::Element;
use super::activations::apply;
use super::prelude::*;
use crate::graph::{Function, Value};

const NEAR_ZERO: &str = "Less exact for very small inputs.";

pub(super) const OPERATORS: Family = &[
    one("Abs", "", |g, n| unary(g, n, Operator::Abs)),
    one("Acos", "", |g, n| other_leg(g, n).and_then(|leg| g.add(Operator::Atan2, &[leg, n.input(0)?]))),
    one("Acosh", "", |g, n| log_of_root_sum(g, n.input(0)?, -1.0)),
    one("Add", "", |g, n| arithmetic(g, n, Graph::plus)),
    one("And", "", |g, n| binary(g, n, Operator::LogicalAnd)),
    one("Asin", "", |g, n| other_leg(g, n).and_then(|leg| g.add(Operator::Atan2, &[n.input(0)?, leg]))),
    one("Asinh", "", asinh).limits(NEAR_ZERO),
    one("Atan", "", arctangent),
    one("Atanh", "", atanh).limits(NEAR_ZERO),
    one("Cast", "to saturate round_mode", cast).accepting_quantized(),
    one("CastLike", "saturate round_mode", |g, n| convert(g, n.input(0)?, n.value(1)?.dtype)),
    one("Ceil", "", |g, n| unary(g, n, Operator::Ceil)),
    one("Clip", "min max", clip).moving(),
    one("Cos", "", |g, n| unary(g, n, Operator::Cos)),
    one("Cosh", "", |g, n| hyperbolic(g, n, Graph::plus)),
    one("Div", "", |g, n| arithmetic(g, n, Graph::divide)),
    one("Equal", "", |g, n| binary(g, n, Operator::Equal)),
    one("Erf", "", |g, n| apply(g, n, Function::Erf)),
    one("Exp", "", |g, n| apply(g, n, Function::Exp)),
    one("Expm1", "", |g, n| apply(g, n, Function::Exp).and_then(|exp| g.scale_shift(exp, 1.0, -1.0)))
        .limits(NEAR_ZERO),
    one("Floor", "", |g, n| unary(g, n, Operator::Floor)),
    one("Greater", "", |g, n| binary(g, n, Operator::Greater)),
    one("GreaterOrEqual", "", |g, n| binary(g, n, Operator::GreaterEqual)),
    one("IsInf", "detect_negative detect_positive", is_infinite),
    one("IsNaN", "", |g, n| g.add(Operator::NotEqual, &[n.input(0)?; 2])),
    one("Less", "", |g, n| binary(g, n, Operator::Less)),
    one("LessOrEqual", "", |g, n| binary(g, n, Operator::LessEqual)),
    one("Log", "", |g, n| unary(g, n, Operator::Log)),
    one("Log1p", "", |g, n| log_of_one_plus(g, n.input(0)?, 1.0)).limits(NEAR_ZERO),
    one("Max", "", |g, n| chain(g, n, Graph::maximum)),
    one("Mean", "", |g, n| {
        chain(g, n, Graph::plus).and_then(|sum| g.scale_shift(sum, 1.0 / n.input_count() as f32, 0.0))
    }),
    one("Min", "", |g, n| chain(g, n, Graph::minimum)),
    one("Mod", "fmod", |g, n| arithmetic(g, n, if n.flag("fmod", false)? { remainder } else { modulo })),
    one("Mul", "", |g, n| arithmetic(g, n, Graph::times)),
    one("Neg", "", |g, n| unary(g, n, Operator::Neg)),
    one("Not", "", |g, n| unary(g, n, Operator::LogicalNot)),
    one("Or", "", |g, n| binary(g, n, Operator::LogicalOr)),
    one("Pow", "", power),
    one("Reciprocal", "", |g, n| number_like(g, 1.0, n.input(0)?).and_then(|one| g.divide(one, n.input(0)?))),
    one("Round", "", |g, n| unary(g, n, Operator::Round)),
    one("Sign", "", |g, n| unary(g, n, Operator::Sign)),
    one("Sin", "", |g, n| unary(g, n, Operator::Sin)),
    one("Sinh", "", |g, n| hyperbolic(g, n, Graph::minus)).limits(NEAR_ZERO),
    one("Sqrt", "", |g, n| unary(g, n, Operator::Sqrt)),
    one("Sub", "", |g, n| arithmetic(g, n, Graph::minus)),
    one("Sum", "", |g, n| chain(g, n, Graph::plus)),
    one("Tan", "", |g, n| {
        let (sine, cosine) = (unary(g, n, Operator::Sin)?, unary(g, n, Operator::Cos)?);
        g.divide(sine, cosine)
    }),
    one("Where", "", |g, n| g.add(Operator::SelectV2, &[n.input(0)?, n.input(1)?, n.input(2)?])),
    one("Xor", "", |g, n| binary(g, n, Operator::NotEqual)),
];

type Binary = fn(&mut Graph, ValueId, ValueId) -> Result<ValueId>;

fn unary(g: &mut Graph, n: &Node, operator: Operator) -> Result<ValueId> {
    g.add(operator, &[n.input(0)?])
}

fn binary(g: &mut Graph, n: &Node, operator: Operator) -> Result<ValueId> {
    g.add(operator, &[n.input(0)?, n.input(1)?])
}

/// The format only computes with narrow integers if they are quantized, so plain ones are widened for the while.
fn arithmetic(g: &mut Graph, n: &Node, combine: Binary) -> Result<ValueId> {
    let dtype = n.value(0)?.dtype;
    require(n.value(1)?.dtype == dtype, "its inputs differ in type")?;
    let wide = if dtype == TensorType::Float32 { dtype } else { TensorType::Int32 };
    let (left, right) = (g.cast(n.input(0)?, wide)?, g.cast(n.input(1)?, wide)?);
    let result = combine(g, left, right)?;
    g.cast(result, dtype)
}

fn chain(g: &mut Graph, n: &Node, combine: Binary) -> Result<ValueId> {
    n.inputs()?.into_iter().skip(1).try_fold(n.input(0)?, |result, input| combine(g, result, input))
}

fn cast(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let element = Element::of(n.required_integer("to")?)?;
    if let Element::Integer { bits: 4, .. } = element {
        return Err(refusal("4-bit integers are only supported as constants: cast to int8"));
    }
    convert(g, n.input(0)?, element.dtype())
}

fn convert(g: &mut Graph, input: ValueId, dtype: TensorType) -> Result<ValueId> {
    if g[input].shape.elements() == 0 {
        return Ok(empty(g, dtype, g[input].shape));
    }
    g.cast(input, dtype)
}

/// A constant with no elements, which the file format cannot tell from a computed tensor.
pub(super) fn empty(g: &mut Graph, dtype: TensorType, shape: Shape) -> ValueId {
    g.add_value(Value { data: Some(Default::default()), ..Value::new(dtype, shape) })
}

fn clip(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let mut result = n.input(0)?;
    let is_real = |bound: Option<ValueId>| bound.is_none_or(|bound| g[bound].elements::<f32>().is_some());
    if g[result].dtype == TensorType::Float32 && is_real(n.optional(1)) && is_real(n.optional(2)) {
        let bound = |index, name, none: f32| {
            let bound = if n.optional(index).is_some() { n.real_at(index)? } else { n.real(name, none)? };
            Ok::<_, crate::Error>(if bound == f32::MAX.copysign(none) { none } else { bound })
        };
        let (min, max) = (bound(1, "min", f32::NEG_INFINITY)?, bound(2, "max", f32::INFINITY)?);
        return g.clip(result, min.min(max), max);
    }
    for (index, limit) in [(1, Graph::maximum as Binary), (2, Graph::minimum)] {
        if let Some(bound) = n.optional(index) {
            let bound = g.reshape(bound, &[])?;
            result = limit(g, result, bound)?;
        }
    }
    Ok(result)
}

fn is_infinite(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (input, infinity) = match (n.flag("detect_negative", true)?, n.flag("detect_positive", true)?) {
        (true, true) => (unary(g, n, Operator::Abs)?, f32::INFINITY),
        (true, false) => (n.input(0)?, f32::NEG_INFINITY),
        (false, true) => (n.input(0)?, f32::INFINITY),
        (false, false) => (n.input(0)?, f32::NAN),
    };
    let infinity = g.scalar(infinity);
    g.add(Operator::Equal, &[input, infinity])
}

/// Has the sign of the divisor.
fn modulo(g: &mut Graph, dividend: ValueId, divisor: ValueId) -> Result<ValueId> {
    g.add(Operator::FloorMod, &[dividend, divisor])
}

/// Has the sign of the dividend.
fn remainder(g: &mut Graph, dividend: ValueId, divisor: ValueId) -> Result<ValueId> {
    let sizes = [g.add(Operator::Abs, &[dividend])?, g.add(Operator::Abs, &[divisor])?];
    let (size, sign) = (modulo(g, sizes[0], sizes[1])?, g.add(Operator::Sign, &[dividend])?);
    g.times(size, sign)
}

fn power(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let dtype = n.value(0)?.dtype;
    let common = if n.value(1)?.dtype == dtype { dtype } else { TensorType::Float32 };
    let (base, exponent) = (g.cast(n.input(0)?, common)?, g.cast(n.input(1)?, common)?);
    let result = g.power(base, exponent)?;
    g.cast(result, dtype)
}

fn hyperbolic(g: &mut Graph, n: &Node, combine: Binary) -> Result<ValueId> {
    let negated = unary(g, n, Operator::Neg)?;
    let (rising, falling) = (apply(g, n, Function::Exp)?, g.activate(negated, Function::Exp)?);
    let twice = combine(g, rising, falling)?;
    g.scale_shift(twice, 0.5, 0.0)
}

/// `sqrt(1 - x^2)` of the input.
fn other_leg(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let factors = [g.scale_shift(n.input(0)?, 1.0, 1.0)?, g.scale_shift(n.input(0)?, -1.0, 1.0)?];
    let square = g.times(factors[0], factors[1])?;
    g.add(Operator::Sqrt, &[square])
}

/// LiteRT's ATAN2 does not broadcast.
fn arctangent(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let one = g.scalar(1f32);
    let ones = g.broadcast_to(one, &n.shape(0)?)?;
    g.add(Operator::Atan2, &[n.input(0)?, ones])
}

/// `ln(x + sqrt(x^2 + offset))`.
fn log_of_root_sum(g: &mut Graph, x: ValueId, offset: f32) -> Result<ValueId> {
    let square = g.times(x, x)?;
    let shifted = g.scale_shift(square, 1.0, offset)?;
    let root = g.add(Operator::Sqrt, &[shifted])?;
    let sum = g.plus(x, root)?;
    g.add(Operator::Log, &[sum])
}

/// `ln(1 + scale * x)`.
fn log_of_one_plus(g: &mut Graph, x: ValueId, scale: f32) -> Result<ValueId> {
    let sum = g.scale_shift(x, scale, 1.0)?;
    g.add(Operator::Log, &[sum])
}

/// Works on the magnitude, since the sum would cancel for negative inputs.
fn asinh(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (size, sign) = (unary(g, n, Operator::Abs)?, unary(g, n, Operator::Sign)?);
    let result = log_of_root_sum(g, size, 1.0)?;
    g.times(result, sign)
}

fn atanh(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (above, below) = (log_of_one_plus(g, n.input(0)?, 1.0)?, log_of_one_plus(g, n.input(0)?, -1.0)?);
    let twice = g.minus(above, below)?;
    g.scale_shift(twice, 0.5, 0.0)
}
