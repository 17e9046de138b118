//! Operators that trade blocks of an image for channels or for batch entries.

use super::pick::{self, Blocks, Source};
use super::{view, walk};
use crate::ops::prelude::*;

/// The length of a block's side.
fn side(block: i64) -> Result<usize> {
    require(block > 0, "a block's size must be positive")?;
    Ok(Shape::from_signed([block])?[0])
}

fn divide(len: usize, block: usize) -> Result<usize> {
    require(len.is_multiple_of(block), "a dimension does not divide into blocks")?;
    Ok(len / block)
}

/// Splits an image into batch, y, y within a block, x, x within a block, and channels.
fn split_space(options: &SpaceToDepthOptions, input: &Shape) -> Result<Shape> {
    let ([batch, height, width, channels], block) = (input.dims()?, side(options.block.into())?);
    Shape::new([batch, divide(height, block)?, block, divide(width, block)?, block, channels])
}

/// Splits an image into batch, y, x, y within a block, x within a block, and channels.
fn split_depth(options: &DepthToSpaceOptions, input: &Shape) -> Result<Shape> {
    let ([batch, height, width, channels], block) = (input.dims()?, side(options.block.into())?);
    Shape::new([batch, height, width, block, block, divide(divide(channels, block)?, block)?])
}

/// Takes either split to the other.
fn swap_middle(split: Shape, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    view(0, &walk([0, 1, 3, 2, 4, 5].map(|axis| (split[axis], split.stride(axis))))?, node, plan)
}

pub fn to_depth_shape(options: &SpaceToDepthOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let input = inputs.input(0)?;
    let [batch, height, block, width, _, channels] = split_space(options, &input.shape)?.dims()?;
    outputs(input.dtype, Shape::new([batch, height, width, block * block * channels])?)
}

pub fn from_depth_shape(options: &DepthToSpaceOptions, inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let input = inputs.input(0)?;
    let [batch, height, width, block, _, channels] = split_depth(options, &input.shape)?.dims()?;
    outputs(input.dtype, Shape::new([batch, height * block, width * block, channels])?)
}

pub fn lower_to_depth(options: &SpaceToDepthOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    swap_middle(split_space(options, &node.input(0)?.shape)?, node, plan)
}

pub fn lower_from_depth(options: &DepthToSpaceOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    swap_middle(split_depth(options, &node.input(0)?.shape)?, node, plan)
}

plan_data! {
    /// One spatial axis.
    struct Side {
        /// Its length in the whole image, and in each of the images that the batch holds.
        whole: u32,
        part: u32,
        block: u32,
        /// The padding or the crop at its start.
        before: u32,
    }

    /// The relation between images and their interleaved parts. A sequence is an image of width 1.
    pub struct Interleaving {
        blocks: Blocks,
        images: u32,
        sides: [Side; 2],
        /// Not zero if the input is the whole images.
        splits: u32,
    }
}

impl Interleaving {
    /// The geometry and the output's shape.
    fn new(splits: bool, inputs: &dyn Inputs) -> Result<(Self, Shape)> {
        let input = inputs.input(0)?;
        let (blocks, margins) = (Integers::of(&inputs.input(1)?)?, Integers::of(&inputs.input(2)?)?);
        refuse(!(1..=2).contains(&blocks.len()), "a block that has neither one nor two dimensions")?;
        require(input.shape.len() > blocks.len(), "the block has more dimensions than the image")?;
        require(margins.len() == 2 * blocks.len(), "the paddings or crops are not two for each axis")?;
        let mut sides = [Side { whole: 1, part: 1, block: 1, before: 0 }; 2];
        let mut shape = input.shape;
        for (axis, block) in blocks.iter().enumerate() {
            let (len, block) = (input.shape[axis + 1], side(block)?);
            let margin = |end| Shape::from_signed([margins.get(2 * axis + end)]).map(|margin| margin[0]);
            let (before, after) = (margin(0)?, margin(1)?);
            let (whole, part) = if splits {
                let part = divide(before + len + after, block)?;
                shape = shape.with(axis + 1, part)?.with(0, shape[0].saturating_mul(block))?;
                (len, part)
            } else {
                let whole = Shape::new([len, block])?.elements().checked_sub(before + after);
                let whole = whole.ok_or(Cause::Invalid("the crops exceed the image"))?;
                shape = shape.with(0, divide(shape[0], block)?)?.with(axis + 1, whole)?;
                (whole, len)
            };
            let [whole, part, block, before] = [whole, part, block, before].map(|n| n as u32);
            sides[axis] = Side { whole, part, block, before };
        }
        let images = if splits { input.shape[0] } else { shape[0] } as u32;
        let blocks = Blocks::new(&input, input.shape.stride(blocks.len()))?;
        Ok((Self { blocks, images, sides, splits: splits.into() }, shape))
    }
}

impl Source for Interleaving {
    fn blocks(&self) -> &Blocks {
        &self.blocks
    }

    fn locate(&self, row: usize, _: Integers) -> Result<Option<usize>> {
        let ([y, x], row) = (&self.sides, row as u32);
        if self.splits == 0 {
            let (at_y, at_x) = (row / x.whole % y.whole + y.before, row % x.whole + x.before);
            let part = (at_y % y.block * x.block + at_x % x.block) * self.images + row / x.whole / y.whole;
            return Ok(Some(((part * y.part + at_y / y.block) * x.part + at_x / x.block) as usize));
        }
        let part = row / x.part / y.part;
        let (image, phase) = (part % self.images, part / self.images);
        let at_y = (row / x.part % y.part * y.block + phase / x.block).wrapping_sub(y.before);
        let at_x = (row % x.part * x.block + phase % x.block).wrapping_sub(x.before);
        Ok((at_y < y.whole && at_x < x.whole).then(|| ((image * y.whole + at_y) * x.whole + at_x) as usize))
    }
}

/// SPACE_TO_BATCH_ND if it `SPLITS`, or else BATCH_TO_SPACE_ND.
pub fn batch_shape<const SPLITS: bool>(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(inputs.input(0)?.dtype, Interleaving::new(SPLITS, inputs)?.1)
}

pub fn lower_batch<const SPLITS: bool>(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (mut source, _) = Interleaving::new(SPLITS, node)?;
    source.blocks.fill = node.output(0)?.zero_point()?.cast_unsigned();
    pick::lower(source, node, plan)
}
