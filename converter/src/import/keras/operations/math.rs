//! Arithmetic and logic on broadcast operands.

use crate::Result;
use crate::graph::{Binary, Graph, Operator, TensorType, ValueId};
use crate::import::common::chain;
use crate::import::keras::call::Call;
use crate::import::keras::layers::images::channels_last;

/// The two operands, of one type.
fn pair(call: &mut Call) -> Result<[ValueId; 2]> {
    let mut operands = [call.operand((0, "x1"))?, call.operand((1, "x2 y"))?];
    call.promote(&mut operands)?;
    Ok(operands)
}

fn pair_of(call: &mut Call, dtype: TensorType) -> Result<[ValueId; 2]> {
    let [left, right] = [call.operand((0, "x1"))?, call.operand((1, "x2 y"))?];
    Ok([call.graph.cast(left, dtype)?, call.graph.cast(right, dtype)?])
}

pub fn binary(call: &mut Call, combine: Binary) -> Result<ValueId> {
    let [left, right] = pair(call)?;
    combine(call.graph, left, right)
}

pub fn pairwise(call: &mut Call, operator: Operator) -> Result<ValueId> {
    let operands = pair(call)?;
    call.graph.add(operator, &operands)
}

pub fn logical(call: &mut Call, operator: Operator) -> Result<ValueId> {
    let operands = pair_of(call, TensorType::Bool)?;
    call.graph.add(operator, &operands)
}

pub fn unary(call: &mut Call, operator: Operator) -> Result<ValueId> {
    let input = call.input()?;
    call.graph.add(operator, &[input])
}

pub fn truths(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    call.graph.cast(input, TensorType::Bool)
}

pub fn not(call: &mut Call) -> Result<ValueId> {
    let input = truths(call)?;
    call.graph.add(Operator::LogicalNot, &[input])
}

pub fn divide(call: &mut Call) -> Result<ValueId> {
    let [left, right] = pair_of(call, TensorType::Float32)?;
    call.graph.divide(left, right)
}

pub fn divide_or_zero(call: &mut Call) -> Result<ValueId> {
    let [left, right] = pair_of(call, TensorType::Float32)?;
    call.graph.divide_or_zero(left, right)
}

pub fn sum_of_all(call: &mut Call) -> Result<ValueId> {
    let terms = call.inputs()?;
    chain(call.graph, &terms, Graph::plus)
}

pub fn add_bias(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let bias = call.float_operand("bias")?;
    channels_last(call, input, |call, input| call.graph.plus(input, bias))
}

pub fn clip(call: &mut Call) -> Result<ValueId> {
    const BOUNDS: [&str; 2] = ["x_min clip_value_min", "x_max clip_value_max"];
    let mut input = call.input()?;
    let number = |key, absent| call.json(key).map_or(Some(absent), |bound| Some(bound.as_f64()? as f32));
    if let (Some(min), Some(max)) = (number(BOUNDS[0], f32::NEG_INFINITY), number(BOUNDS[1], f32::INFINITY))
        && call.graph[input].dtype == TensorType::Float32
    {
        return call.graph.clip(input, min, max);
    }
    for (key, operator) in BOUNDS.into_iter().zip([Operator::Maximum, Operator::Minimum]) {
        let Some(bound) = call.optional_operand(key)? else { continue };
        let mut operands = [input, bound];
        call.promote(&mut operands)?;
        input = call.graph.add(operator, &operands)?;
    }
    Ok(input)
}

/// `ln(input) * scale`.
pub fn logarithm(call: &mut Call, input: ValueId, scale: f32) -> Result<ValueId> {
    let logarithm = call.graph.add(Operator::Log, &[input])?;
    call.graph.scale_shift(logarithm, scale, 0.0)
}

pub fn round(call: &mut Call) -> Result<ValueId> {
    let (input, decimals) = (call.input()?, call.or("decimals", 0)?);
    if decimals == 0 {
        let is_float = call.graph[input].dtype == TensorType::Float32;
        return if is_float { call.graph.add(Operator::Round, &[input]) } else { Ok(input) };
    }
    let factor = 10f32.powi(decimals);
    let scaled = call.graph.scale_shift(input, factor, 0.0)?;
    let rounded = call.graph.add(Operator::Round, &[scaled])?;
    call.graph.scale_shift(rounded, factor.recip(), 0.0)
}

pub fn select(call: &mut Call) -> Result<ValueId> {
    let condition = call.operand((0, "condition"))?;
    let condition = call.graph.cast(condition, TensorType::Bool)?;
    let (Some(left), Some(right)) =
        (call.optional_operand((1, "x1 x"))?, call.optional_operand((2, "x2 y"))?)
    else {
        return Err(call.refuse("finding the positions of true values"));
    };
    let mut choices = [left, right];
    call.promote(&mut choices)?;
    call.graph.select(condition, choices[0], choices[1])
}

/// `value` as the type that the option `dtype` names, if it names one.
pub fn with_stated_type(call: &mut Call, value: ValueId) -> Result<ValueId> {
    call.dtype("dtype")?.map_or(Ok(value), |dtype| call.graph.cast(value, dtype))
}

pub fn cast(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    with_stated_type(call, input)
}
