//! Kernels for the vector back ends of phones and desktops. They take only [`Mode::Hosted`](crate::Mode) plans.

use super::prelude::*;
#[cfg(hosted)]
use crate::ops::{
    copy::{Contiguous, Gather},
    linear::pruned::Spread,
    products::hybrid::{Hybrid, Round},
    staged::{
        FlipSign, Matrices, Staged, Unsigned, lower_conv, lower_dense, lower_depthwise, lower_matrices,
        lower_transposed,
    },
    unary::Map,
};

#[cfg(not(hosted))]
kernels! {}

#[cfg(hosted)]
kernels! {
    BatchMatmul {
        BATCH_MATMUL_HOSTED_F32: (F32, F32) -> F32 = lower_matrices::<f32>, [Gather, Matrices<f32>];
        BATCH_MATMUL_HOSTED_I8: (I8, I8) -> I8 = lower_matrices::<i8>, [Gather, Matrices<i8>];
    }
    TransposeConv {
        TRANSPOSE_CONV_HOSTED_F32: (ANY, F32, F32) -> F32 = lower_transposed::<f32>, [Staged<f32>, Gather, Contiguous];
        TRANSPOSE_CONV_HOSTED_I8: (ANY, I8, I8) -> I8 = lower_transposed::<i8>, [Staged<i8>, Gather, Contiguous];
    }
    Conv2d {
        CONV_2D_HOSTED_I8: (I8, I8) -> I8 = lower_conv::<i8, i8>, [Staged<i8>, Spread];
        CONV_2D_HOSTED_U8: (U8, U8) -> U8 = lower_conv::<Unsigned, i8>, [Map<FlipSign>, Staged<i8>];
        CONV_2D_HOSTED_F32: (F32, F32) -> F32 = lower_conv::<f32, f32>, [Staged<f32>];
        CONV_2D_HOSTED_F32_I8: (F32, I8) -> F32 = lower_conv::<Hybrid, f32>, [Round, Staged<f32>];
    }
    DepthwiseConv2d {
        DEPTHWISE_CONV_2D_HOSTED_I8: (I8, I8) -> I8 = lower_depthwise::<i8, i8>, [Gather, Staged<i8>];
        DEPTHWISE_CONV_2D_HOSTED_U8: (U8, U8) -> U8
            = lower_depthwise::<Unsigned, i8>, [Map<FlipSign>, Gather, Staged<i8>];
        DEPTHWISE_CONV_2D_HOSTED_F32: (F32, F32) -> F32 = lower_depthwise::<f32, f32>, [Gather, Staged<f32>];
        DEPTHWISE_CONV_2D_HOSTED_F32_I8: (F32, I8) -> F32
            = lower_depthwise::<Hybrid, f32>, [Round, Gather, Staged<f32>];
    }
    FullyConnected {
        FULLY_CONNECTED_HOSTED_I8: (I8, I8) -> I8 = lower_dense::<i8, i8>, [Staged<i8>, Spread];
        FULLY_CONNECTED_HOSTED_U8: (U8, U8) -> U8 = lower_dense::<Unsigned, i8>, [Map<FlipSign>, Staged<i8>];
        FULLY_CONNECTED_HOSTED_F32: (F32, F32) -> F32 = lower_dense::<f32, f32>, [Staged<f32>];
        FULLY_CONNECTED_HOSTED_F32_I8: (F32, I8) -> F32 = lower_dense::<Hybrid, f32>, [Round, Staged<f32>];
    }
}
