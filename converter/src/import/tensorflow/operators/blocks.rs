//! Operators that resize images, or move blocks of their pixels into the channels or the batch.

use flatling_schema::options::{DepthToSpaceOptions, SpaceToDepthOptions};

use super::prelude::*;
use crate::graph::{Interpolation, Sampling};

const RESIZE: &str = "align_corners half_pixel_centers";

pub(super) const OPERATORS: Family = &[
    one("BatchToSpace", "block_size", |g, n| interleave(g, n, Operator::BatchToSpaceNd, &[block(n)?; 2], 1)),
    one("BatchToSpaceND", "", |g, n| interleave(g, n, Operator::BatchToSpaceNd, &n.sizes_at(1)?, 2)),
    one("DepthToSpace", "block_size data_format", |g, n| {
        on_image(g, n, Operator::DepthToSpace(DepthToSpaceOptions { block: block(n)? as i32 }))
    }),
    one("ResizeBilinear", RESIZE, |g, n| {
        g.cast(n.input(0)?, TensorType::Float32).and_then(|reals| resize(g, n, reals, Interpolation::Linear))
    }),
    one("ResizeNearestNeighbor", RESIZE, |g, n| resize(g, n, n.input(0)?, Interpolation::Nearest)),
    one("SpaceToBatch", "block_size", |g, n| interleave(g, n, Operator::SpaceToBatchNd, &[block(n)?; 2], 1)),
    one("SpaceToBatchND", "", |g, n| interleave(g, n, Operator::SpaceToBatchNd, &n.sizes_at(1)?, 2)),
    one("SpaceToDepth", "block_size data_format", |g, n| {
        on_image(g, n, Operator::SpaceToDepth(SpaceToDepthOptions { block: block(n)? as i32 }))
    }),
];

fn block(n: &Node) -> Result<usize> {
    size(n.required_integer("block_size")?)
}

fn on_image(g: &mut Graph, n: &Node, operator: Operator) -> Result<ValueId> {
    in_format(g, n, n.input(0)?, |g, image| g.rearrange(operator, &[image]))
}

fn resize(g: &mut Graph, n: &Node, input: ValueId, interpolation: Interpolation) -> Result<ValueId> {
    let sampling = match (n.flag("align_corners", false)?, n.flag("half_pixel_centers", false)?) {
        (false, false) => Sampling::Asymmetric,
        (false, true) => Sampling::HalfPixel,
        (true, false) => Sampling::AlignCorners,
        (true, true) => return Err(invalid("it has both align_corners and half_pixel_centers")),
    };
    g.resize(input, &n.sizes_at(1)?, interpolation, sampling)
}

/// SPACE_TO_BATCH_ND or its inverse, whose paddings or crops are the input at `index`.
fn interleave(
    g: &mut Graph,
    n: &Node,
    operator: Operator,
    blocks: &[usize],
    index: usize,
) -> Result<ValueId> {
    let (input, rank, margins) = (n.input(0)?, n.shape(0)?.len(), margins_at(n, index, blocks.len())?);
    require(blocks.len() < rank, "its block has more dimensions than its input")?;
    let add = |g: &mut Graph, input, blocks: &[usize], margins: &[[usize; 2]]| {
        let inputs = [input, g.indices(blocks)?, g.margins(margins)?];
        g.rearrange(operator.clone(), &inputs)
    };
    let is_moved = |axis: &usize| blocks[*axis] != 1 || margins[*axis] != [0, 0];
    match (rank, blocks.len()) {
        (3, 1) | (4, 2) => return add(g, input, blocks, &margins),
        // This is how a dilated convolution with its channels first is spelled.
        (3, 2) | (4, 3) if !is_moved(&0) => {
            return g.with_channels_last(input, |g, input| add(g, input, &blocks[1..], &margins[1..]));
        }
        _ => {}
    }
    // Runtimes take only images, so the axes go one at a time. The first is outermost in the batch.
    let mut axes = Vec::from_iter((0..blocks.len()).filter(is_moved));
    if operator == Operator::SpaceToBatchNd {
        axes.reverse();
    }
    axes.into_iter().try_fold(input, |input, axis| {
        let shape = g[input].shape;
        let image = [shape[0], shape[1..=axis].iter().product(), shape[axis + 1], shape.stride(axis + 1)];
        let image = g.reshape(input, &image)?;
        let moved = add(g, image, &[1, blocks[axis]], &[[0, 0], margins[axis]])?;
        let [batch, _, len, _] = g[moved].shape.dims()?;
        g.reshape(moved, &shape.with(0, batch)?.with(axis + 1, len)?)
    })
}
