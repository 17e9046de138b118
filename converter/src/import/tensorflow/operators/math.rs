//! Arithmetic, comparisons and logic, element by element.

use super::indexing::fits_int32;
use super::prelude::*;
use crate::graph::Elementary::*;
use crate::graph::{Binary, Function};
use crate::import::common::{NEAR_ZERO, arithmetic, chain};

const NARROW: &str = "int64 only for constants, positions and widened int32s.";
const NO_INT64: &str = "LiteRT cannot do this in int64: cast its inputs to int32";
const ERF: &str = "To within 4e-6, unless it is part of a GELU.";

pub(super) const OPERATORS: Family = &[
    one("Abs", "", |g, n| unary(g, n, Operator::Abs)),
    one("Acos", "", |g, n| g.elementary(n.input(0)?, Acos)),
    one("Acosh", "", |g, n| g.elementary(n.input(0)?, Acosh)),
    one("Add AddV2", "", |g, n| arithmetic(g, n, Graph::plus)),
    one("AddN AccumulateNV2", "shape", |g, n| chain(g, &n.inputs()?, Graph::plus)),
    one("ApproximateEqual", "tolerance", |g, n| {
        let (difference, tolerance) = (arithmetic(g, n, Graph::minus)?, g.scalar(n.real("tolerance", 1e-5)?));
        g.add(Operator::Abs, &[difference]).and_then(|distance| g.add(Operator::Less, &[distance, tolerance]))
    }),
    one("Asin", "", |g, n| g.elementary(n.input(0)?, Asin)),
    one("Asinh", "", |g, n| g.elementary(n.input(0)?, Asinh)).limits(NEAR_ZERO),
    one("Atan", "", |g, n| g.elementary(n.input(0)?, Atan)),
    one("Atan2", "", |g, n| arithmetic(g, n, Graph::angle)),
    one("Atanh", "", |g, n| g.elementary(n.input(0)?, Atanh)).limits(NEAR_ZERO),
    one("Cast", "", |g, n| {
        require(n.has("DstT"), "it has no DstT")?;
        g.cast(n.input(0)?, n.dtype("DstT", TensorType::Float32)?)
    })
    .limits("Every float type is float32, so a cast to a narrower one does not round."),
    one("Ceil", "", |g, n| to_whole(g, n, Operator::Ceil)),
    one("ClipByValue", "", |g, n| g.clip_between(n.input(0)?, [Some(n.input(1)?), Some(n.input(2)?)])),
    one("ComplexAbs", "", |g, n| unary(g, n, Operator::ComplexAbs)),
    one("Cos", "", |g, n| unary(g, n, Operator::Cos)),
    one("Cosh", "", |g, n| g.elementary(n.input(0)?, Cosh)),
    one("Div RealDiv", "", |g, n| narrowly(g, n, Graph::divide)).limits(NARROW),
    one("DivNoNan", "", |g, n| arithmetic(g, n, Graph::divide_or_zero)),
    one("Equal", "incompatible_shape_error", |g, n| equality(g, n, Operator::Equal)),
    one("Erf", "", |g, n| g.activate(n.input(0)?, Function::Erf)).limits(ERF),
    one("Erfc", "", |g, n| {
        let negated = g.scale_shift(n.input(0)?, -1.0, 0.0)?;
        g.activate(negated, Function::Erf).and_then(|erf| g.scale_shift(erf, 1.0, 1.0))
    })
    .limits(ERF),
    one("Exp", "", |g, n| unary(g, n, Operator::Exp)),
    one("Expm1", "", |g, n| g.elementary(n.input(0)?, Expm1)).limits(NEAR_ZERO),
    one("Floor", "", |g, n| to_whole(g, n, Operator::Floor)),
    one("FloorDiv", "", |g, n| narrowly(g, n, |g, a, b| g.add(Operator::FloorDiv, &[a, b]))).limits(NARROW),
    one("FloorMod", "", |g, n| arithmetic(g, n, Graph::modulo)),
    one("Greater", "", |g, n| binary(g, n, Operator::Greater)),
    one("GreaterEqual", "", |g, n| binary(g, n, Operator::GreaterEqual)),
    one("Imag", "", |g, n| unary(g, n, Operator::Imag)),
    one("IsFinite", "", |g, n| against_infinity(g, n, Operator::Less)),
    one("IsInf", "", |g, n| against_infinity(g, n, Operator::Equal)),
    one("IsNan", "", |g, n| g.add(Operator::NotEqual, &[n.input(0)?; 2])),
    one("Less", "", |g, n| binary(g, n, Operator::Less)),
    one("LessEqual", "", |g, n| binary(g, n, Operator::LessEqual)),
    one("Log", "", |g, n| unary(g, n, Operator::Log)),
    one("Log1p", "", |g, n| g.elementary(n.input(0)?, Log1p)).limits(NEAR_ZERO),
    one("LogicalAnd", "", |g, n| binary(g, n, Operator::LogicalAnd)),
    one("LogicalNot", "", |g, n| g.add(Operator::LogicalNot, &[n.input(0)?])),
    one("LogicalOr", "", |g, n| binary(g, n, Operator::LogicalOr)),
    one("Maximum", "", |g, n| arithmetic(g, n, Graph::maximum)),
    one("Minimum", "", |g, n| arithmetic(g, n, Graph::minimum)),
    one("Mod TruncateMod", "", |g, n| arithmetic(g, n, Graph::remainder)),
    one("Mul", "", |g, n| arithmetic(g, n, Graph::times)),
    one("MulNoNan", "", |g, n| tamed(g, n, [1, 0], 0.0).and_then(|x| g.times(x, n.input(1)?))),
    one("Neg", "", |g, n| unary(g, n, Operator::Neg)),
    one("NotEqual", "incompatible_shape_error", |g, n| equality(g, n, Operator::NotEqual)),
    one("Pow", "", power).limits("int64 only for constants."),
    one("Real", "", |g, n| unary(g, n, Operator::Real)),
    one("Reciprocal Inv", "", |g, n| g.widened([n.input(0)?], |g, [x]| g.reciprocal(x))),
    one("Round Rint", "", |g, n| to_whole(g, n, Operator::Round)),
    one("Rsqrt", "", |g, n| unary(g, n, Operator::Rsqrt)),
    one("Select", "", |g, n| {
        // A list of conditions chooses whole rows.
        let mut dims = n.shape(0)?.to_vec();
        dims.resize(if dims.is_empty() { 0 } else { n.shape(1)?.len() }, 1);
        g.reshape(n.input(0)?, &dims).and_then(|condition| g.select(condition, n.input(1)?, n.input(2)?))
    }),
    one("SelectV2", "", |g, n| g.select(n.input(0)?, n.input(1)?, n.input(2)?)),
    one("Sign", "", |g, n| unary(g, n, Operator::Sign)),
    one("Sin", "", |g, n| unary(g, n, Operator::Sin)),
    one("Sinh", "", |g, n| g.elementary(n.input(0)?, Sinh)).limits(NEAR_ZERO),
    one("Sqrt", "", |g, n| unary(g, n, Operator::Sqrt)),
    one("Square", "", |g, n| g.widened([n.input(0)?], |g, [x]| g.times(x, x))),
    one("SquaredDifference", "", |g, n| binary(g, n, Operator::SquaredDifference)),
    one("Sub", "", |g, n| arithmetic(g, n, Graph::minus)),
    one("Tan", "", |g, n| g.elementary(n.input(0)?, Tan)),
    one("TruncateDiv", "", truncated_quotient).limits(NARROW),
    one("Xdivy", "", |g, n| tamed(g, n, [0, 1], 1.0).and_then(|y| g.divide(n.input(0)?, y))),
    one("Xlog1py", "", |g, n| times_logarithm(g, n, 1.0)),
    one("Xlogy", "", |g, n| times_logarithm(g, n, 0.0)),
];

