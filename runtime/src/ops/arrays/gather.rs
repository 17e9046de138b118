//! GATHER, GATHER_ND and EMBEDDING_LOOKUP.

use super::pick::{self, Blocks, Source};
use crate::ops::prelude::*;

/// The gathered axis, and how many leading axes the input and the indices share.
fn axes(options: &GatherOptions, input: &Shape, indices: &Shape) -> Result<(usize, usize)> {
    let axis = input.axis(options.axis.into())?;
    let shared =
        i64::from(options.batch_dims) + if options.batch_dims < 0 { indices.len() as i64 } else { 0 };
    require((0..=axis.min(indices.len()) as i64).contains(&shared), "batch_dims is out of range")?;
    let shared = shared as usize;
    require(input[..shared] == indices[..shared], "the input and the indices differ in their batch")?;
    Ok((axis, shared))
}

pub fn shape(options: &GatherOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (input, indices) = (inputs.input(0)?, inputs.input(1)?.shape);
    let (axis, shared) = axes(options, &input.shape, &indices)?;
    outputs(
        input.dtype,
        Shape::joined(&[&input.shape[..axis], &indices[shared..], &input.shape[axis + 1..]])?,
    )
}

plan_data! {
    /// Indices along one axis.
    pub struct Along {
        blocks: Blocks,
        /// The length of the axis.
        len: u32,
        /// The indices in one batch.
        count: u32,
        /// The positions before the axis in one batch.
        outer: u32,
    }
}

impl Along {
    pub fn new(
        input: &TensorInfo,
        indices: &TensorInfo,
        (axis, shared): (usize, usize),
        plan: &mut PlanBuilder,
    ) -> Result<Self> {
        Ok(Self {
            blocks: Blocks::new(input, input.shape.stride(axis))?.by(indices, plan)?,
            len: input.shape[axis] as u32,
            count: indices.shape[shared..].iter().product::<usize>() as u32,
            outer: input.shape[shared..axis].iter().product::<usize>() as u32,
        })
    }
}

impl Source for Along {
    fn blocks(&self) -> &Blocks {
        &self.blocks
    }

    fn locate(&self, row: usize, indices: Integers) -> Result<Option<usize>> {
        let (position, index, len) = (row as u32 / self.count, row as u32 % self.count, self.len as usize);
        let batch = if position < self.outer { 0 } else { position / self.outer };
        Ok(Some(position as usize * len + indices.index((batch * self.count + index) as usize, len)?))
    }
}

pub fn lower(options: &GatherOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, indices) = (node.input(0)?, node.input(1)?);
    let source = Along::new(&input, &indices, axes(options, &input.shape, &indices.shape)?, plan)?;
    pick::lower(source, node, plan)
}

pub fn embedding_shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let (indices, table) = (inputs.input(0)?, inputs.input(1)?);
    require(table.shape.len() >= 2, "the table has fewer than two dimensions")?;
    outputs(table.dtype, Shape::joined(&[&indices.shape, &table.shape[1..]])?)
}

pub fn lower_embedding(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let table = node.input(1)?;
    let source = Along::new(&table, &node.input(0)?, (0, 0), plan)?;
    pick::emit(source, &table, plan.output(&node.output(0)?)?, plan)
}

plan_data! {
    /// Tuples of indices into the leading axes of a tensor.
    pub struct Tuples {
        dims: [u32; MAX_RANK],
        len: u32,
    }

    pub struct ByTuples {
        blocks: Blocks,
        tuples: Tuples,
    }
}

impl Tuples {
    /// The tuples along the last axis of `indices`, and the shape of the parts of `indexed` that they name.
    pub fn new(indexed: &Shape, indices: &Shape) -> Result<(Self, Shape)> {
        let (&len, outer) = indices.split_last().ok_or(Cause::Invalid("the indices are a scalar"))?;
        let inner = indexed.get(len..).ok_or(Cause::Invalid("there are more indices than dimensions"))?;
        Ok((Self { dims: indexed.stored(), len: len as u32 }, Shape::joined(&[outer, inner])?))
    }

    /// The elements in the part of `indexed` that one tuple names.
    pub fn block(&self, indexed: &Shape) -> usize {
        indexed[self.len as usize..].iter().product()
    }

    /// The block that tuple `row` names.
    pub fn locate(&self, row: usize, indices: Integers) -> Result<usize> {
        let len = self.len as usize;
        self.dims.iter().take(len).enumerate().try_fold(0, |block, (axis, &dim)| {
            Ok(block * dim as usize + indices.index(row * len + axis, dim as usize)?)
        })
    }
}

impl Source for ByTuples {
    fn blocks(&self) -> &Blocks {
        &self.blocks
    }

    fn locate(&self, row: usize, indices: Integers) -> Result<Option<usize>> {
        self.tuples.locate(row, indices).map(Some)
    }
}

pub fn nd_shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let input = inputs.input(0)?;
    outputs(input.dtype, Tuples::new(&input.shape, &inputs.input(1)?.shape)?.1)
}

pub fn lower_nd(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, indices) = (node.input(0)?, node.input(1)?);
    let (tuples, _) = Tuples::new(&input.shape, &indices.shape)?;
    let blocks = Blocks::new(&input, tuples.block(&input.shape))?.by(&indices, plan)?;
    pick::lower(ByTuples { blocks, tuples }, node, plan)
}
