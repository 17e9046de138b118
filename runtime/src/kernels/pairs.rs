//! Functions of two or more elements.

use super::prelude::*;
use crate::ops::binary::Binary;
use crate::ops::elementwise::arithmetic::*;
use crate::ops::elementwise::compare::{Scaled, Stored};
use crate::ops::elementwise::domain::Check;
use crate::ops::elementwise::*;
use crate::ops::number::{Bool, Long};
use crate::ops::reductions::fold;
use crate::ops::unary::Map;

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
        POW_F32: (F32, F32) -> F32 = math::lower_power, [Apply<Pow, f32>, Map<math::Square>, Map<math::Cube>];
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
        EQUAL_I16: (I16, I16) -> BOOL = compare::lower::<Scaled<i16>>, [Binary<Scaled<i16>>];
        EQUAL_I32: (I32, I32) -> BOOL = compare::lower::<Stored<i32>>, [Binary<Stored<i32>>];
        EQUAL_I64: (I64, I64) -> BOOL = compare::lower::<Stored<Long>>, [Binary<Stored<Long>>];
        EQUAL_I8: (I8, I8) -> BOOL = compare::lower::<Scaled<i8>>, [Binary<Scaled<i8>>];
        EQUAL_U8: (U8, U8) -> BOOL = compare::lower::<Scaled<u8>>, [Binary<Scaled<u8>>];
        EQUAL_BOOL: (BOOL, BOOL) -> BOOL = compare::lower::<Stored<Bool>>, [Binary<Stored<Bool>>];
    }
    NotEqual {
        NOT_EQUAL_F32: (F32, F32) -> BOOL = compare::lower::<Stored<f32>>, [Binary<Stored<f32>>];
        NOT_EQUAL_I16: (I16, I16) -> BOOL = compare::lower::<Scaled<i16>>, [Binary<Scaled<i16>>];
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
}
