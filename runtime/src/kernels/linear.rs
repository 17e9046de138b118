//! Convolutions and fully connected layers in int8 and float32.

use super::prelude::*;
use crate::ops::linear::{conv, dense, depthwise, packed, pruned};

kernels! {
    Conv2d {
        CONV_2D_ADD_I8: (I8, I8) -> I8 = conv::lower_with_add::<i8>, [conv::ConvAdd<i8>];
        CONV_2D_PACKED_VECTOR_I8: (I8, I8) -> I8 = packed::lower_conv, [dense::Int8Vector<true>];
        CONV_2D_VECTOR_I8: (I8, I8) -> I8 = conv::lower_vector, [dense::Int8Vector<false>];
        CONV_2D_PRUNED_I8: (I8, I8) -> I8 = pruned::lower, [pruned::PrunedConv];
        CONV_2D_I8: (I8, I8) -> I8 = conv::lower::<i8>, [conv::Conv<i8>];
        CONV_2D_ADD_F32: (F32, F32) -> F32 = conv::lower_with_add::<f32>, [conv::ConvAdd<f32>];
        CONV_2D_F32: (F32, F32) -> F32 = conv::lower::<f32>, [conv::Conv<f32>];
    }
    DepthwiseConv2d {
        DEPTHWISE_CONV_2D_I8: (I8, I8) -> I8 = depthwise::lower::<i8>, [depthwise::Depthwise<i8>];
        DEPTHWISE_CONV_2D_GROUPED_I8: (I8, I8) -> I8 = depthwise::lower_as_groups::<i8>, [conv::Conv<i8>];
        DEPTHWISE_CONV_2D_REPEATED_I8: (I8, I8) -> I8
            = depthwise::lower_repeated::<i8>, [copy::Gather, depthwise::Depthwise<i8>];
        DEPTHWISE_CONV_2D_F32: (F32, F32) -> F32 = depthwise::lower::<f32>, [depthwise::Depthwise<f32>];
        DEPTHWISE_CONV_2D_GROUPED_F32: (F32, F32) -> F32 = depthwise::lower_as_groups::<f32>, [conv::Conv<f32>];
        DEPTHWISE_CONV_2D_REPEATED_F32: (F32, F32) -> F32
            = depthwise::lower_repeated::<f32>, [copy::Gather, depthwise::Depthwise<f32>];
    }
    FullyConnected {
        FULLY_CONNECTED_PACKED_VECTOR_I8: (I8, I8) -> I8 = packed::lower_dense, [dense::Int8Vector<true>];
        FULLY_CONNECTED_VECTOR_I8: (I8, I8) -> I8 = dense::lower_int8_vector, [dense::Int8Vector<false>];
        FULLY_CONNECTED_I8: (I8, I8) -> I8 = dense::lower::<i8>, [conv::Conv<i8>];
        FULLY_CONNECTED_VECTOR_F32: (F32, F32) -> F32 = dense::lower_vector::<f32>, [dense::Vector<f32>];
        FULLY_CONNECTED_F32: (F32, F32) -> F32 = dense::lower::<f32>, [conv::Conv<f32>];
    }
}
