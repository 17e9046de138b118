//! Functions of one number that has no scale.

use core::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use crate::ops::activation::clamp;
use crate::ops::number::{Integer, widen_half};
use crate::ops::prelude::*;
use crate::ops::real;
use crate::ops::unary::{Function, float_functions, functions};

float_functions! {
    Abs: f32::abs;
    Neg: |x| -x;
    Sign: |x| f32::from(i8::from(x > 0.0) - i8::from(x < 0.0));
    Floor: libm::floorf;
    Ceil: libm::ceilf;
    Round: libm::roundevenf;
    Square: |x| x * x;
    Sqrt: libm::sqrtf;
    Rsqrt: |x| 1.0 / libm::sqrtf(x);
    Exp: real::exp;
    Log: libm::logf;
    Sin: libm::sinf;
    Cos: libm::cosf;
    Elu: |x| if x < 0.0 { real::exp_minus_one(x) } else { x };
    HardSwish: |x| x * clamp(x + 3.0, 0.0, 6.0) / 6.0;
}

functions! {
    Real: [f32; 2] => f32 = |[real, _]| real;
    Imag: [f32; 2] => f32 = |[_, imaginary]| imaginary;
    ComplexAbs: [f32; 2] => f32 = |[real, imaginary]| libm::hypotf(real, imaginary);
    WidenHalf: u16 => f32 = widen_half;
}

pub struct LeakyRelu;

impl Function for LeakyRelu {
    type Options = LeakyReluOptions;
    type Params = f32;
    type In = f32;
    type Out = f32;
    const COST: usize = 10;

    fn prepare(options: &LeakyReluOptions, _: &TensorInfo, _: &TensorInfo) -> Result<f32> {
        Ok(options.alpha)
    }

    #[inline]
    fn apply(slope: &f32, x: f32) -> f32 {
        if x > 0.0 { x } else { x * slope }
    }
}

/// If it `IS_FOR_TABLE`, it has the reference's last bits too, at several times the cost.
pub struct Gelu<const IS_FOR_TABLE: bool = false>;

impl<const IS_FOR_TABLE: bool> Function for Gelu<IS_FOR_TABLE> {
    type Options = GeluOptions;
    type Params = u32;
    type In = f32;
    type Out = f32;
    const COST: usize = 150;

    fn prepare(options: &GeluOptions, _: &TensorInfo, _: &TensorInfo) -> Result<u32> {
        Ok(options.approximate.into())
    }

    #[inline(always)]
    fn apply(is_approximate: &u32, x: f32) -> f32 {
        const SQRT_2_OVER_PI: f32 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
        let (scaled, cubic) = (x * -FRAC_1_SQRT_2, SQRT_2_OVER_PI * (x + 0.044715 * x * x * x));
        0.5 * x
            * match (is_approximate, IS_FOR_TABLE) {
                (0, true) => libm::erfcf(scaled),
                (0, false) => real::erfc(scaled),
                (_, true) => 1.0 + libm::tanhf(cubic),
                (_, false) => 1.0 + real::tanh(cubic),
            }
    }
}

/// Declares functions of an integer of any width by their form on int64.
macro_rules! integer_functions {
    ($($name:ident: $function:expr;)*) => {$(
        pub struct $name<T>(PhantomData<T>);

        impl<T: Integer> Function for $name<T> {
            type Options = ();
            type Params = ();
            type In = T;
            type Out = T;
            const COST: usize = 10;

            fn prepare(_: &(), input: &TensorInfo, _: &TensorInfo) -> Result<()> {
                only_if(!input.is_quantized())
            }

            fn apply(_: &(), value: T) -> T {
                const FUNCTION: fn(i64) -> i64 = $function;
                T::wrap(FUNCTION(value.widen()))
            }
        }
    )*};
}

integer_functions! {
    IntegerAbs: i64::wrapping_abs;
    IntegerNeg: i64::wrapping_neg;
    IntegerSign: i64::signum;
    Not: |x| (x == 0).into();
}
