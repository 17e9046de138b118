//! REVERSE_V2 and REVERSE_SEQUENCE.

use super::pick::{self, Blocks, Source};
use crate::ops::prelude::*;
use crate::ops::reduce::listed_axes;
use crate::ops::walk::Walk;

pub fn lower(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let shape = node.input(0)?.shape;
    let (mut walk, mut start) = (Walk::default(), 0);
    for (axis, (&len, is_reversed)) in shape.iter().zip(listed_axes(&shape, node)?).enumerate() {
        let stride = shape.stride(axis);
        start += if is_reversed { len.saturating_sub(1) * stride } else { 0 };
        walk.push(len, if is_reversed { -stride.cast_signed() } else { stride.cast_signed() })?;
    }
    super::view(start, &walk, node, plan)
}

plan_data! {
    pub struct Sequences {
        blocks: Blocks,
        /// The length of the axis, and its stride in blocks.
        sequence: [u32; 2],
        batch: [u32; 2],
    }
}

pub fn lower_sequences(options: &ReverseSequenceOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, lengths) = (node.input(0)?, node.input(1)?);
    let shape = input.shape;
    let (sequence, batch) =
        (shape.axis(options.sequence_axis.into())?, shape.axis(options.batch_axis.into())?);
    require(sequence != batch, "the sequence axis is also the batch axis")?;
    require(*lengths.shape == [shape[batch]], "the lengths are not one for each sequence")?;
    let inner = sequence.max(batch);
    let axis = |axis: usize| [shape[axis], shape[axis + 1..=inner].iter().product()].map(|n| n as u32);
    let blocks = Blocks::new(&input, shape.stride(inner))?.by(&lengths, plan)?;
    pick::lower(Sequences { blocks, sequence: axis(sequence), batch: axis(batch) }, node, plan)
}

impl Source for Sequences {
    fn blocks(&self) -> &Blocks {
        &self.blocks
    }

    fn locate(&self, row: usize, lengths: Integers) -> Result<Option<usize>> {
        let position = |[len, stride]: [u32; 2]| row / stride as usize % len as usize;
        let (step, stride) = (position(self.sequence), self.sequence[1] as usize);
        let length = lengths.index(position(self.batch), self.sequence[0] as usize + 1);
        let length = length.map_err(|_| Cause::Invalid("a sequence's length is out of range"))?;
        Ok(Some(if step < length { row - step * stride + (length - 1 - step) * stride } else { row }))
    }
}
