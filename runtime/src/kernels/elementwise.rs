//! Functions of one element.

use super::prelude::*;
use crate::ops::elementwise::*;
use crate::ops::number::{Bool, Long};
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
        LOGISTIC_F32: (F32) -> F32 = unary::lower::<sigmoid::Logistic>, [Map<sigmoid::Logistic>];
    }
    Tanh {
        TANH_I8: (I8) -> I8 = sigmoid::lower_tanh, [Lookup];
        TANH_F32: (F32) -> F32 = unary::lower::<sigmoid::Tanh>, [Map<sigmoid::Tanh>];
    }
    Relu {
        RELU_I8: (I8) -> I8 = relu::lower_relu, [Lookup];
        RELU_F32: (F32) -> F32 = unary::lower::<relu::Relu>, [Map<relu::Relu>];
    }
    Relu6 {
        RELU6_I8: (I8) -> I8 = relu::lower_relu6, [Lookup];
        RELU6_F32: (F32) -> F32 = unary::lower::<relu::Relu6>, [Map<relu::Relu6>];
    }
    ReluN1To1 {
        RELU_N1_TO_1_F32: (F32) -> F32 = unary::lower::<relu::ReluN1To1>, [Map<relu::ReluN1To1>];
    }
    Relu0To1 {
        RELU_0_TO_1_F32: (F32) -> F32 = unary::lower::<relu::Relu0To1>, [Map<relu::Relu0To1>];
    }
    LeakyRelu {
        LEAKY_RELU_F32: (F32) -> F32 = unary::lower::<math::LeakyRelu>, [Map<math::LeakyRelu>];
    }
    Elu {
        ELU_F32: (F32) -> F32 = unary::lower::<math::Elu>, [Map<math::Elu>];
    }
    Gelu {
        GELU_F32: (F32) -> F32 = unary::lower::<math::Gelu>, [Map<math::Gelu>];
    }
    HardSwish {
        HARD_SWISH_F32: (F32) -> F32 = unary::lower::<math::HardSwish>, [Map<math::HardSwish>];
    }
    Abs {
        ABS_F32: (F32) -> F32 = unary::lower::<math::Abs>, [Map<math::Abs>];
        ABS_I32: (I32) -> I32 = unary::lower::<math::IntegerAbs<i32>>, [Map<math::IntegerAbs<i32>>];
        ABS_I64: (I64) -> I64 = unary::lower::<math::IntegerAbs<Long>>, [Map<math::IntegerAbs<Long>>];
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
    }
    Rsqrt {
        RSQRT_F32: (F32) -> F32 = unary::lower::<math::Rsqrt>, [Map<math::Rsqrt>];
    }
    Exp {
        EXP_F32: (F32) -> F32 = unary::lower::<math::Exp>, [Map<math::Exp>];
    }
    Log {
        LOG_F32: (F32) -> F32 = unary::lower::<math::Log>, [Map<math::Log>];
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
        QUANTIZE_I8_I8: (I8) -> I8 = quantize::lower_bytes::<i8, i8>, [Lookup];
        QUANTIZE_I8_U8: (I8) -> U8 = quantize::lower_bytes::<i8, u8>, [Lookup];
        QUANTIZE_U8_I8: (U8) -> I8 = quantize::lower_bytes::<u8, i8>, [Lookup];
        QUANTIZE_U8_U8: (U8) -> U8 = quantize::lower_bytes::<u8, u8>, [Lookup];
    }
    Dequantize {
        DEQUANTIZE_I8: (I8) -> F32
            = unary::lower::<quantize::Dequantize<i8>>, [Map<quantize::Dequantize<i8>>];
        DEQUANTIZE_U8: (U8) -> F32
            = unary::lower::<quantize::Dequantize<u8>>, [Map<quantize::Dequantize<u8>>];
        DEQUANTIZE_I16: (I16) -> F32
            = unary::lower::<quantize::Dequantize<i16>>, [Map<quantize::Dequantize<i16>>];
        DEQUANTIZE_F16: (F16) -> F32 = unary::lower::<math::WidenHalf>, [Map<math::WidenHalf>];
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