fn unary(g: &mut Graph, n: &Node, operator: Operator) -> Result<ValueId> {
    g.widened([n.input(0)?], |g, inputs| g.add(operator, &inputs))
}

fn binary(g: &mut Graph, n: &Node, operator: Operator) -> Result<ValueId> {
    let inputs = [n.input(0)?, n.input(1)?];
    if g[inputs[0]].dtype == TensorType::Bool {
        return g.add(operator, &inputs);
    }
    g.widened(inputs, |g, inputs| g.add(operator, &inputs))
}

/// [`arithmetic`] that LiteRT lacks for int64, which is done in int32 if the operands are known to fit.
fn narrowly(g: &mut Graph, n: &Node, combine: Binary) -> Result<ValueId> {
    let (left, right) = (n.input(0)?, n.input(1)?);
    if g[left].dtype != TensorType::Int64 || n.tensors().all(|operand| operand.data.is_some()) {
        return arithmetic(g, n, combine);
    }
    if !fits_int32(g, left) || !fits_int32(g, right) {
        return Err(refusal(NO_INT64));
    }
    let (left, right) = (g.cast(left, TensorType::Int32)?, g.cast(right, TensorType::Int32)?);
    combine(g, left, right).and_then(|result| g.cast(result, TensorType::Int64))
}

