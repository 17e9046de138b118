//! Operators that write into a tensor: DYNAMIC_UPDATE_SLICE and SCATTER_ND.

use super::gather::Tuples;
use super::sized_by;
use crate::ops::elementwise::arithmetic::{Add, Operation};
use crate::ops::number::Number;
use crate::ops::operand::IntegerOperand;
use crate::ops::prelude::*;

pub fn shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (input, update) = (inputs.input(0)?, inputs.input(1)?);
    require(input.dtype == update.dtype, "the inputs differ in type")?;
    let fits = update.shape.iter().zip(&*input.shape).all(|(update, dim)| update <= dim);
    require(fits && update.shape.len() == input.shape.len(), "the update does not fit in the input")?;
    require(inputs.input(2)?.elements() == input.shape.len(), "the starts are not one for each axis")?;
    outputs(input.dtype, input.shape)
}

plan_data! {
    /// A row is a line along the last axis.
    pub struct UpdateParams {
        update: Span,
        starts: IntegerOperand,
        dims: [u32; MAX_RANK],
        update_dims: [u32; MAX_RANK],
        element_bytes: u32,
        line_bytes: u32,
    }
}

pub fn lower(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, update) = (node.input(0)?, node.input(1)?);
    let Some(lines) = input.elements().checked_div(input.shape.innermost()).filter(|&lines| lines > 0) else {
        return Ok(());
    };
    let line_bytes = input.bytes()? / lines;
    let params = UpdateParams {
        update: plan.read(&update)?,
        starts: IntegerOperand::new(&node.input(2)?, plan)?,
        dims: input.shape.stored(),
        update_dims: update.shape.stored(),
        element_bytes: input.element_bytes()? as u32,
        line_bytes: line_bytes as u32,
    };
    let rows = Rows::new(lines, line_bytes.saturating_mul(8).saturating_add(100));
    let spec = StepSpec::new(plan.value(&input)?, plan.output(&node.output(0)?)?, rows);
    plan.emit::<Update>(params, spec)
}

impl UpdateParams {
    /// Where the update starts along `axis`. The format moves an update that would stick out.
    fn start(&self, axis: usize, starts: Integers) -> u32 {
        starts.get(axis).clamp(0, (self.dims[axis] - self.update_dims[axis]).into()) as u32
    }

    /// The line of the update that falls on line `row` of the output.
    fn line_on(&self, row: usize, starts: Integers) -> Option<usize> {
        let (mut rest, mut line, mut stride) = (row as u32, 0, 1);
        for axis in (0..starts.len().saturating_sub(1)).rev() {
            let (dim, len) = (self.dims[axis], self.update_dims[axis]);
            let index = (rest % dim).checked_sub(self.start(axis, starts)).filter(|&index| index < len)?;
            (rest, line, stride) = (rest / dim, line + index * stride, stride * len);
        }
        Some(line as usize)
    }
}

pub struct Update;

impl Routine for Update {
    type Params = UpdateParams;

    fn reads(params: &UpdateParams, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scaled(rows, params.line_bytes as usize))
    }

    fn run(params: &UpdateParams, piece: &mut Piece) -> Result<()> {
        let rows = piece.rows.clone();
        piece.open::<u8, u8>(|Operands { input, output, reader, .. }| {
            let (update, starts) = (reader.get::<u8>(params.update)?, params.starts.open(reader)?);
            let last = starts.len().saturating_sub(1);
            let [start, len] = [params.start(last, starts), params.update_dims[last]]
                .map(|n| (n * params.element_bytes) as usize);
            output.copy_from_slice(input);
            for (row, output) in rows.zip(output.chunks_exact_mut(params.line_bytes as usize)) {
                if let Some(line) = params.line_on(row, starts) {
                    output[start..][..len].copy_from_slice(&update[line * len..][..len]);
                }
            }
            Ok(())
        })
    }
}

fn scattered(inputs: &dyn Inputs) -> Result<(Tuples, Shape)> {
    let shape = sized_by(inputs, 2, |dims| Shape::from_signed(dims.iter()))?;
    let (tuples, updates) = Tuples::new(&shape, &inputs.input(0)?.shape)?;
    require(updates == inputs.input(1)?.shape, "the updates do not match the indices and the shape")?;
    Ok((tuples, shape))
}

pub fn scatter_shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(inputs.input(1)?.dtype, scattered(inputs)?.1)
}

plan_data! {
    pub struct ScatterParams {
        indices: IntegerOperand,
        tuples: Tuples,
        block: u32,
    }
}

pub fn lower_scatter<T: Number>(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()>
where
    Add: Operation<T>,
{
    let (tuples, shape) = scattered(node)?;
    let indices = IntegerOperand::new(&node.input(0)?, plan)?;
    let spec = StepSpec::new(plan.value(&node.input(1)?)?, plan.output(&node.output(0)?)?, Rows::WHOLE);
    plan.emit::<Scatter<T>>(
        ScatterParams { indices, tuples, block: tuples.block(&shape).max(1) as u32 },
        spec,
    )
}

/// Adds each block of its input to the block of a zeroed output that a tuple names.
pub struct Scatter<T>(PhantomData<T>);

impl<T: Number> Routine for Scatter<T>
where
    Add: Operation<T>,
{
    type Params = ScatterParams;

    fn run(params: &ScatterParams, piece: &mut Piece) -> Result<()> {
        let block = params.block as usize;
        piece.open::<T, T>(|Operands { input, output, reader, .. }| {
            let indices = params.indices.open(reader)?;
            output.fill(T::ZERO);
            for (row, updates) in input.chunks_exact(block).enumerate() {
                let totals = &mut output[params.tuples.locate(row, indices)? * block..];
                totals
                    .iter_mut()
                    .zip(updates)
                    .for_each(|(total, &update)| *total = Add::apply(*total, update));
            }
            Ok(())
        })
    }
}
