//! Convolution and pooling.

use flatling_schema::options::SpaceToDepthOptions;

use super::has_channels_first;
use super::layers::{FUSED, with_fused};
use super::prelude::*;
use crate::graph::{Border, Pooling, Sliding};

const CONVOLUTION: &str = "data_format dilations explicit_paddings padding strides";
const VOLUME: &str = "data_format dilations padding strides";
const FUSED_CONVOLUTION: &str = "data_format dilations epsilon explicit_paddings filter_format fused_ops \
                                 leakyrelu_alpha num_args num_host_args padding strides";
const BY_PLANES: &str =
    "No groups. It becomes a two-dimensional one, with the taps along the depth as channels.";

pub(super) const OPERATORS: Family = &[
    one("AvgPool AvgPool3D", "data_format ksize padding strides", |g, n| {
        pool(g, n, Pooling::Average, n.integer_list("ksize")?, n.integer_list("strides")?)
    }),
    one("Conv2D", CONVOLUTION, convolution),
    one("Conv2DBackpropInput", CONVOLUTION, transposed_convolution),
    one("Conv3D", VOLUME, convolution).limits(BY_PLANES),
    one("Conv3DBackpropInputV2", VOLUME, transposed_convolution).limits(BY_PLANES),
    one("DepthwiseConv2dNative", CONVOLUTION, depthwise),
    one("ExtractImagePatches", "ksizes padding rates strides", patches),
    one("MaxPool MaxPool3D", "data_format explicit_paddings ksize padding strides", |g, n| {
        pool(g, n, Pooling::Max, n.integer_list("ksize")?, n.integer_list("strides")?)
    }),
    one("MaxPoolV2", "data_format padding", |g, n| {
        pool(g, n, Pooling::Max, &n.integers(1)?, &n.integers(2)?)
    }),
    one("_FusedConv2D", FUSED_CONVOLUTION, |g, n| {
        n.choice("filter_format", &[("HWIO", ())])?;
        convolution(g, n).and_then(|sums| with_fused(g, n, sums))
    })
    .limits(FUSED),
];

/// The entries of `list`, which has one for each axis of the image, in the order that has the channels last.
fn channels_last<T: Copy>(n: &Node, name: &str, list: &[T], rank: usize) -> Result<Vec<T>> {
    require(list.len() == rank && rank > 2, &format!("its {name} should have an entry for each axis"))?;
    let mut list = list.to_vec();
    if has_channels_first(n)? {
        list[1..].rotate_left(1);
    }
    Ok(list)
}

/// The entries of `list` for the spatial axes. Those for the batch and the channels must be `neutral`.
fn spatial<T: Copy + PartialEq>(n: &Node, name: &str, list: &[T], rank: usize, neutral: T) -> Result<Vec<T>> {
    let list = channels_last(n, name, list, rank)?;
    if list[0] != neutral || list[rank - 1] != neutral {
        return Err(refusal(format!(
            "{name} along the batch or the channels is not supported: reshape first"
        )));
    }
    Ok(list[1..rank - 1].to_vec())
}

fn sliding(n: &Node, rank: usize, strides: &[i64], dilations: &[i64]) -> Result<Sliding> {
    require(n.has("padding"), "it has no padding")?;
    let borders = [("VALID", Some(&Border::Valid)), ("SAME", Some(&Border::Same)), ("EXPLICIT", None)];
    let border = match n.choice("padding", &borders)? {
        Some(border) => border.clone(),
        None => {
            let amounts = sizes(n.integer_list("explicit_paddings")?)?;
            Border::Explicit(spatial(n, "explicit_paddings", amounts.as_chunks().0, rank, [0, 0])?)
        }
    };
    let dilations = if dilations.is_empty() { vec![1; rank] } else { sizes(dilations)? };
    Ok(Sliding {
        strides: spatial(n, "strides", &sizes(strides)?, rank, 1)?,
        dilations: spatial(n, "dilations", &dilations, rank, 1)?,
        border,
    })
}