/// A power of small numbers need not be small, so int64 cannot be narrowed.
fn power(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let power = arithmetic(g, n, Graph::power)?;
    if g[power].dtype == TensorType::Int64 && g[power].data.is_none() {
        Err(refusal(NO_INT64))
    } else {
        Ok(power)
    }
}

/// Integers are whole already.
fn to_whole(g: &mut Graph, n: &Node, operator: Operator) -> Result<ValueId> {
    if n.value(0)?.dtype == TensorType::Float32 { unary(g, n, operator) } else { n.input(0) }
}

fn equality(g: &mut Graph, n: &Node, operator: Operator) -> Result<ValueId> {
    if !n.flag("incompatible_shape_error", true)? && n.shape(0)?.broadcast(&n.shape(1)?).is_err() {
        return g.booleans(&[], |_| operator == Operator::NotEqual);
    }
    binary(g, n, operator)
}

fn against_infinity(g: &mut Graph, n: &Node, comparison: Operator) -> Result<ValueId> {
    let inputs = [unary(g, n, Operator::Abs)?, g.scalar(f32::INFINITY)];
    g.add(comparison, &inputs)
}

fn truncated_quotient(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let quotient = narrowly(g, n, Graph::divide)?;
    if g[quotient].dtype != TensorType::Float32 {
        return Ok(quotient);
    }
    let (size, sign) = (g.add(Operator::Abs, &[quotient])?, g.add(Operator::Sign, &[quotient])?);
    g.add(Operator::Floor, &[size]).and_then(|whole| g.times(whole, sign))
}

/// The input at `other`, but `harmless` where the one at `factor` is zero. So no infinity is ever computed.
fn tamed(g: &mut Graph, n: &Node, [factor, other]: [usize; 2], harmless: f32) -> Result<ValueId> {
    let (zero, harmless) = (g.scalar(0f32), g.scalar(harmless));
    let is_zero = g.add(Operator::Equal, &[n.input(factor)?, zero])?;
    g.select(is_zero, harmless, n.input(other)?)
}

/// `x * ln(y + shift)`, which is zero wherever `x` is.
fn times_logarithm(g: &mut Graph, n: &Node, shift: f32) -> Result<ValueId> {
    let y = tamed(g, n, [0, 1], 1.0)?;
    let shifted = g.scale_shift(y, 1.0, shift)?;
    g.add(Operator::Log, &[shifted]).and_then(|logarithm| g.times(n.input(0)?, logarithm))
}
