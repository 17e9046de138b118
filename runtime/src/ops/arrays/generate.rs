//! Operators that make a tensor from a few numbers: SHAPE, RANK, BROADCAST_ARGS, RANGE and ONE_HOT.

use super::sized_by;
use crate::ops::copy;
use crate::ops::number::{Integer, Number};
use crate::ops::operand::{IntegerOperand, store_integer};
use crate::ops::prelude::*;

pub fn dims_shape(options: &ShapeOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(index_type(options.index_type), Shape::new([inputs.input(0)?.shape.len()])?)
}

/// The type that an option asks for. An option that is left out reads as float32, and means int32.
pub fn index_type(option: TensorType) -> TensorType {
    if option == TensorType::Int64 { option } else { TensorType::Int32 }
}

pub fn rank_shape(_: &(), _: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(TensorType::Int32, Shape::default())
}

pub fn lower_dims(_: &ShapeOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    constant(&node.input(0)?.shape, node, plan)
}

pub fn lower_rank(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    constant(&[node.input(0)?.shape.len()], node, plan)
}

fn constant(values: &[usize], node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let output = node.output(0)?;
    let width = output.element_bytes()?;
    // Words of 8 bytes align the table for a caller who reads it as int64.
    let table = plan.table_value::<u64>(values.len(), |table| {
        store_all(values, width, plain::bytes_mut(table));
        Ok(())
    })?;
    copy::forward(table.slice(0..values.len() * width)?, &output, plan)
}

fn store_all(values: &[usize], width: usize, bytes: &mut [u8]) {
    bytes.chunks_exact_mut(width).zip(values).for_each(|(bytes, &value)| store_integer(value as i64, bytes));
}

pub fn broadcast_args_shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (left, right) = (inputs.input(0)?, inputs.input(1)?);
    outputs(left.dtype, Shape::new([left.elements().max(right.elements())])?)
}

pub fn lower_broadcast_args(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let params = [IntegerOperand::new(&node.input(0)?, plan)?, IntegerOperand::new(&node.input(1)?, plan)?];
    let spec = StepSpec::new(Value::EMPTY, plan.output(&node.output(0)?)?, Rows::WHOLE);
    plan.emit::<BroadcastArgs>(params, spec)
}

pub struct BroadcastArgs;

impl Routine for BroadcastArgs {
    type Params = [IntegerOperand; 2];

    fn run(params: &Self::Params, piece: &mut Piece) -> Result<()> {
        piece.open::<u8, u8>(|Operands { output, reader, .. }| {
            let [left, right] = params.map(|dims| Shape::from_signed(dims.open(reader)?.iter()));
            let shape = left?.broadcast(&right?)?;
            store_all(&shape, output.len().checked_div(shape.len()).unwrap_or(1), output);
            Ok(())
        })
    }
}

/// An element of a RANGE.
pub trait Progression: Number {
    /// The number of elements, unless the steps never reach the limit.
    fn count(start: Self, limit: Self, step: Self) -> Option<i64>;
    fn nth(start: Self, step: Self, index: usize) -> Self;
}

impl Progression for f32 {
    fn count(start: f32, limit: f32, step: f32) -> Option<i64> {
        let steps = (limit - start) / step;
        (steps >= 0.0).then(|| libm::ceilf(steps) as i64)
    }

    fn nth(start: f32, step: f32, index: usize) -> f32 {
        start + step * index as f32
    }
}

impl<T: Integer> Progression for T {
    fn count(start: T, limit: T, step: T) -> Option<i64> {
        let arrives = step != T::ZERO && (start == limit || (start < limit) == (step > T::ZERO));
        arrives.then(|| start.widen().abs_diff(limit.widen()).div_ceil(step.widen().unsigned_abs()) as i64)
    }

    fn nth(start: T, step: T, index: usize) -> T {
        T::wrap(start.widen().wrapping_add(step.widen().wrapping_mul(index as i64)))
    }
}

const ENDLESS: Cause = Cause::Invalid("the range never reaches its limit");

