//! Pooling, reductions and normalizations.

use super::prelude::*;

kernels! {
    AveragePool2d {
        AVERAGE_POOL_2D_I8: (I8) -> I8 = pool::lower::<pool::Average<i8>>, [pool::Pool<pool::Average<i8>>];
        AVERAGE_POOL_2D_F32: (F32) -> F32 = pool::lower::<pool::AverageFloat>, [pool::Pool<pool::AverageFloat>];
    }
    MaxPool2d {
        MAX_POOL_2D_I8: (I8) -> I8 = pool::lower::<pool::Max<i8>>, [pool::Pool<pool::Max<i8>>];
        MAX_POOL_2D_F32: (F32) -> F32 = pool::lower::<pool::Max<f32>>, [pool::Pool<pool::Max<f32>>];
    }
    Mean {
        MEAN_I8: (I8) -> I8 = reduce::lower::<reduce::Mean<i8>>, [reduce::Reduce<reduce::Mean<i8>>];
        MEAN_F32: (F32) -> F32 = reduce::lower::<reduce::MeanFloat>, [reduce::Reduce<reduce::MeanFloat>];
    }
    Softmax {
        SOFTMAX_I8: (I8) -> I8 = softmax::lower_quantized::<i8>, [softmax::Quantized<i8>];
        SOFTMAX_F32: (F32) -> F32 = softmax::lower_float, [softmax::Float];
    }
}
