//! PAD before a convolution, which is how frameworks write padding that is neither SAME nor VALID.
//!
//! The padded tensor is never made. The convolution reads the PAD's input, through a window with that padding.

use flatling_schema::{BuiltinOperator, Padding};

use super::{conv, depthwise};
use crate::ops::pad;
use crate::ops::prelude::*;

/// The zeros before and after the height and the width.
pub type Amounts = [[u16; 2]; 2];

/// What a convolution's node is told about the PAD that it stands in for.
#[derive(Clone, Copy)]
pub struct FusedPad {
    /// The index of the PAD's input.
    source: i32,
    pub amounts: Amounts,
}

impl FusedPad {
    /// The PAD's input, as the convolution's own `input` would be without the padding.
    pub fn unpadded<'a>(self, input: TensorInfo<'a>, node: &Node<'a>) -> Result<TensorInfo<'a>> {
        let shape = resized(&input.shape, self.amounts, usize::wrapping_sub)?;
        Ok(TensorInfo { shape, quantization: input.quantization, ..node.graph().tensor(self.source)? })
    }
}

/// An image's `shape`, with a `change` of its height and its width by the `amounts`.
pub fn resized(shape: &Shape, amounts: Amounts, change: fn(usize, usize) -> usize) -> Result<Shape> {
    let [batch, height, width, channels] = shape.dims()?;
    let [rows, columns] = amounts.map(|[before, after]| usize::from(before) + usize::from(after));
    Shape::new([batch, change(height, rows), change(width, columns), channels])
}

pub fn lower(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (source, padded) = (node.input(0)?, node.output(0)?);
    only_if(node.count() == 2 && source.elements() > 0)?;
    let mut reader = plan.sole_reader(node)?.ok_or(Cause::Declined)?;
    // A one-dimensional convolution is given its fourth axis in between.
    let is_reshaped = matches!(reader.code(), BuiltinOperator::Reshape | BuiltinOperator::ExpandDims);
    if is_reshaped {
        only_if(reader.input_indices().next() == Some(padded.index as i32) && reader.output_count() == 1)?;
        reader = plan.sole_reader(&reader)?.ok_or(Cause::Declined)?;
    }
    // A faulty convolution is left to its own kernel, whose error names it.
    let amounts = fusable_amounts(node, &reader).map_err(|_| Cause::Declined)?;
    only_if(plan.has_only_own_kernels(&reader))?;
    plan.value(&source)?;
    if is_reshaped {
        plan.absorb_next();
    }
    plan.fuse_pad(FusedPad { source: source.index.cast_signed(), amounts });
    Ok(())
}

/// The amounts of `pad` on the image of `reader`, if that is a convolution whose every window meets the image.
fn fusable_amounts(pad: &Node, reader: &Node) -> Result<Amounts> {
    let (padded, image, weights) = (pad.output(0)?, reader.input(0)?, reader.input(1)?.shape);
    let is_image = reader.graph().node(reader.index() - 1)?.output(0)?.index == image.index;
    let is_alike = image.dtype == padded.dtype && image.zero_point()? == padded.zero_point()?;
    only_if(is_image && is_alike && image.elements() == padded.elements())?;
    let options = match reader.code() {
        BuiltinOperator::Conv2d => reader.options()?,
        BuiltinOperator::DepthwiseConv2d => depthwise::as_conv(&reader.options()?),
        _ => return Err(Cause::Declined),
    };
    only_if(options.padding == Padding::Valid)?;
    let window = conv::window(&options, &image.shape, &weights)?;

    let (source, mut amounts) = (pad.input(0)?.shape, Amounts::default());
    let mut outer = 1;
    for (&len, amount) in source.iter().zip(pad::amounts(&source, pad)?) {
        let len = amount[0] + len + amount[1];
        if amount != [0, 0] {
            let is_same =
                |&side: &usize| image.shape[side + 1] == len && image.shape.outer(side + 1) == outer;
            let side = (0..2).find(is_same).ok_or(Cause::Declined)?;
            only_if(amount[0].max(amount[1]).cast_signed() < [window.y, window.x][side].extent())?;
            amounts[side] = amount.map(|amount| amount as u16);
        }
        outer *= len;
    }
    Ok(amounts)
}
