//! Operators that find positions by value: ARG_MAX, ARG_MIN and TOPK_V2. Among equals the first wins.

use flatling_schema::BuiltinOperator;

use crate::ops::arrays::gather::Along;
use crate::ops::arrays::generate::index_type;
use crate::ops::arrays::{pick, sized_by};
use crate::ops::number::{Number, greater, lesser};
use crate::ops::operand::store_integer;
use crate::ops::prelude::*;

fn axis(inputs: &dyn Inputs) -> Result<usize> {
    inputs.input(0)?.shape.axis(inputs.input(1)?.integer()?)
}

fn arg_shape(option: TensorType, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (shape, axis) = (inputs.input(0)?.shape, axis(inputs)?);
    require(shape[axis] > 0, "the axis is empty")?;
    outputs(index_type(option), shape.without(axis)?)
}

pub fn arg_max_shape(options: &ArgMaxOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    arg_shape(options.index_type, inputs, outputs)
}

pub fn arg_min_shape(options: &ArgMinOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    arg_shape(options.index_type, inputs, outputs)
}

plan_data! {
    pub struct ArgParams {
        len: u32,
        inner: u32,
        index_bytes: u16,
        is_max: u16,
    }
}

pub fn lower_arg<T: Number>(_: &impl Sized, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output, axis) = (node.input(0)?, node.output(0)?, axis(node)?);
    let params = ArgParams {
        len: input.shape[axis] as u32,
        inner: input.shape.stride(axis) as u32,
        index_bytes: output.element_bytes()? as u16,
        is_max: (node.code() == BuiltinOperator::ArgMax).into(),
    };
    let rows = Rows::new(output.elements(), input.shape[axis].saturating_mul(10).saturating_add(40));
    let spec = StepSpec::new(plan.value(&input)?, plan.output(&output)?, rows);
    plan.emit::<Arg<T>>(params, spec)
}

pub struct Arg<T>(PhantomData<T>);

impl ArgParams {
    /// The first element that output `row` looks at.
    fn start(&self, row: usize) -> usize {
        let inner = self.inner as usize;
        row / inner * inner * self.len as usize + row % inner
    }

    /// Finding the value and then its place is faster than both at once, since the first part vectorizes.
    #[inline]
    fn position_of_best<T: Number>(&self, values: &[T]) -> usize {
        let (len, inner) = (self.len as usize, self.inner as usize);
        let mut along = values.iter().copied().step_by(inner).take(len);
        let best = match (inner, self.is_max != 0) {
            (1, true) => T::fold(&values[..len], values[0], greater),
            (_, true) => along.clone().fold(values[0], greater),
            (_, false) => along.clone().fold(values[0], lesser),
        };
        let is_best = |value: T| value == best;
        if inner == 1 { values[..len].iter().copied().position(is_best) } else { along.position(is_best) }
            .unwrap_or(0)
    }
}

impl<T: Number> Routine for Arg<T> {
    type Params = ArgParams;

    fn reads(params: &ArgParams, rows: Range<usize>) -> Option<Range<usize>> {
        let last = params.start(rows.end - 1) + ((params.len - 1) * params.inner) as usize;
        Some(scaled(params.start(rows.start)..last + 1, size_of::<T>()))
    }

    fn run(params: &ArgParams, piece: &mut Piece) -> Result<()> {
        let rows = piece.rows.clone();
        piece.open::<T, u8>(|Operands { input, input_start, output, .. }| {
            for (row, output) in rows.zip(output.chunks_exact_mut(params.index_bytes.into())) {
                store_integer(
                    params.position_of_best(&input[params.start(row) - input_start..]) as i64,
                    output,
                );
            }
            Ok(())
        })
    }
}

fn top(inputs: &dyn Inputs) -> Result<Shape> {
    let input = inputs.input(0)?.shape;
    let last = input.axis(-1)?;
    require(inputs.input(1)?.elements() == 1, "k is not a scalar")?;
    let shape = sized_by(inputs, 1, |k| input.with(last, Shape::from_signed(k.iter())?[0]))?;
    require(shape.innermost() <= input[last], "k exceeds the length of the last axis")?;
    input.with(last, shape.innermost())
}

pub fn top_shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(inputs.input(0)?.dtype, top(inputs)?)?;
    outputs(TensorType::Int32, top(inputs)?)
}

plan_data! {
    pub struct TopParams {
        len: u32,
        k: u32,
    }
}

/// Finds the indices, and then gathers their values.
pub fn lower_top<T: Number>(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, shape, indices) = (node.input(0)?, top(node)?, node.output(1)?);
    let (len, k, last) = (input.shape.innermost(), shape.innermost(), shape.len() - 1);
    let rows = Rows::new(shape.elements().checked_div(k).unwrap_or(0), len.saturating_mul(30));
    let spec = StepSpec::new(plan.value(&input)?, plan.output(&indices)?, rows);
    plan.emit::<Top<T>>(TopParams { len: len as u32, k: k as u32 }, spec)?;
    let source = Along::new(&input, &TensorInfo { shape, ..indices }, (last, last), plan)?;
    pick::lower(source, node, plan)
}

pub struct Top<T>(PhantomData<T>);

impl<T: Number> Routine for Top<T> {
    type Params = TopParams;

    fn run(params: &TopParams, piece: &mut Piece) -> Result<()> {
        let (rows, len, k) = (piece.rows.clone(), params.len as usize, params.k as usize);
        piece.open::<T, u32>(|Operands { input, output, .. }| {
            for (values, best) in input[scaled(rows, len)].chunks_exact(len).zip(output.chunks_exact_mut(k)) {
                for (index, value) in values.iter().enumerate() {
                    if index >= k && values[best[k - 1] as usize] >= *value {
                        continue;
                    }
                    let found = index.min(k);
                    let place = best[..found].partition_point(|&other| values[other as usize] >= *value);
                    if place < k {
                        best.copy_within(place..found.min(k - 1), place + 1);
                        best[place] = index as u32;
                    }
                }
            }
            Ok(())
        })
    }
}
