//! Functions of one number that has no scale.

use core::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::arithmetic;
use crate::ops::activation::clamp;
use crate::ops::number::{Integer, widen_half};
use crate::ops::prelude::*;
use crate::ops::real::{Math, WAVE_REACH};
use crate::ops::unary::{self, Function, float_functions, functions};

float_functions! {
    Abs: |_, x| x.abs();
    Neg: |_, x| -x;
    Sign: |_, x| f32::from(i8::from(x > 0.0) - i8::from(x < 0.0));
    Floor: Math::floor;
    Ceil: Math::ceil;
    Round: Math::round_ties_even;
    Square: |_, x| x * x;
    Sqrt: Math::sqrt;
    Rsqrt: |math, x| 1.0 / math.sqrt(x);
    Exp: Math::exp;
    Log: Math::log;
    Elu: |math, x| if x < 0.0 { math.exp_minus_one(x) } else { x };
    HardSwish: |_, x| x * clamp(x + 3.0, 0.0, 6.0) / 6.0;
    Cube: |_, x| x * x * x;
}

functions! {
    Real: [f32; 2] => f32 = |_, [real, _]| real;
    Imag: [f32; 2] => f32 = |_, [_, imaginary]| imaginary;
    ComplexAbs: [f32; 2] => f32 = |_, [real, imaginary]| libm::hypotf(real, imaginary);
    WidenHalf: u16 => f32 = |_, bits| widen_half(bits);
}

/// Lowers POW. Squares and cubes, as in normalizations and GELU, are a hundred times faster as products.
pub fn lower_power(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    match node.input(1)?.values::<f32>() {
        Ok([2.0]) => unary::lower::<Square>(&(), node, plan),
        Ok([3.0]) => unary::lower::<Cube>(&(), node, plan),
        _ => arithmetic::lower::<arithmetic::Pow, f32>(&(), node, plan),
    }
}

pub struct Wave<const IS_SINE: bool>;
pub type Sin = Wave<true>;
pub type Cos = Wave<false>;

impl<const IS_SINE: bool> Function for Wave<IS_SINE> {
    type Options = ();
    type Params = ();
    type In = f32;
    type Out = f32;

    fn prepare(_: &(), _: &TensorInfo, _: &TensorInfo) -> Result<()> {
        Ok(())
    }

    fn apply(_: &(), x: f32) -> f32 {
        if IS_SINE { libm::sinf(x) } else { libm::cosf(x) }
    }

    #[inline(always)]
    fn apply_with(math: Math, _: &(), x: f32) -> f32 {
        math.wave(x, IS_SINE)
    }

    #[inline(always)]
    fn needs_care(x: f32) -> bool {
        x.abs() > WAVE_REACH
    }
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
        Self::apply_with(Math::BASELINE, is_approximate, x)
    }

    #[inline(always)]
    fn apply_with(math: Math, is_approximate: &u32, x: f32) -> f32 {
        const SQRT_2_OVER_PI: f32 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
        let cubic = SQRT_2_OVER_PI * (x + 0.044715 * x * x * x);
        match (is_approximate, IS_FOR_TABLE) {
            (0, true) => 0.5 * x * libm::erfcf(x * -FRAC_1_SQRT_2),
            (0, false) => x * math.normal_below(x),
            (_, true) => 0.5 * x * (1.0 + libm::tanhf(cubic)),
            (_, false) => 0.5 * x * (1.0 + math.tanh(cubic)),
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
