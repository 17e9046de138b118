//! MIRROR_PAD.

use flatling_schema::MirrorMode;

use super::pick::{self, Blocks, Source};
use crate::ops::pad;
use crate::ops::prelude::*;

plan_data! {
    pub struct Mirror {
        blocks: Blocks,
        /// The axes outside a block.
        axes: u32,
        dims: [u32; MAX_RANK],
        amounts: [[u32; 2]; MAX_RANK],
        /// 1 if the border element is not repeated.
        skipped: u32,
    }
}

pub fn lower(options: &MirrorPadOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let input = node.input(0)?;
    let (amounts, skipped) = (pad::amounts(&input.shape, node)?, options.mode == MirrorMode::Reflect);
    for (&dim, &[before, after]) in input.shape.iter().zip(&amounts) {
        require(
            before.max(after) <= dim.saturating_sub(skipped.into()),
            "the padding exceeds what it mirrors",
        )?;
    }
    let axes = amounts.iter().rposition(|&amount| amount != [0, 0]).map_or(0, |axis| axis + 1);
    let source = Mirror {
        blocks: Blocks::new(&input, input.shape[axes..].iter().product())?,
        axes: axes as u32,
        dims: input.shape.stored(),
        amounts: amounts.map(|amount| amount.map(|n| n as u32)),
        skipped: skipped.into(),
    };
    pick::lower(source, node, plan)
}

impl Source for Mirror {
    fn blocks(&self) -> &Blocks {
        &self.blocks
    }

    fn locate(&self, row: usize, _: Integers) -> Result<Option<usize>> {
        let (mut rest, mut block, mut stride) = (row as u32, 0, 1);
        for (&dim, [before, after]) in self.dims.iter().zip(self.amounts).take(self.axes as usize).rev() {
            let padded = before + dim + after;
            let index = match (rest % padded).checked_sub(before) {
                None => before - 1 - rest % padded + self.skipped,
                Some(index) if index < dim => index,
                Some(index) => 2 * dim - 1 - index - self.skipped,
            };
            (rest, block, stride) = (rest / padded, block + index * stride, stride * dim);
        }
        Ok(Some(block as usize))
    }
}