pub fn range_shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    fn count<T: Progression>(operands: [&[u8]; 3]) -> Option<i64> {
        let [start, limit, step] = operands.map(|bytes| bytemuck::try_pod_read_unaligned(bytes).ok());
        T::count(start?, limit?, step?)
    }
    let first = inputs.input(0)?;
    let mut operands = [None; 3];
    for (index, operand) in operands.iter_mut().enumerate() {
        let input = inputs.input(index)?;
        require(
            input.dtype == first.dtype && input.elements() == 1,
            "the inputs are not scalars of one type",
        )?;
        *operand = input.data;
    }
    let [Some(start), Some(limit), Some(step)] = operands else {
        return outputs(first.dtype, inputs.declared_output(0)?);
    };
    let count = match first.dtype {
        TensorType::Float32 => count::<f32>,
        TensorType::Int32 => count::<i32>,
        TensorType::Int64 => count::<crate::ops::number::Long>,
        _ => return Err(Cause::Unsupported("a range of this type")),
    };
    outputs(first.dtype, Shape::from_signed([count([start, limit, step]).ok_or(ENDLESS)?])?)
}

plan_data! {
    pub struct RangeParams {
        operands: [Span; 3],
        count: u32,
    }
}

pub fn lower_range<T: Progression>(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let output = node.output(0)?;
    let operands = [plan.read(&node.input(0)?)?, plan.read(&node.input(1)?)?, plan.read(&node.input(2)?)?];
    let spec = StepSpec::new(Value::EMPTY, plan.output(&output)?, Rows::new(output.elements(), 10));
    plan.emit::<Count<T>>(RangeParams { operands, count: output.elements() as u32 }, spec)
}

pub struct Count<T>(PhantomData<T>);

impl<T: Progression> Routine for Count<T> {
    type Params = RangeParams;

    fn run(params: &RangeParams, piece: &mut Piece) -> Result<()> {
        let rows = piece.rows.clone();
        piece.open::<u8, T>(|Operands { output, reader, .. }| {
            let [start, limit, step] = params.operands.map(|operand| reader.one::<T>(operand).copied());
            let (start, step) = (start?, step?);
            let count = T::count(start, limit?, step).ok_or(ENDLESS)?;
            refuse(count != params.count.into(), "a range whose length changes at run time")?;
            rows.zip(output).for_each(|(index, output)| *output = T::nth(start, step, index));
            Ok(())
        })
    }
}

/// The new axis, and the output's shape.
fn one_hot_axis(options: &OneHotOptions, inputs: &dyn Inputs) -> Result<(usize, Shape)> {
    let indices = inputs.input(0)?.shape;
    let axis = indices.new_axis(options.axis.into())?;
    require(inputs.input(1)?.elements() == 1, "the depth is not a scalar")?;
    let shape = sized_by(inputs, 1, |depth| indices.inserted(axis, Shape::from_signed(depth.iter())?[0]))?;
    require(shape.len() > axis && shape.without(axis)? == indices, "the output does not match the indices")?;
    Ok((axis, shape))
}

pub fn one_hot_shape(options: &OneHotOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (on, off) = (inputs.input(2)?, inputs.input(3)?);
    let are_scalars = on.dtype == off.dtype && [on.elements(), off.elements()] == [1, 1];
    require(are_scalars, "the two values are not scalars of one type")?;
    outputs(on.dtype, one_hot_axis(options, inputs)?.1)
}

plan_data! {
    pub struct OneHotParams {
        indices: IntegerOperand,
        on: Span,
        off: Span,
        depth: u32,
        inner: u32,
    }
}

pub fn lower_one_hot(options: &OneHotOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let ((axis, shape), output) = (one_hot_axis(options, node)?, node.output(0)?);
    output.element_bytes()?;
    let params = OneHotParams {
        indices: IntegerOperand::new(&node.input(0)?, plan)?,
        on: plan.read(&node.input(2)?)?,
        off: plan.read(&node.input(3)?)?,
        depth: shape[axis] as u32,
        inner: shape.stride(axis) as u32,
    };
    let spec = StepSpec::new(Value::EMPTY, plan.output(&output)?, Rows::new(shape.elements(), 60));
    plan.emit::<OneHot>(params, spec)
}

pub struct OneHot;

impl Routine for OneHot {
    type Params = OneHotParams;

    fn run(params: &OneHotParams, piece: &mut Piece) -> Result<()> {
        let (rows, depth, inner) = (piece.rows.clone(), params.depth as usize, params.inner as usize);
        piece.open::<u8, u8>(|Operands { output, reader, .. }| {
            let (indices, on, off) =
                (params.indices.open(reader)?, reader.get(params.on)?, reader.get(params.off)?);
            for (row, output) in rows.zip(output.chunks_exact_mut(on.len())) {
                let index = indices.get(row / inner / depth * inner + row % inner);
                output.copy_from_slice(if index == (row / inner % depth) as i64 { on } else { off });
            }
            Ok(())
        })
    }
}
