//! Functions of one element or several.

use super::prelude::*;
use crate::ops::binary::Binary;
use crate::ops::copy::Contiguous;
use crate::ops::elementwise::arithmetic::*;
use crate::ops::elementwise::compare::{Scaled, Stored};
use crate::ops::elementwise::curves::On;
use crate::ops::elementwise::domain::Check;
use crate::ops::elementwise::*;
use crate::ops::number::{Bool, Long};
use crate::ops::quantize::Requantize;
use crate::ops::reductions::fold;
use crate::ops::unary::{Lookup, Map};

pub(super) mod types {
    use super::{TensorType, Types};

    pub const BOOL: Types = Types::of(&[TensorType::Bool]);
    pub const C64: Types = Types::of(&[TensorType::Complex64]);
    pub const F16: Types = Types::of(&[TensorType::Float16]);
    pub const WEIGHT_BYTES: Types = Types::of(&[TensorType::Int8, TensorType::Uint8, TensorType::Int4]);
    pub const I16: Types = Types::of(&[TensorType::Int16]);
    pub const I32: Types = Types::of(&[TensorType::Int32]);
    pub const I64: Types = Types::of(&[TensorType::Int64]);
    pub const INDEX: Types = Types::of(&[TensorType::Int16, TensorType::Int32, TensorType::Int64]);
    pub const WIDE_INDEX: Types = Types::of(&[TensorType::Int32, TensorType::Int64]);
}
use types::*;

const CAST_OUTPUTS: Types = {
    use TensorType::{Bool, *};
    Types::of(&[Bool, Int8, Uint8, Int16, Uint16, Int32, Uint32, Int64, Float32, Complex64])
};
const CAST_INPUTS: Types = {
    use TensorType::{Bool, *};
    Types::of(&[Bool, Int8, Uint8, Int16, Uint16, Int32, Uint32, Int64, Float16, Float32, Complex64])
};