/// The movement of a convolution, whose filter is its second input.
fn filter_sliding(n: &Node) -> Result<Sliding> {
    sliding(n, n.shape(1)?.len(), n.integer_list("strides")?, n.integer_list("dilations")?)
}

fn convolution(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (sliding, last) = (filter_sliding(n)?, n.shape(1)?.len() - 1);
    let weights = g.transpose(n.input(1)?, &Vec::from_iter([last].into_iter().chain(0..last)))?;
    in_format(g, n, n.input(0)?, |g, input| g.convolution(input, weights, None, &sliding))
}

fn depthwise(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (sliding, [height, width, channels, multiplier]) = (filter_sliding(n)?, n.shape(1)?.dims()?);
    let weights = g.reshape(n.input(1)?, &[height, width, channels * multiplier])?;
    in_format(g, n, n.input(0)?, |g, input| {
        require(g[input].shape.innermost() == channels, "its filter does not fit its input's channels")?;
        g.depthwise(input, weights, None, &sliding)
    })
}

fn transposed_convolution(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (sliding, filter, stated) = (filter_sliding(n)?, n.shape(1)?, n.sizes_at(0)?);
    let (window, &[per_group, inputs]) = filter.split_last_chunk().ok_or_else(|| missing("filter"))?;
    // The batch and the channels may be left out.
    let (lens, outputs) = if stated.len() == window.len() {
        (stated, per_group)
    } else {
        let stated = channels_last(n, "input_sizes", &stated, filter.len())?;
        (stated[1..=window.len()].to_vec(), stated[window.len() + 1])
    };
    let groups = outputs.checked_div(per_group).filter(|&groups| groups > 0 && inputs.is_multiple_of(groups));
    let groups = groups.ok_or_else(|| invalid("its filter does not fit its result's channels"))?;
    let weights = g.reshape(n.input(1)?, &[window.iter().product(), per_group, groups, inputs / groups])?;
    let weights = g.transpose(weights, &[2, 1, 0, 3])?;
    let weights = g.reshape(weights, &[&[outputs], window, &[inputs / groups]].concat())?;
    in_format(g, n, n.input(2)?, |g, input| g.convolution_gradient(input, weights, None, &sliding, &lens))
}

fn pool(g: &mut Graph, n: &Node, kind: Pooling, window: &[i64], strides: &[i64]) -> Result<ValueId> {
    let (rank, dtype) = (n.shape(0)?.len(), n.value(0)?.dtype);
    let (window, sliding) = (spatial(n, "ksize", &sizes(window)?, rank, 1)?, sliding(n, rank, strides, &[])?);
    let reals = g.cast(n.input(0)?, TensorType::Float32)?;
    let pooled = in_format(g, n, reals, |g, input| g.pool(input, kind, &window, &sliding, false))?;
    g.cast(pooled, dtype)
}

/// Patches that tile the image are its blocks. Others are copied by a convolution.
fn patches(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (input, [_, height, width, channels]) = (n.input(0)?, n.shape(0)?.dims()?);
    let window = spatial(n, "ksizes", &sizes(n.integer_list("ksizes")?)?, 4, 1)?;
    let sliding = sliding(n, 4, n.integer_list("strides")?, n.integer_list("rates")?)?;
    let block = window[0];
    let tiles = [&window, &sliding.strides] == [&[block; 2]; 2] && sliding.dilations == [1, 1];
    if tiles && block > 1 && height.is_multiple_of(block) && width.is_multiple_of(block) {
        return g.rearrange(Operator::SpaceToDepth(SpaceToDepthOptions { block: block as i32 }), &[input]);
    }
    let depth = Shape::new([window[0], window[1], channels])?.elements();
    let weights =
        g.table(&[depth, window[0], window[1], channels], |at| f32::from(at / depth == at % depth))?;
    let reals = g.cast(input, TensorType::Float32)?;
    let patches = g.convolution(reals, weights, None, &sliding)?;
    g.cast(patches, g[input].dtype)
}
