//! Operators that move or make data.

use super::prelude::*;
use crate::ops::arrays::pick::Pick;
use crate::ops::arrays::*;
use crate::ops::copy::Contiguous;
use crate::ops::number::Long;

kernels! {
    Reshape {
        RESHAPE: (ANY) -> ANY = reshape::lower, [Contiguous];
    }
    Squeeze {
        SQUEEZE: (ANY) -> ANY = reshape::lower, [Contiguous];
    }
    ExpandDims {
        EXPAND_DIMS: (ANY) -> ANY = reshape::lower, [Contiguous];
    }
    Transpose {
        TRANSPOSE: (ANY) -> ANY = transpose::lower, [Contiguous, copy::Gather];
    }
    Pad {
        PAD_FUSED: (ANY) -> ANY = linear::padded::lower, [];
        PAD: (ANY) -> ANY = pad::lower, [pad::Pad];
    }
    Padv2 {
        PADV2: (ANY) -> ANY = pad::lower, [pad::Pad];
    }
    MirrorPad {
        MIRROR_PAD: (ANY) -> ANY = mirror::lower, [Pick<mirror::Mirror>];
    }
    Concatenation {
        CONCATENATION_SPLICE: (ANY) -> ANY = splice::lower, [splice::Splice];
        CONCATENATION: (ANY) -> ANY = concat::lower, [Contiguous, concat::Join];
    }
    Pack {
        PACK: (ANY) -> ANY = concat::lower_pack, [Contiguous, concat::Join];
    }
    Split {
        SPLIT: (INDEX, ANY) -> ANY = split::lower, [Contiguous, copy::Gather];
    }
    SplitV {
        SPLIT_V: (ANY) -> ANY = split::lower, [Contiguous, copy::Gather];
    }
    Unpack {
        UNPACK: (ANY) -> ANY = split::lower, [Contiguous, copy::Gather];
    }
    Slice {
        SLICE: (ANY) -> ANY = slice::lower_fixed::<slice::Sizes>, [Contiguous, copy::Gather];
        SLICE_SPLICE: (ANY) -> ANY = splice::defer, [];
        SLICE_MOVING: (ANY) -> ANY = slice::lower_moving::<slice::Sizes>, [slice::Moving<slice::Sizes>];
    }
    StridedSlice {
        STRIDED_SLICE: (ANY) -> ANY = slice::lower_fixed::<slice::Strides>, [Contiguous, copy::Gather];
        STRIDED_SLICE_MOVING: (ANY) -> ANY
            = slice::lower_moving::<slice::Strides>, [slice::Moving<slice::Strides>];
    }
    Gather {
        GATHER: (ANY) -> ANY = gather::lower, [Pick<gather::Along>];
    }
    GatherNd {
        GATHER_ND: (ANY) -> ANY = gather::lower_nd, [Pick<gather::ByTuples>];
    }
    EmbeddingLookup {
        EMBEDDING_LOOKUP_HYBRID: (INDEX, WEIGHT_BYTES) -> F32
            = dequantize::lower_embedding, [dequantize::Embedding, products::int4::Unpack];
        EMBEDDING_LOOKUP: (INDEX, ANY) -> ANY = gather::lower_embedding, [Pick<gather::Along>];
    }
    DynamicUpdateSlice {
        DYNAMIC_UPDATE_SLICE: (ANY) -> ANY = update::lower, [update::Update];
    }
    ScatterNd {
        SCATTER_ND_F32: (INDEX, F32) -> F32 = update::lower_scatter::<f32>, [update::Scatter<f32>];
        SCATTER_ND_I32: (INDEX, I32) -> I32 = update::lower_scatter::<i32>, [update::Scatter<i32>];
        SCATTER_ND_I64: (INDEX, I64) -> I64 = update::lower_scatter::<Long>, [update::Scatter<Long>];
    }
    ReverseV2 {
        REVERSE_V2: (ANY) -> ANY = reverse::lower, [Contiguous, copy::Gather];
    }
    ReverseSequence {
        REVERSE_SEQUENCE: (ANY) -> ANY = reverse::lower_sequences, [Pick<reverse::Sequences>];
    }
    Tile {
        TILE: (ANY) -> ANY = repeat::lower_tile, [Contiguous, copy::Gather];
    }
    BroadcastTo {
        BROADCAST_TO: (ANY) -> ANY = repeat::lower_broadcast, [Contiguous, copy::Gather];
    }
    SpaceToDepth {
        SPACE_TO_DEPTH: (ANY) -> ANY = blocks::lower_to_depth, [Contiguous, copy::Gather];
    }
    DepthToSpace {
        DEPTH_TO_SPACE: (ANY) -> ANY = blocks::lower_from_depth, [Contiguous, copy::Gather];
    }
    SpaceToBatchNd {
        SPACE_TO_BATCH_ND: (ANY) -> ANY = blocks::lower_batch::<true>, [Pick<blocks::Interleaving>];
    }
    BatchToSpaceNd {
        BATCH_TO_SPACE_ND: (ANY) -> ANY = blocks::lower_batch::<false>, [Pick<blocks::Interleaving>];
    }
    ResizeNearestNeighbor {
        RESIZE_NEAREST_NEIGHBOR: (ANY) -> ANY = resize::lower_nearest, [Pick<resize::Nearest>];
    }
    ResizeBilinear {
        RESIZE_BILINEAR_F32: (F32) -> F32
            = resize::lower_bilinear::<resize::Float<f32>>, [resize::Bilinear<resize::Float<f32>>];
        RESIZE_BILINEAR_I8: (I8) -> I8
            = resize::lower_bilinear::<resize::Fixed<i8>>, [resize::Bilinear<resize::Fixed<i8>>];
        RESIZE_BILINEAR_U8: (U8) -> U8
            = resize::lower_bilinear::<resize::Float<u8>>, [resize::Bilinear<resize::Float<u8>>];
        RESIZE_BILINEAR_I16: (I16) -> I16
            = resize::lower_bilinear::<resize::Fixed<i16>>, [resize::Bilinear<resize::Fixed<i16>>];
    }
    Fill {
        FILL: (INDEX, ANY) -> ANY = repeat::lower_fill, [Contiguous, copy::Gather];
    }
    ZerosLike {
        ZEROS_LIKE: (ANY) -> ANY = repeat::lower_zeros, [Contiguous, copy::Gather];
    }
    Range {
        RANGE_F32: (F32) -> F32 = generate::lower_range::<f32>, [generate::Count<f32>];
        RANGE_I32: (I32) -> I32 = generate::lower_range::<i32>, [generate::Count<i32>];
        RANGE_I64: (I64) -> I64 = generate::lower_range::<Long>, [generate::Count<Long>];
    }
    OneHot {
        ONE_HOT: (INDEX) -> ANY = generate::lower_one_hot, [generate::OneHot];
    }
    Shape {
        SHAPE: (ANY) -> WIDE_INDEX = generate::lower_dims, [Contiguous];
    }
    Rank {
        RANK: (ANY) -> ANY = generate::lower_rank, [Contiguous];
    }
    BroadcastArgs {
        BROADCAST_ARGS: (INDEX, INDEX) -> ANY = generate::lower_broadcast_args, [generate::BroadcastArgs];
    }
}
