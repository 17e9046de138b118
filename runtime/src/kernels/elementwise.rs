//! Functions of one element.

use super::prelude::*;
use crate::ops::copy::Contiguous;
use crate::ops::elementwise::curves::On;
use crate::ops::elementwise::domain::Check;
use crate::ops::elementwise::*;
use crate::ops::number::{Bool, Long};
use crate::ops::quantize::Requantize;
use crate::ops::unary::{Lookup, Map};

const CAST_OUTPUTS: Types = {
    use TensorType::{Bool, *};
    Types::of(&[Bool, Int8, Uint8, Int16, Uint16, Int32, Uint32, Int64, Float32, Complex64])
};
const CAST_INPUTS: Types = {
    use TensorType::{Bool, *};
    Types::of(&[Bool, Int8, Uint8, Int16, Uint16, Int32, Uint32, Int64, Float16, Float32, Complex64])
};

kernels! {
    Logistic {
        LOGISTIC_I8: (I8) -> I8 = sigmoid::lower_logistic, [Lookup];
        LOGISTIC_F32: (F32) -> F32 = sigmoid::lower_float_logistic, [Map<sigmoid::Logistic>, Map<sigmoid::Swish>];
        LOGISTIC_I16: (I16) -> I16
            = unary::lower::<sigmoid16::Sigmoid<false>>, [Map<sigmoid16::Sigmoid<false>>];
        LOGISTIC_U8: (U8) -> U8 = sampled::lower_bytes::<sampled::Logistic, u8>, [Lookup];
    }
    Tanh {
        TANH_I8: (I8) -> I8 = sigmoid::lower_tanh, [Lookup];
        TANH_F32: (F32) -> F32 = unary::lower::<sigmoid::Tanh>, [Map<sigmoid::Tanh>];
        TANH_I16: (I16) -> I16 = unary::lower::<sigmoid16::Sigmoid<true>>, [Map<sigmoid16::Sigmoid<true>>];
        TANH_U8: (U8) -> U8 = sampled::lower_bytes::<sampled::Tanh, u8>, [Lookup];
    }
    Relu {
        RELU_I8: (I8) -> I8 = relu::lower::<i8>, [Lookup];
        RELU_U8: (U8) -> U8 = relu::lower::<u8>, [Lookup];
        RELU_I16: (I16) -> I16 = relu::lower::<i16>, [Map<Requantize<i16, i16>>];
        RELU_F32: (F32) -> F32 = unary::lower::<relu::Relu>, [Map<relu::Relu>];
    }
    Relu6 {
        RELU6_I8: (I8) -> I8 = relu::lower::<i8>, [Lookup];
        RELU6_U8: (U8) -> U8 = relu::lower::<u8>, [Lookup];
        RELU6_I16: (I16) -> I16 = relu::lower::<i16>, [Map<Requantize<i16, i16>>];
        RELU6_F32: (F32) -> F32 = unary::lower::<relu::Relu6>, [Map<relu::Relu6>];
    }
    ReluN1To1 {
        RELU_N1_TO_1_I8: (I8) -> I8 = relu::lower::<i8>, [Lookup];
        RELU_N1_TO_1_U8: (U8) -> U8 = relu::lower::<u8>, [Lookup];
        RELU_N1_TO_1_I16: (I16) -> I16 = relu::lower::<i16>, [Map<Requantize<i16, i16>>];
        RELU_N1_TO_1_F32: (F32) -> F32 = unary::lower::<relu::ReluN1To1>, [Map<relu::ReluN1To1>];
    }
    Relu0To1 {
        RELU_0_TO_1_I8: (I8) -> I8 = relu::lower::<i8>, [Lookup];
        RELU_0_TO_1_U8: (U8) -> U8 = relu::lower::<u8>, [Lookup];
        RELU_0_TO_1_I16: (I16) -> I16 = relu::lower::<i16>, [Map<Requantize<i16, i16>>];
        RELU_0_TO_1_F32: (F32) -> F32 = unary::lower::<relu::Relu0To1>, [Map<relu::Relu0To1>];
    }
    LeakyRelu {
        LEAKY_RELU_F32: (F32) -> F32 = unary::lower::<math::LeakyRelu>, [Map<math::LeakyRelu>];
        LEAKY_RELU_I8: (I8) -> I8 = unary::lower_quantized::<On<curves::LeakyRelu, i8>>, [Lookup];
        LEAKY_RELU_U8: (U8) -> U8 = unary::lower_quantized::<On<curves::LeakyRelu, u8>>, [Lookup];
        LEAKY_RELU_I16: (I16) -> I16
            = unary::lower_quantized::<On<curves::LeakyRelu, i16>>, [Map<On<curves::LeakyRelu, i16>>];
    }
    Elu {
        ELU_F32: (F32) -> F32 = unary::lower::<math::Elu>, [Map<math::Elu>];
        ELU_I8: (I8) -> I8 = sampled::lower_bytes::<sampled::Elu, i8>, [Lookup];
    }
    Gelu {
        GELU_F32: (F32) -> F32 = unary::lower::<math::Gelu>, [Map<math::Gelu>];
        GELU_I8: (I8) -> I8 = sampled::lower_bytes::<math::Gelu<true>, i8>, [Lookup];
        GELU_U8: (U8) -> U8 = sampled::lower_bytes::<math::Gelu<true>, u8>, [Lookup];
        GELU_I16: (I16) -> I16 = sampled::lower_words::<math::Gelu<true>>, [sampled::Interpolate];
    }
    HardSwish {
        HARD_SWISH_F32: (F32) -> F32 = unary::lower::<math::HardSwish>, [Map<math::HardSwish>];
        HARD_SWISH_I8: (I8) -> I8 = unary::lower_quantized::<On<curves::HardSwish, i8>>, [Lookup];
        HARD_SWISH_U8: (U8) -> U8 = unary::lower_quantized::<On<curves::HardSwish, u8>>, [Lookup];
    }
    Abs {
        ABS_F32: (F32) -> F32 = unary::lower::<math::Abs>, [Map<math::Abs>];
        ABS_I32: (I32) -> I32 = unary::lower::<math::IntegerAbs<i32>>, [Map<math::IntegerAbs<i32>>];
        ABS_I64: (I64) -> I64 = unary::lower::<math::IntegerAbs<Long>>, [Map<math::IntegerAbs<Long>>];
        ABS_UNSCALED_I16: (I16) -> I16 = unary::lower::<math::IntegerAbs<i16>>, [Map<math::IntegerAbs<i16>>];
        ABS_I8: (I8) -> I8 = unary::lower_quantized::<On<curves::Abs, i8>>, [Lookup];
        ABS_I16: (I16) -> I16 = unary::lower_quantized::<On<curves::Abs, i16>>, [Map<On<curves::Abs, i16>>];
    }
    Neg {
        NEG_F32: (F32) -> F32 = unary::lower::<math::Neg>, [Map<math::Neg>];
        NEG_I32: (I32) -> I32 = unary::lower::<math::IntegerNeg<i32>>, [Map<math::IntegerNeg<i32>>];
        NEG_I64: (I64) -> I64 = unary::lower::<math::IntegerNeg<Long>>, [Map<math::IntegerNeg<Long>>];
    }
    Sign {
        SIGN_F32: (F32) -> F32 = unary::lower::<math::Sign>, [Map<math::Sign>];
        SIGN_I32: (I32) -> I32 = unary::lower::<math::IntegerSign<i32>>, [Map<math::IntegerSign<i32>>];
        SIGN_I64: (I64) -> I64 = unary::lower::<math::IntegerSign<Long>>, [Map<math::IntegerSign<Long>>];
    }
    Floor {
        FLOOR_F32: (F32) -> F32 = unary::lower::<math::Floor>, [Map<math::Floor>];
    }
    Ceil {
        CEIL_F32: (F32) -> F32 = unary::lower::<math::Ceil>, [Map<math::Ceil>];
    }
    Round {
        ROUND_F32: (F32) -> F32 = unary::lower::<math::Round>, [Map<math::Round>];
    }
    Square {
        SQUARE_F32: (F32) -> F32 = unary::lower::<math::Square>, [Map<math::Square>];
    }
    Sqrt {
        SQRT_F32: (F32) -> F32 = unary::lower::<math::Sqrt>, [Map<math::Sqrt>];
        SQRT_I8: (I8) -> I8 = curves::lower_root::<sampled::Sqrt<i8>>, [Lookup, Check<i8>];
        SQRT_I16: (I16) -> I16
            = curves::lower_root::<sampled::Sqrt<i16>>, [Map<sampled::Sqrt<i16>>, Check<i16>];
    }
    Rsqrt {
        RSQRT_F32: (F32) -> F32 = unary::lower::<math::Rsqrt>, [Map<math::Rsqrt>];
        RSQRT_I8: (I8) -> I8 = curves::lower_root::<On<curves::Rsqrt, i8>>, [Lookup, Check<i8>];
        RSQRT_I16: (I16) -> I16
            = curves::lower_root::<On<curves::Rsqrt, i16>>, [Map<On<curves::Rsqrt, i16>>, Check<i16>];
    }
    Exp {
        EXP_F32: (F32) -> F32 = unary::lower::<math::Exp>, [Map<math::Exp>];
        EXP_I8: (I8) -> I8 = sampled::lower_bytes::<sampled::Exp, i8>, [Lookup];
        EXP_I16: (I16) -> I16 = sampled::lower_words::<sampled::Exp>, [sampled::Interpolate];
    }
    Log {
        LOG_F32: (F32) -> F32 = unary::lower::<math::Log>, [Map<math::Log>];
        LOG_I8: (I8) -> I8 = sampled::lower_bytes::<sampled::Log, i8>, [Lookup];
        LOG_I16: (I16) -> I16 = sampled::lower_words::<sampled::Log>, [sampled::Interpolate];
    }
    Sin {
        SIN_F32: (F32) -> F32 = unary::lower::<math::Sin>, [Map<math::Sin>];
    }
    Cos {
        COS_F32: (F32) -> F32 = unary::lower::<math::Cos>, [Map<math::Cos>];
    }
    LogicalNot {
        LOGICAL_NOT: (BOOL) -> BOOL = unary::lower::<math::Not<Bool>>, [Map<math::Not<Bool>>];
    }
    Quantize {
        QUANTIZE_F32_I8: (F32) -> I8 = unary::lower::<quantize::Quantize<i8>>, [Map<quantize::Quantize<i8>>];
        QUANTIZE_F32_U8: (F32) -> U8 = unary::lower::<quantize::Quantize<u8>>, [Map<quantize::Quantize<u8>>];
        QUANTIZE_F32_I16: (F32) -> I16
            = unary::lower::<quantize::Quantize<i16>>, [Map<quantize::Quantize<i16>>];
        QUANTIZE_I8_I8: (I8) -> I8 = unary::lower_quantized::<Requantize<i8, i8>>, [Lookup];
        QUANTIZE_I8_U8: (I8) -> U8 = unary::lower_quantized::<Requantize<i8, u8>>, [Lookup];
        QUANTIZE_I8_I16: (I8) -> I16
            = unary::lower_quantized::<Requantize<i8, i16>>, [Map<Requantize<i8, i16>>];
        QUANTIZE_I8_I32: (I8) -> I32
            = unary::lower_quantized::<Requantize<i8, i32>>, [Map<Requantize<i8, i32>>];
        QUANTIZE_U8_I8: (U8) -> I8 = unary::lower_quantized::<Requantize<u8, i8>>, [Lookup];
        QUANTIZE_U8_U8: (U8) -> U8 = unary::lower_quantized::<Requantize<u8, u8>>, [Lookup];
        QUANTIZE_U8_I16: (U8) -> I16
            = unary::lower_quantized::<Requantize<u8, i16>>, [Map<Requantize<u8, i16>>];
        QUANTIZE_I16_I8: (I16) -> I8
            = unary::lower_quantized::<Requantize<i16, i8>>, [Map<Requantize<i16, i8>>];
        QUANTIZE_I16_I16: (I16) -> I16
            = unary::lower_quantized::<Requantize<i16, i16>>, [Map<Requantize<i16, i16>>];
        QUANTIZE_I16_I32: (I16) -> I32
            = unary::lower_quantized::<Requantize<i16, i32>>, [Map<Requantize<i16, i32>>];
        QUANTIZE_I32_I8: (I32) -> I8
            = unary::lower_quantized::<Requantize<i32, i8>>, [Map<Requantize<i32, i8>>];
        QUANTIZE_I32_I16: (I32) -> I16
            = unary::lower_quantized::<Requantize<i32, i16>>, [Map<Requantize<i32, i16>>];
    }
    Dequantize {
        DEQUANTIZE_I8: (I8) -> F32
            = dequantize::lower::<dequantize::Dequantize<i8>>, [Map<dequantize::Dequantize<i8>>, Contiguous];
        DEQUANTIZE_U8: (U8) -> F32
            = dequantize::lower::<dequantize::Dequantize<u8>>, [Map<dequantize::Dequantize<u8>>, Contiguous];
        DEQUANTIZE_I16: (I16) -> F32
            = dequantize::lower::<dequantize::Dequantize<i16>>, [Map<dequantize::Dequantize<i16>>, Contiguous];
        DEQUANTIZE_F16: (F16) -> F32
            = dequantize::lower::<math::WidenHalf>, [Map<math::WidenHalf>, Contiguous];
        DEQUANTIZE_CHANNELS: (WEIGHT_BYTES) -> F32
            = dequantize::lower_channels, [dequantize::Channels, products::int4::Unpack];
    }
    Real {
        REAL: (C64) -> F32 = unary::lower::<math::Real>, [Map<math::Real>];
    }
    Imag {
        IMAG: (C64) -> F32 = unary::lower::<math::Imag>, [Map<math::Imag>];
    }
    ComplexAbs {
        COMPLEX_ABS: (C64) -> F32 = unary::lower::<math::ComplexAbs>, [Map<math::ComplexAbs>];
    }
    Cast {
        CAST: (CAST_INPUTS) -> CAST_OUTPUTS = cast::lower, [copy::Contiguous, cast::Cast];
    }
}
