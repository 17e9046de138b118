//! Operations that combine the elements along some axes.

use flatling_schema::options::CumsumOptions;

use super::arrays::along_axis;
use super::math::{truths, with_stated_type};
use crate::Result;
use crate::graph::{Operator, Reduction, TensorType, ValueId};
use crate::import::keras::call::Call;

pub fn axes_or_all(call: &Call, input: ValueId) -> Result<Vec<usize>> {
    Ok(call.axes(input, "axis axes")?.unwrap_or_else(|| (0..call.shape(input).len()).collect()))
}

fn keeps_dims(call: &Call) -> Result<bool> {
    call.flag("keepdims", false)
}

pub fn reduce(call: &mut Call, kind: Reduction) -> Result<ValueId> {
    let mut input = call.input()?;
    let is_narrow = !matches!(call.graph[input].dtype, TensorType::Float32 | TensorType::Int64);
    if is_narrow && matches!(kind, Reduction::Sum | Reduction::Product) {
        input = call.graph.cast(input, TensorType::Int32)?;
    }
    let input = with_stated_type(call, input)?;
    reduce_value(call, input, kind)
}

pub fn reduce_value(call: &mut Call, input: ValueId, kind: Reduction) -> Result<ValueId> {
    call.graph.reduce(kind, input, &axes_or_all(call, input)?, keeps_dims(call)?)
}

/// Whether any or all are true.
pub fn quantify(call: &mut Call, kind: Reduction) -> Result<ValueId> {
    let input = truths(call)?;
    reduce_value(call, input, kind)
}

pub fn variance(call: &mut Call, input: ValueId) -> Result<ValueId> {
    call.graph.variance(input, &axes_or_all(call, input)?, keeps_dims(call)?)
}

pub fn deviation(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let variance = variance(call, input)?;
    call.graph.add(Operator::Sqrt, &[variance])
}

pub fn moments(call: &mut Call) -> Result<Vec<ValueId>> {
    let input = call.float_input()?;
    Ok(vec![reduce_value(call, input, Reduction::Mean)?, variance(call, input)?])
}

/// The norms that sum over the elements, which the matrix norms other than Frobenius's do not.
pub fn norm(call: &mut Call, input: ValueId) -> Result<ValueId> {
    let is_flattened = call.is_keras_2() && call.json("axis").is_none();
    let is_vector = is_flattened || axes_or_all(call, input)?.len() == 1;
    let is_euclidean = match call.json("ord").map(|order| (order.as_f64(), order.as_str())) {
        None | Some((_, Some("fro" | "euclidean"))) => true,
        Some((Some(order @ (1.0 | 2.0)), _)) if is_vector => order == 2.0,
        _ => return Err(call.refuse("this order of norm")),
    };
    let terms = if is_euclidean {
        call.graph.times(input, input)?
    } else {
        call.graph.add(Operator::Abs, &[input])?
    };
    let sum = reduce_value(call, terms, Reduction::Sum)?;
    if is_euclidean { call.graph.add(Operator::Sqrt, &[sum]) } else { Ok(sum) }
}

pub fn log_sum_exp(call: &mut Call, input: ValueId) -> Result<ValueId> {
    call.graph.log_sum_exp(input, &axes_or_all(call, input)?, keeps_dims(call)?)
}

/// The position of the greatest or the least element.
pub fn position(call: &mut Call, is_greatest: bool) -> Result<ValueId> {
    let original = call.input()?;
    let (input, axis) = along_axis(call, original, "tf.math.argmax tf.math.argmin")?;
    let usual = if call.is_keras_2() { TensorType::Int64 } else { TensorType::Int32 };
    let index_type = call.dtype("output_type")?.unwrap_or(usual);
    let positions = call.graph.extreme_index(input, axis, is_greatest, index_type)?;
    match keeps_dims(call)? {
        false => Ok(positions),
        true if input == original => call.graph.expand_dims(positions, axis),
        true => call.graph.reshape(positions, &vec![1; call.shape(original).len()]),
    }
}

pub fn top(call: &mut Call) -> Result<Vec<ValueId>> {
    call.ignore("sorted is_stable");
    call.choice("index_type", &[("int32", ())])?;
    let input = call.input()?;
    call.graph.top(input, call.or("k", 1)?)
}

pub fn running_sum(call: &mut Call) -> Result<ValueId> {
    let input = call.input()?;
    let input = with_stated_type(call, input)?;
    let (input, axis) = along_axis(call, input, "tf.math.cumsum")?;
    let options =
        CumsumOptions { exclusive: call.flag("exclusive", false)?, reverse: call.flag("reverse", false)? };
    call.graph.running_sum(input, axis, options)
}
