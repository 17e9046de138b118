//! Pooling, reductions and normalizations.

use super::prelude::*;
use crate::ops::arrays::gather::Along;
use crate::ops::arrays::pick::Pick;
use crate::ops::elementwise::arithmetic::{Add, Max, Min, Mul};
use crate::ops::elementwise::sum;
use crate::ops::number::{Bool, Long};
use crate::ops::pool::Pool;
use crate::ops::reduce::Reduce;
use crate::ops::reductions::fold::Fold;
use crate::ops::reductions::normalize::Vectors;
use crate::ops::reductions::*;

kernels! {
    AveragePool2d {
        AVERAGE_POOL_2D_SMALL_I8: (I8) -> I8 = pool::lower_small::<true>, [pool::SmallPool<true>];
        AVERAGE_POOL_2D_I8: (I8) -> I8 = pool::lower::<pool::Average<i8>>, [Pool<pool::Average<i8>>];
        AVERAGE_POOL_2D_U8: (U8) -> U8 = pool::lower::<pool::Average<u8>>, [Pool<pool::Average<u8>>];
        AVERAGE_POOL_2D_I16: (I16) -> I16 = pool::lower::<pool::Average<i16>>, [Pool<pool::Average<i16>>];
        AVERAGE_POOL_2D_F32: (F32) -> F32 = pool::lower::<pool::AverageFloat>, [Pool<pool::AverageFloat>];
    }
    MaxPool2d {
        MAX_POOL_2D_SMALL_I8: (I8) -> I8 = pool::lower_small::<false>, [pool::SmallPool<false>];
        MAX_POOL_2D_I8: (I8) -> I8 = pool::lower::<pool::Max<i8>>, [Pool<pool::Max<i8>>];
        MAX_POOL_2D_U8: (U8) -> U8 = pool::lower::<pool::Max<u8>>, [Pool<pool::Max<u8>>];
        MAX_POOL_2D_I16: (I16) -> I16 = pool::lower::<pool::Max<i16>>, [Pool<pool::Max<i16>>];
        MAX_POOL_2D_F32: (F32) -> F32 = pool::lower::<pool::Max<f32>>, [Pool<pool::Max<f32>>];
    }
    L2Pool2d {
        L2_POOL_2D_F32: (F32) -> F32 = pool::lower::<pool::L2>, [Pool<pool::L2>];
    }
    Mean {
        MEAN_I8: (I8) -> I8 = reduce::lower::<reduce::Mean<i8>>, [Reduce<reduce::Mean<i8>>];
        MEAN_U8: (U8) -> U8 = reduce::lower::<reduce::Mean<u8>>, [Reduce<reduce::Mean<u8>>];
        MEAN_I16: (I16) -> I16 = reduce::lower::<reduce::Mean<i16>>, [Reduce<reduce::Mean<i16>>];
        MEAN_F32: (F32) -> F32 = reduce::lower::<reduce::MeanFloat>, [Reduce<reduce::MeanFloat>];
        MEAN_I32: (I32) -> I32 = reduce::lower::<fold::IntegerMean<i32>>, [Reduce<fold::IntegerMean<i32>>];
        MEAN_I64: (I64) -> I64 = reduce::lower::<fold::IntegerMean<Long>>, [Reduce<fold::IntegerMean<Long>>];
    }
    Sum {
        SUM_I8: (I8) -> I8 = reduce::lower::<reduce::Sum<i8>>, [Reduce<reduce::Sum<i8>>];
        SUM_U8: (U8) -> U8 = reduce::lower::<reduce::Sum<u8>>, [Reduce<reduce::Sum<u8>>];
        SUM_I16: (I16) -> I16 = reduce::lower::<reduce::Sum<i16>>, [Reduce<reduce::Sum<i16>>];
        SUM_F32: (F32) -> F32 = fold::lower::<Add, f32>, [Fold<Add, f32>];
        SUM_I32: (I32) -> I32 = fold::lower::<Add, i32>, [Fold<Add, i32>];
        SUM_I64: (I64) -> I64 = fold::lower::<Add, Long>, [Fold<Add, Long>];
    }
    ReduceProd {
        REDUCE_PROD_F32: (F32) -> F32 = fold::lower::<Mul, f32>, [Fold<Mul, f32>];
        REDUCE_PROD_I32: (I32) -> I32 = fold::lower::<Mul, i32>, [Fold<Mul, i32>];
        REDUCE_PROD_I64: (I64) -> I64 = fold::lower::<Mul, Long>, [Fold<Mul, Long>];
        REDUCE_PROD_I8: (I8) -> I8 = reduce::lower::<fold::Product<i8>>, [Reduce<fold::Product<i8>>];
        REDUCE_PROD_I16: (I16) -> I16 = reduce::lower::<fold::Product<i16>>, [Reduce<fold::Product<i16>>];
    }
    ReduceMax {
        REDUCE_MAX_F32: (F32) -> F32 = fold::lower::<Max, f32>, [Fold<Max, f32>];
        REDUCE_MAX_I8: (I8) -> I8 = fold::lower::<Max, i8>, [Fold<Max, i8>];
        REDUCE_MAX_U8: (U8) -> U8 = fold::lower::<Max, u8>, [Fold<Max, u8>];
        REDUCE_MAX_I16: (I16) -> I16 = fold::lower::<Max, i16>, [Fold<Max, i16>];
        REDUCE_MAX_I32: (I32) -> I32 = fold::lower::<Max, i32>, [Fold<Max, i32>];
        REDUCE_MAX_I64: (I64) -> I64 = fold::lower::<Max, Long>, [Fold<Max, Long>];
    }
    ReduceMin {
        REDUCE_MIN_F32: (F32) -> F32 = fold::lower::<Min, f32>, [Fold<Min, f32>];
        REDUCE_MIN_I8: (I8) -> I8 = fold::lower::<Min, i8>, [Fold<Min, i8>];
        REDUCE_MIN_U8: (U8) -> U8 = fold::lower::<Min, u8>, [Fold<Min, u8>];
        REDUCE_MIN_I16: (I16) -> I16 = fold::lower::<Min, i16>, [Fold<Min, i16>];
        REDUCE_MIN_I32: (I32) -> I32 = fold::lower::<Min, i32>, [Fold<Min, i32>];
        REDUCE_MIN_I64: (I64) -> I64 = fold::lower::<Min, Long>, [Fold<Min, Long>];
    }
    ReduceAll {
        REDUCE_ALL: (BOOL) -> BOOL = fold::lower::<Min, Bool>, [Fold<Min, Bool>];
    }
    ReduceAny {
        REDUCE_ANY: (BOOL) -> BOOL = fold::lower::<Max, Bool>, [Fold<Max, Bool>];
    }
    ArgMax {
        ARG_MAX_F32: (F32) -> WIDE_INDEX = order::lower_arg::<f32>, [order::Arg<f32>];
        ARG_MAX_I8: (I8) -> WIDE_INDEX = order::lower_arg::<i8>, [order::Arg<i8>];
        ARG_MAX_U8: (U8) -> WIDE_INDEX = order::lower_arg::<u8>, [order::Arg<u8>];
        ARG_MAX_I16: (I16) -> WIDE_INDEX = order::lower_arg::<i16>, [order::Arg<i16>];
        ARG_MAX_I32: (I32) -> WIDE_INDEX = order::lower_arg::<i32>, [order::Arg<i32>];
        ARG_MAX_I64: (I64) -> WIDE_INDEX = order::lower_arg::<Long>, [order::Arg<Long>];
        ARG_MAX_BOOL: (BOOL) -> WIDE_INDEX = order::lower_arg::<Bool>, [order::Arg<Bool>];
    }
    ArgMin {
        ARG_MIN_F32: (F32) -> WIDE_INDEX = order::lower_arg::<f32>, [order::Arg<f32>];
        ARG_MIN_I8: (I8) -> WIDE_INDEX = order::lower_arg::<i8>, [order::Arg<i8>];
        ARG_MIN_U8: (U8) -> WIDE_INDEX = order::lower_arg::<u8>, [order::Arg<u8>];
        ARG_MIN_I16: (I16) -> WIDE_INDEX = order::lower_arg::<i16>, [order::Arg<i16>];
        ARG_MIN_I32: (I32) -> WIDE_INDEX = order::lower_arg::<i32>, [order::Arg<i32>];
        ARG_MIN_I64: (I64) -> WIDE_INDEX = order::lower_arg::<Long>, [order::Arg<Long>];
        ARG_MIN_BOOL: (BOOL) -> WIDE_INDEX = order::lower_arg::<Bool>, [order::Arg<Bool>];
    }
    TopkV2 {
        TOPK_V2_F32: (F32) -> ANY = order::lower_top::<f32>, [order::Top<f32>, Pick<Along>];
        TOPK_V2_I8: (I8) -> ANY = order::lower_top::<i8>, [order::Top<i8>, Pick<Along>];
        TOPK_V2_U8: (U8) -> ANY = order::lower_top::<u8>, [order::Top<u8>, Pick<Along>];
        TOPK_V2_I16: (I16) -> ANY = order::lower_top::<i16>, [order::Top<i16>, Pick<Along>];
        TOPK_V2_I32: (I32) -> ANY = order::lower_top::<i32>, [order::Top<i32>, Pick<Along>];
        TOPK_V2_I64: (I64) -> ANY = order::lower_top::<Long>, [order::Top<Long>, Pick<Along>];
    }
    Cumsum {
        CUMSUM_F32: (F32) -> F32
            = sum::lower_running::<fold::With<Add, f32>>, [sum::Running<fold::With<Add, f32>>];
        CUMSUM_I32: (I32) -> I32
            = sum::lower_running::<fold::With<Add, i32>>, [sum::Running<fold::With<Add, i32>>];
        CUMSUM_I64: (I64) -> I64
            = sum::lower_running::<fold::With<Add, Long>>, [sum::Running<fold::With<Add, Long>>];
        CUMSUM_I8: (I8) -> I8 = sum::lower_running::<sum::Int8>, [sum::Running<sum::Int8>];
    }
    Rfft2d {
        RFFT2D: (F32) -> C64 = spectrum::lower, [spectrum::Fourier];
    }
    Softmax {
        SOFTMAX_I8: (I8) -> I8 = softmax::lower_quantized::<i8, i8>, [softmax::Quantized<i8, i8>];
        SOFTMAX_I8_I16: (I8) -> I16 = softmax::lower_quantized::<i8, i16>, [softmax::Quantized<i8, i16>];
        SOFTMAX_U8: (U8) -> U8 = softmax::lower_quantized::<u8, u8>, [softmax::Quantized<u8, u8>];
        SOFTMAX_F32: (F32) -> F32 = softmax::lower_float, [softmax::Float];
        SOFTMAX_I16: (I16) -> I16
            = normalize::lower::<normalize_quantized::WideSoftmax>, [Vectors<normalize_quantized::WideSoftmax>];
    }
    LogSoftmax {
        LOG_SOFTMAX_F32: (F32) -> F32
            = normalize::lower::<normalize::LogSoftmax>, [Vectors<normalize::LogSoftmax>];
        LOG_SOFTMAX_I8: (I8) -> I8
            = normalize::lower::<normalize_quantized::LogSoftmax<i8>>, [Vectors<normalize_quantized::LogSoftmax<i8>>];
        LOG_SOFTMAX_U8: (U8) -> U8
            = normalize::lower::<normalize_quantized::LogSoftmax<u8>>, [Vectors<normalize_quantized::LogSoftmax<u8>>];
    }
    L2Normalization {
        L2_NORMALIZATION_F32: (F32) -> F32 = normalize::lower::<normalize::L2>, [Vectors<normalize::L2>];
        L2_NORMALIZATION_I8: (I8) -> I8
            = normalize::lower::<normalize_quantized::L2<i8>>, [Vectors<normalize_quantized::L2<i8>>];
        L2_NORMALIZATION_U8: (U8) -> U8
            = normalize::lower::<normalize_quantized::L2<u8>>, [Vectors<normalize_quantized::L2<u8>>];
    }
    LocalResponseNormalization {
        LOCAL_RESPONSE_NORMALIZATION_F32: (F32) -> F32
            = normalize::lower::<normalize::LocalResponse>, [Vectors<normalize::LocalResponse>];
    }
}
