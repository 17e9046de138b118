//! The other matrix products, and linear layers in the other types.

use super::prelude::*;
use crate::ops::copy::Gather;
use crate::ops::linear::conv::Conv;
use crate::ops::linear::dense::Vector;
use crate::ops::linear::depthwise::Depthwise;
use crate::ops::products::hybrid::{Hybrid, Round};
use crate::ops::products::int4::Unpack;
use crate::ops::products::layers::{Packed, lower_conv, lower_dense, lower_depthwise};
use crate::ops::products::numbers::{Full, Narrow};
use crate::ops::products::rows::{Multiply, MultiplyOffset, lower_offset_dense};
use crate::ops::products::transpose_conv::TransposeConv;
use crate::ops::products::{batch_matmul, transpose_conv};

const I4: Types = Types::of(&[TensorType::Int4]);
const I16: Types = Types::of(&[TensorType::Int16]);

kernels! {
    BatchMatmul {
        BATCH_MATMUL_F32: (F32, F32) -> F32 = batch_matmul::lower::<f32>, [Gather, Multiply<f32>];
        BATCH_MATMUL_I8: (I8, I8) -> I8 = batch_matmul::lower::<i8>, [Gather, Multiply<i8>];
        BATCH_MATMUL_OFFSET_I8: (I8, I8) -> I8 = batch_matmul::lower_offset, [Gather, MultiplyOffset];
        BATCH_MATMUL_I16: (I16, I16) -> I16 = batch_matmul::lower::<Full>, [Gather, Multiply<Full>];
        BATCH_MATMUL_I16_I8: (I16, I8) -> I16 = batch_matmul::lower::<i16>, [Gather, Multiply<i16>];
        BATCH_MATMUL_F32_I8: (F32, I8) -> F32 = batch_matmul::lower::<Hybrid>, [Gather, Round, Multiply<Hybrid>];
    }
    TransposeConv {
        TRANSPOSE_CONV_F32: (ANY, F32, F32) -> F32 = transpose_conv::lower::<f32>, [TransposeConv<f32>];
        TRANSPOSE_CONV_I8: (ANY, I8, I8) -> I8 = transpose_conv::lower::<i8>, [TransposeConv<i8>];
        TRANSPOSE_CONV_U8: (ANY, U8, U8) -> U8 = transpose_conv::lower::<u8>, [TransposeConv<u8>];
        TRANSPOSE_CONV_NARROW_I16_I8: (ANY, I8, I16) -> I16
            = transpose_conv::lower::<Narrow>, [TransposeConv<Narrow>];
        TRANSPOSE_CONV_I16_I8: (ANY, I8, I16) -> I16 = transpose_conv::lower::<i16>, [TransposeConv<i16>];
        TRANSPOSE_CONV_F32_I8: (ANY, I8, F32) -> F32
            = transpose_conv::lower::<Hybrid>, [Round, TransposeConv<Hybrid>];
    }
    Conv2d {
        CONV_2D_NARROW_I16_I8: (I16, I8) -> I16 = lower_conv::<Narrow>, [Conv<Narrow>];
        CONV_2D_I16_I8: (I16, I8) -> I16 = lower_conv::<i16>, [Conv<i16>];
        CONV_2D_I8_I4: (I8, I4) -> I8 = lower_conv::<Packed<i8>>, [Unpack, Conv<i8>];
        CONV_2D_U8: (U8, U8) -> U8 = lower_conv::<u8>, [Conv<u8>];
        CONV_2D_F32_I8: (F32, I8) -> F32 = lower_conv::<Hybrid>, [Round, Conv<Hybrid>];
    }
    DepthwiseConv2d {
        DEPTHWISE_CONV_2D_NARROW_I16_I8: (I16, I8) -> I16 = lower_depthwise::<Narrow>, [Gather, Depthwise<Narrow>];
        DEPTHWISE_CONV_2D_I16_I8: (I16, I8) -> I16 = lower_depthwise::<i16>, [Gather, Depthwise<i16>];
        DEPTHWISE_CONV_2D_I8_I4: (I8, I4) -> I8 = lower_depthwise::<Packed<i8>>, [Gather, Unpack, Depthwise<i8>];
        DEPTHWISE_CONV_2D_U8: (U8, U8) -> U8 = lower_depthwise::<u8>, [Gather, Depthwise<u8>];
        DEPTHWISE_CONV_2D_F32_I8: (F32, I8) -> F32 = lower_depthwise::<Hybrid>, [Round, Gather, Depthwise<Hybrid>];
    }
    FullyConnected {
        FULLY_CONNECTED_OFFSET_I8: (I8, I8) -> I8 = lower_offset_dense, [MultiplyOffset];
        FULLY_CONNECTED_NARROW_I16_I8: (I16, I8) -> I16 = lower_dense::<Narrow>, [Vector<Narrow>, Conv<Narrow>];
        FULLY_CONNECTED_I16_I8: (I16, I8) -> I16 = lower_dense::<i16>, [Vector<i16>, Conv<i16>];
        FULLY_CONNECTED_I8_I4: (I8, I4) -> I8 = lower_dense::<Packed<i8>>, [Unpack, Vector<i8>, Conv<i8>];
        FULLY_CONNECTED_U8: (U8, U8) -> U8 = lower_dense::<u8>, [Vector<u8>, Conv<u8>];
        FULLY_CONNECTED_F32_I8: (F32, I8) -> F32 = lower_dense::<Hybrid>, [Round, Vector<Hybrid>, Conv<Hybrid>];
    }
}
