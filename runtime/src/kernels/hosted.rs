//! Kernels for the vector back ends of phones and desktops. They take only [`Mode::Hosted`](crate::Mode) plans.

use super::prelude::*;
#[cfg(hosted)]
use crate::ops::staged::{Staged, lower_conv, lower_dense, lower_depthwise};

#[cfg(not(hosted))]
kernels! {}

#[cfg(hosted)]
kernels! {
    Conv2d {
        CONV_2D_HOSTED_I8: (I8, I8) -> I8 = lower_conv::<i8>, [Staged<i8>];
        CONV_2D_HOSTED_F32: (F32, F32) -> F32 = lower_conv::<f32>, [Staged<f32>];
    }
    DepthwiseConv2d {
        DEPTHWISE_CONV_2D_HOSTED_I8: (I8, I8) -> I8 = lower_depthwise::<i8>, [copy::Gather, Staged<i8>];
        DEPTHWISE_CONV_2D_HOSTED_F32: (F32, F32) -> F32 = lower_depthwise::<f32>, [copy::Gather, Staged<f32>];
    }
    FullyConnected {
        FULLY_CONNECTED_HOSTED_I8: (I8, I8) -> I8 = lower_dense::<i8>, [Staged<i8>];
        FULLY_CONNECTED_HOSTED_F32: (F32, F32) -> F32 = lower_dense::<f32>, [Staged<f32>];
    }
}
