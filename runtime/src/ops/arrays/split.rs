//! Operators that cut their input along one axis: SPLIT, SPLIT_V and UNPACK.

use super::walk;
use crate::ops::copy;
use crate::ops::prelude::*;

/// Receives the input, the axis, and the range along it of each output in turn.
type Parts<'a> = &'a mut dyn FnMut(&TensorInfo, usize, Range<usize>) -> Result<()>;

/// The options of an operator that cuts.
pub trait Cutter {
    /// Whether the outputs lack the axis.
    const DROPS_AXIS: bool = false;

    fn cut(&self, inputs: &dyn Inputs, parts: Parts) -> Result<()>;
}

fn evenly(input: &TensorInfo, axis: usize, count: i32, parts: Parts) -> Result<()> {
    let (len, count) = (input.shape[axis], count.max(0) as usize);
    require(count > 0 && len.is_multiple_of(count), "the axis does not divide into that many parts")?;
    (0..count).try_for_each(|part| parts(input, axis, scaled(part..part + 1, len / count)))
}

impl Cutter for SplitOptions {
    fn cut(&self, inputs: &dyn Inputs, parts: Parts) -> Result<()> {
        let input = inputs.input(1)?;
        evenly(&input, input.shape.axis(inputs.input(0)?.integer()?)?, self.parts, parts)
    }
}

impl Cutter for UnpackOptions {
    const DROPS_AXIS: bool = true;

    fn cut(&self, inputs: &dyn Inputs, parts: Parts) -> Result<()> {
        let input = inputs.input(0)?;
        let axis = input.shape.axis(self.axis.into())?;
        require(self.count as usize == input.shape[axis], "the count is not the length of the axis")?;
        evenly(&input, axis, self.count, parts)
    }
}

impl Cutter for SplitVOptions {
    fn cut(&self, inputs: &dyn Inputs, parts: Parts) -> Result<()> {
        const MISFIT: &str = "the sizes do not add up to the length of the axis";
        let (input, sizes) = (inputs.input(0)?, inputs.input(1)?.integers()?);
        let axis = input.shape.axis(inputs.input(2)?.integer()?)?;
        let len = input.shape[axis] as i64;
        let rest = sizes.clone().filter(|&size| size != -1).fold(len, i64::saturating_sub);
        let mut start = 0;
        for size in sizes.map(|size| if size == -1 { rest } else { size }) {
            require((0..=len - start).contains(&size), MISFIT)?;
            parts(&input, axis, start as usize..(start + size) as usize)?;
            start += size;
        }
        require(start == len, MISFIT)
    }
}

pub fn shape<C: Cutter>(options: &C, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    options.cut(inputs, &mut |input, axis, range| {
        let shape =
            if C::DROPS_AXIS { input.shape.without(axis) } else { input.shape.with(axis, range.len()) };
        outputs(input.dtype, shape?)
    })
}

pub fn lower(options: &impl Cutter, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let mut outputs = 0..;
    options.cut(node, &mut |input, axis, range| {
        let (shape, output) = (input.shape, node.output(outputs.next().unwrap_or(0))?);
        let part = scaled(range, shape.stride(axis));
        let walk = walk([(shape.outer(axis), shape[axis] * shape.stride(axis)), (part.len(), 1)])?;
        copy::view(plan.value(input)?, part.start, &walk, &output, plan)
    })
}
