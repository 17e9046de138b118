//! Arithmetic, comparisons and logic, element by element.

use super::super::tensor::Element;
use super::activations::apply;
use super::prelude::*;
use crate::graph::Elementary::*;
use crate::graph::Function;
use crate::import::common::{NEAR_ZERO, arithmetic, chain};

pub(super) const OPERATORS: Family = &[
    one("Abs", "", |g, n| unary(g, n, Operator::Abs)),
    one("Acos", "", |g, n| g.elementary(n.input(0)?, Acos)),
    one("Acosh", "", |g, n| g.elementary(n.input(0)?, Acosh)),
    one("Add", "", |g, n| arithmetic(g, n, Graph::plus)),
    one("And", "", |g, n| binary(g, n, Operator::LogicalAnd)),
    one("Asin", "", |g, n| g.elementary(n.input(0)?, Asin)),
    one("Asinh", "", |g, n| g.elementary(n.input(0)?, Asinh)).limits(NEAR_ZERO),
    one("Atan", "", |g, n| g.elementary(n.input(0)?, Atan)),
    one("Atanh", "", |g, n| g.elementary(n.input(0)?, Atanh)).limits(NEAR_ZERO),
    one("Cast", "to saturate round_mode", cast).accepting_quantized(),
    one("CastLike", "saturate round_mode", |g, n| g.cast(n.input(0)?, n.value(1)?.dtype)),
    one("Ceil", "", |g, n| unary(g, n, Operator::Ceil)),
    one("Clip", "min max", clip).moving(),
    one("Cos", "", |g, n| unary(g, n, Operator::Cos)),
    one("Cosh", "", |g, n| g.elementary(n.input(0)?, Cosh)),
    one("Div", "", |g, n| arithmetic(g, n, Graph::divide)),
    one("Equal", "", |g, n| binary(g, n, Operator::Equal)),
    one("Erf", "", |g, n| apply(g, n, Function::Erf)),
    one("Exp", "", |g, n| apply(g, n, Function::Exp)),
    one("Expm1", "", |g, n| g.elementary(n.input(0)?, Expm1)).limits(NEAR_ZERO),
    one("Floor", "", |g, n| unary(g, n, Operator::Floor)),
    one("Greater", "", |g, n| binary(g, n, Operator::Greater)),
    one("GreaterOrEqual", "", |g, n| binary(g, n, Operator::GreaterEqual)),
    one("IsInf", "detect_negative detect_positive", is_infinite),
    one("IsNaN", "", |g, n| g.add(Operator::NotEqual, &[n.input(0)?; 2])),
    one("Less", "", |g, n| binary(g, n, Operator::Less)),
    one("LessOrEqual", "", |g, n| binary(g, n, Operator::LessEqual)),
    one("Log", "", |g, n| unary(g, n, Operator::Log)),
    one("Log1p", "", |g, n| g.elementary(n.input(0)?, Log1p)).limits(NEAR_ZERO),
    one("Max", "", |g, n| chain(g, &n.inputs()?, Graph::maximum)),
    one("Mean", "", |g, n| {
        chain(g, &n.inputs()?, Graph::plus)
            .and_then(|sum| g.scale_shift(sum, 1.0 / n.input_count() as f32, 0.0))
    }),
    one("Min", "", |g, n| chain(g, &n.inputs()?, Graph::minimum)),
    one("Mod", "fmod", |g, n| {
        arithmetic(g, n, if n.flag("fmod", false)? { Graph::remainder } else { Graph::modulo })
    }),
    one("Mul", "", |g, n| arithmetic(g, n, Graph::times)),
    one("Neg", "", |g, n| unary(g, n, Operator::Neg)),
    one("Not", "", |g, n| unary(g, n, Operator::LogicalNot)),
    one("Or", "", |g, n| binary(g, n, Operator::LogicalOr)),
    one("Pow", "", power),
    one("Reciprocal", "", |g, n| g.reciprocal(n.input(0)?)),
    one("Round", "", |g, n| unary(g, n, Operator::Round)),
    one("Sign", "", |g, n| unary(g, n, Operator::Sign)),
    one("Sin", "", |g, n| unary(g, n, Operator::Sin)),
    one("Sinh", "", |g, n| g.elementary(n.input(0)?, Sinh)).limits(NEAR_ZERO),
    one("Sqrt", "", |g, n| unary(g, n, Operator::Sqrt)),
    one("Sub", "", |g, n| arithmetic(g, n, Graph::minus)),
    one("Sum", "", |g, n| chain(g, &n.inputs()?, Graph::plus)),
    one("Tan", "", |g, n| g.elementary(n.input(0)?, Tan)),
    one("Where", "", |g, n| g.select(n.input(0)?, n.input(1)?, n.input(2)?)),
    one("Xor", "", |g, n| binary(g, n, Operator::NotEqual)),
];

fn unary(g: &mut Graph, n: &Node, operator: Operator) -> Result<ValueId> {
    g.add(operator, &[n.input(0)?])
}

fn binary(g: &mut Graph, n: &Node, operator: Operator) -> Result<ValueId> {
    g.add(operator, &[n.input(0)?, n.input(1)?])
}

fn cast(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let element = Element::of(n.required_integer("to")?)?;
    if let Element::Integer { bits: 4, .. } = element {
        return Err(refusal("4-bit integers are only supported as constants: cast to int8"));
    }
    g.cast(n.input(0)?, element.dtype())
}

fn clip(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let result = n.input(0)?;
    let is_real = |bound: Option<ValueId>| bound.is_none_or(|bound| g[bound].elements::<f32>().is_some());
    if g[result].dtype == TensorType::Float32 && is_real(n.optional(1)) && is_real(n.optional(2)) {
        let bound = |index, name, none: f32| {
            let bound = if n.optional(index).is_some() { n.real_at(index)? } else { n.real(name, none)? };
            Ok::<_, crate::Error>(if bound == f32::MAX.copysign(none) { none } else { bound })
        };
        let (min, max) = (bound(1, "min", f32::NEG_INFINITY)?, bound(2, "max", f32::INFINITY)?);
        return g.clip(result, min.min(max), max);
    }
    let [min, max] = [1, 2].map(|index| n.optional(index).map(|bound| g.reshape(bound, &[])).transpose());
    g.clip_between(result, [min?, max?])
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

fn power(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let dtype = n.value(0)?.dtype;
    let common = if n.value(1)?.dtype == dtype { dtype } else { TensorType::Float32 };
    let (base, exponent) = (g.cast(n.input(0)?, common)?, g.cast(n.input(1)?, common)?);
    let result = g.power(base, exponent)?;
    g.cast(result, dtype)
}