kernels! {
    Add {
        ADD_I8: (I8, I8) -> I8 = binary::lower::<add::Add<i8>>, [Binary<add::Add<i8>>];
        ADD_U8: (U8, U8) -> U8 = binary::lower::<add::Add<u8>>, [Binary<add::Add<u8>>];
        ADD_I16: (I16, I16) -> I16 = binary::lower::<add::Add<i16>>, [Binary<add::Add<i16>>];
        ADD_F32: (F32, F32) -> F32 = binary::lower::<add::AddFloat>, [Binary<add::AddFloat>];
        ADD_I32: (I32, I32) -> I32 = lower_integer::<Add, i32>, [Apply<Add, i32>];
        ADD_I64: (I64, I64) -> I64 = lower_integer::<Add, Long>, [Apply<Add, Long>];
    }
    Sub {
        SUB_F32: (F32, F32) -> F32 = lower::<Sub, f32>, [Apply<Sub, f32>];
        SUB_I32: (I32, I32) -> I32 = lower_integer::<Sub, i32>, [Apply<Sub, i32>];
        SUB_I64: (I64, I64) -> I64 = lower_integer::<Sub, Long>, [Apply<Sub, Long>];
        SUB_I8: (I8, I8) -> I8 = binary::lower::<scaled::Difference<i8>>, [Binary<scaled::Difference<i8>>];
        SUB_U8: (U8, U8) -> U8 = binary::lower::<scaled::Difference<u8>>, [Binary<scaled::Difference<u8>>];
        SUB_I16: (I16, I16) -> I16
            = binary::lower::<scaled::Difference<i16>>, [Binary<scaled::Difference<i16>>];
    }
    Mul {
        MUL_I8: (I8, I8) -> I8 = binary::lower::<mul::Mul<i8>>, [Binary<mul::Mul<i8>>];
        MUL_U8: (U8, U8) -> U8 = binary::lower::<mul::Mul<u8>>, [Binary<mul::Mul<u8>>];
        MUL_I16: (I16, I16) -> I16 = binary::lower::<mul::Mul<i16>>, [Binary<mul::Mul<i16>>];
        MUL_F32: (F32, F32) -> F32 = lower::<Mul, f32>, [Apply<Mul, f32>];
        MUL_I32: (I32, I32) -> I32 = lower_integer::<Mul, i32>, [Apply<Mul, i32>];
        MUL_I64: (I64, I64) -> I64 = lower_integer::<Mul, Long>, [Apply<Mul, Long>];
    }
    Div {
        DIV_F32: (F32, F32) -> F32 = lower::<Div, f32>, [Apply<Div, f32>];
        DIV_I32: (I32, I32) -> I32 = lower_integer::<Div, i32>, [Apply<Div, i32>, Check<i32>];
        DIV_I64: (I64, I64) -> I64 = lower_integer::<Div, Long>, [Apply<Div, Long>, Check<Long>];
        DIV_I8: (I8, I8) -> I8 = binary::lower::<scaled::Quotient<i8>>, [Binary<scaled::Quotient<i8>>];
        DIV_U8: (U8, U8) -> U8 = binary::lower::<scaled::Quotient<u8>>, [Binary<scaled::Quotient<u8>>];
        DIV_I16: (I16, I16) -> I16 = binary::lower::<scaled::Quotient<i16>>, [Binary<scaled::Quotient<i16>>];
    }
    FloorDiv {
        FLOOR_DIV_F32: (F32, F32) -> F32 = lower::<FloorDiv, f32>, [Apply<FloorDiv, f32>];
        FLOOR_DIV_I32: (I32, I32) -> I32 = lower_integer::<FloorDiv, i32>, [Apply<FloorDiv, i32>, Check<i32>];
        FLOOR_DIV_I64: (I64, I64) -> I64
            = lower_integer::<FloorDiv, Long>, [Apply<FloorDiv, Long>, Check<Long>];
    }
    FloorMod {
        FLOOR_MOD_F32: (F32, F32) -> F32 = lower::<FloorMod, f32>, [Apply<FloorMod, f32>];
        FLOOR_MOD_I32: (I32, I32) -> I32 = lower_integer::<FloorMod, i32>, [Apply<FloorMod, i32>, Check<i32>];
        FLOOR_MOD_I64: (I64, I64) -> I64
            = lower_integer::<FloorMod, Long>, [Apply<FloorMod, Long>, Check<Long>];
    }
    Pow {
        POW_F32: (F32, F32) -> F32 = lower::<Pow, f32>, [Apply<Pow, f32>];
        POW_I32: (I32, I32) -> I32 = lower_integer::<Pow, i32>, [Apply<Pow, i32>, Check<i32>];
        POW_I64: (I64, I64) -> I64 = lower_integer::<Pow, Long>, [Apply<Pow, Long>, Check<Long>];
    }
    SquaredDifference {
        SQUARED_DIFFERENCE_F32: (F32, F32) -> F32
            = lower::<SquaredDifference, f32>, [Apply<SquaredDifference, f32>];
        SQUARED_DIFFERENCE_I32: (I32, I32) -> I32
            = lower_integer::<SquaredDifference, i32>, [Apply<SquaredDifference, i32>];
        SQUARED_DIFFERENCE_I64: (I64, I64) -> I64
            = lower_integer::<SquaredDifference, Long>, [Apply<SquaredDifference, Long>];
        SQUARED_DIFFERENCE_I8: (I8, I8) -> I8
            = binary::lower::<scaled::DifferenceSquared<i8>>, [Binary<scaled::DifferenceSquared<i8>>];
        SQUARED_DIFFERENCE_I16: (I16, I16) -> I16
            = binary::lower::<scaled::DifferenceSquared<i16>>, [Binary<scaled::DifferenceSquared<i16>>];
    }
    Maximum {
        MAXIMUM_F32: (F32, F32) -> F32 = lower::<Max, f32>, [Apply<Max, f32>];
        MAXIMUM_I8: (I8, I8) -> I8 = lower::<Max, i8>, [Apply<Max, i8>];
        MAXIMUM_U8: (U8, U8) -> U8 = lower::<Max, u8>, [Apply<Max, u8>];
        MAXIMUM_I16: (I16, I16) -> I16 = lower::<Max, i16>, [Apply<Max, i16>];
        MAXIMUM_I32: (I32, I32) -> I32 = lower::<Max, i32>, [Apply<Max, i32>];
        MAXIMUM_I64: (I64, I64) -> I64 = lower::<Max, Long>, [Apply<Max, Long>];
    }
    Minimum {
        MINIMUM_F32: (F32, F32) -> F32 = lower::<Min, f32>, [Apply<Min, f32>];
        MINIMUM_I8: (I8, I8) -> I8 = lower::<Min, i8>, [Apply<Min, i8>];
        MINIMUM_U8: (U8, U8) -> U8 = lower::<Min, u8>, [Apply<Min, u8>];
        MINIMUM_I16: (I16, I16) -> I16 = lower::<Min, i16>, [Apply<Min, i16>];
        MINIMUM_I32: (I32, I32) -> I32 = lower::<Min, i32>, [Apply<Min, i32>];
        MINIMUM_I64: (I64, I64) -> I64 = lower::<Min, Long>, [Apply<Min, Long>];
    }
    Prelu {
        PRELU_F32: (F32, F32) -> F32 = lower::<Prelu, f32>, [Apply<Prelu, f32>];
        PRELU_I8: (I8, I8) -> I8 = binary::lower::<scaled::Sloped<i8>>, [Binary<scaled::Sloped<i8>>];
        PRELU_U8: (U8, U8) -> U8 = binary::lower::<scaled::Sloped<u8>>, [Binary<scaled::Sloped<u8>>];
        PRELU_I16: (I16, I16) -> I16 = binary::lower::<scaled::Sloped<i16>>, [Binary<scaled::Sloped<i16>>];
        PRELU_I16_I8: (I16, I8) -> I16
            = scaled::lower_narrow_slopes, [cast::Cast, Binary<scaled::Sloped<i16>>];
    }
    Atan2 {
        ATAN2_F32: (F32, F32) -> F32 = lower::<Atan2, f32>, [Apply<Atan2, f32>];
    }
    AddN {
        ADD_N_F32: (F32) -> F32 = sum::lower::<fold::With<Add, f32>>, [sum::AddAll<fold::With<Add, f32>>];
        ADD_N_I32: (I32) -> I32 = sum::lower::<fold::With<Add, i32>>, [sum::AddAll<fold::With<Add, i32>>];
        ADD_N_I64: (I64) -> I64 = sum::lower::<fold::With<Add, Long>>, [sum::AddAll<fold::With<Add, Long>>];
        ADD_N_I8: (I8) -> I8 = sum::lower::<sum::Int8>, [sum::AddAll<sum::Int8>];
    }
    LogicalAnd {
        LOGICAL_AND: (BOOL, BOOL) -> BOOL = lower::<Min, Bool>, [Apply<Min, Bool>];
    }
    LogicalOr {
        LOGICAL_OR: (BOOL, BOOL) -> BOOL = lower::<Max, Bool>, [Apply<Max, Bool>];
    }
    Equal {
        EQUAL_F32: (F32, F32) -> BOOL = compare::lower::<Stored<f32>>, [Binary<Stored<f32>>];
        EQUAL_I16: (I16, I16) -> BOOL = compare::lower::<Stored<i16>>, [Binary<Stored<i16>>];
        EQUAL_I32: (I32, I32) -> BOOL = compare::lower::<Stored<i32>>, [Binary<Stored<i32>>];
        EQUAL_I64: (I64, I64) -> BOOL = compare::lower::<Stored<Long>>, [Binary<Stored<Long>>];
        EQUAL_I8: (I8, I8) -> BOOL = compare::lower::<Scaled<i8>>, [Binary<Scaled<i8>>];
        EQUAL_U8: (U8, U8) -> BOOL = compare::lower::<Scaled<u8>>, [Binary<Scaled<u8>>];
        EQUAL_BOOL: (BOOL, BOOL) -> BOOL = compare::lower::<Stored<Bool>>, [Binary<Stored<Bool>>];
    }
    NotEqual {
        NOT_EQUAL_F32: (F32, F32) -> BOOL = compare::lower::<Stored<f32>>, [Binary<Stored<f32>>];
        NOT_EQUAL_I16: (I16, I16) -> BOOL = compare::lower::<Stored<i16>>, [Binary<Stored<i16>>];
        NOT_EQUAL_I32: (I32, I32) -> BOOL = compare::lower::<Stored<i32>>, [Binary<Stored<i32>>];
        NOT_EQUAL_I64: (I64, I64) -> BOOL = compare::lower::<Stored<Long>>, [Binary<Stored<Long>>];
        NOT_EQUAL_I8: (I8, I8) -> BOOL = compare::lower::<Scaled<i8>>, [Binary<Scaled<i8>>];
        NOT_EQUAL_U8: (U8, U8) -> BOOL = compare::lower::<Scaled<u8>>, [Binary<Scaled<u8>>];
        NOT_EQUAL_BOOL: (BOOL, BOOL) -> BOOL = compare::lower::<Stored<Bool>>, [Binary<Stored<Bool>>];
    }
    Less {
        LESS_F32: (F32, F32) -> BOOL = compare::lower::<Stored<f32>>, [Binary<Stored<f32>>];
        LESS_I16: (I16, I16) -> BOOL = compare::lower::<Stored<i16>>, [Binary<Stored<i16>>];
        LESS_I32: (I32, I32) -> BOOL = compare::lower::<Stored<i32>>, [Binary<Stored<i32>>];
        LESS_I64: (I64, I64) -> BOOL = compare::lower::<Stored<Long>>, [Binary<Stored<Long>>];
        LESS_I8: (I8, I8) -> BOOL = compare::lower::<Scaled<i8>>, [Binary<Scaled<i8>>];
        LESS_U8: (U8, U8) -> BOOL = compare::lower::<Scaled<u8>>, [Binary<Scaled<u8>>];
    }
    LessEqual {
        LESS_EQUAL_F32: (F32, F32) -> BOOL = compare::lower::<Stored<f32>>, [Binary<Stored<f32>>];
        LESS_EQUAL_I16: (I16, I16) -> BOOL = compare::lower::<Stored<i16>>, [Binary<Stored<i16>>];
        LESS_EQUAL_I32: (I32, I32) -> BOOL = compare::lower::<Stored<i32>>, [Binary<Stored<i32>>];
        LESS_EQUAL_I64: (I64, I64) -> BOOL = compare::lower::<Stored<Long>>, [Binary<Stored<Long>>];
        LESS_EQUAL_I8: (I8, I8) -> BOOL = compare::lower::<Scaled<i8>>, [Binary<Scaled<i8>>];
        LESS_EQUAL_U8: (U8, U8) -> BOOL = compare::lower::<Scaled<u8>>, [Binary<Scaled<u8>>];
    }
    Greater {
        GREATER_F32: (F32, F32) -> BOOL = compare::lower::<Stored<f32>>, [Binary<Stored<f32>>];
        GREATER_I16: (I16, I16) -> BOOL = compare::lower::<Stored<i16>>, [Binary<Stored<i16>>];
        GREATER_I32: (I32, I32) -> BOOL = compare::lower::<Stored<i32>>, [Binary<Stored<i32>>];
        GREATER_I64: (I64, I64) -> BOOL = compare::lower::<Stored<Long>>, [Binary<Stored<Long>>];
        GREATER_I8: (I8, I8) -> BOOL = compare::lower::<Scaled<i8>>, [Binary<Scaled<i8>>];
        GREATER_U8: (U8, U8) -> BOOL = compare::lower::<Scaled<u8>>, [Binary<Scaled<u8>>];
    }
    GreaterEqual {
        GREATER_EQUAL_F32: (F32, F32) -> BOOL = compare::lower::<Stored<f32>>, [Binary<Stored<f32>>];
        GREATER_EQUAL_I16: (I16, I16) -> BOOL = compare::lower::<Stored<i16>>, [Binary<Stored<i16>>];
        GREATER_EQUAL_I32: (I32, I32) -> BOOL = compare::lower::<Stored<i32>>, [Binary<Stored<i32>>];
        GREATER_EQUAL_I64: (I64, I64) -> BOOL = compare::lower::<Stored<Long>>, [Binary<Stored<Long>>];
        GREATER_EQUAL_I8: (I8, I8) -> BOOL = compare::lower::<Scaled<i8>>, [Binary<Scaled<i8>>];
        GREATER_EQUAL_U8: (U8, U8) -> BOOL = compare::lower::<Scaled<u8>>, [Binary<Scaled<u8>>];
    }
    Select {
        SELECT: (BOOL, ANY) -> ANY = select::lower::<true>, [select::Select];
    }
    SelectV2 {
        SELECT_V2: (BOOL, ANY) -> ANY = select::lower::<false>, [select::Select];
    }
    Logistic {
        LOGISTIC_I8: (I8) -> I8 = sigmoid::lower_logistic, [Lookup];
        LOGISTIC_F32: (F32) -> F32 = unary::lower::<sigmoid::Logistic>, [Map<sigmoid::Logistic>];
        LOGISTIC_I16: (I16) -> I16
            = unary::lower::<sigmoid16::Sigmoid<false>>, [Map<sigmoid16::Sigmoid<false>>];
        LOGISTIC_U8: (U8) -> U8 = sampled::lower_bytes::<sigmoid::Logistic, u8>, [Lookup];
    }
    Tanh {
        TANH_I8: (I8) -> I8 = sigmoid::lower_tanh, [Lookup];
        TANH_F32: (F32) -> F32 = unary::lower::<sigmoid::Tanh>, [Map<sigmoid::Tanh>];
        TANH_I16: (I16) -> I16 = unary::lower::<sigmoid16::Sigmoid<true>>, [Map<sigmoid16::Sigmoid<true>>];
        TANH_U8: (U8) -> U8 = sampled::lower_bytes::<sigmoid::Tanh, u8>, [Lookup];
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
        GELU_I8: (I8) -> I8 = sampled::lower_bytes::<math::Gelu, i8>, [Lookup];
        GELU_U8: (U8) -> U8 = sampled::lower_bytes::<math::Gelu, u8>, [Lookup];
        GELU_I16: (I16) -> I16 = sampled::lower_words::<math::Gelu>, [sampled::Interpolate];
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
