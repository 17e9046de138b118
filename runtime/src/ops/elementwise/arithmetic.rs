//! Functions of two numbers that have no scales. Integers wrap.

use super::domain::{self, Domain};
use crate::ops::activation::{clamp, real_bounds};
use crate::ops::binary::{self, Binary, Function};
use crate::ops::number::{Integer, Number, greater, lesser};
use crate::ops::prelude::*;

/// A function of two `T`s.
pub trait Operation<T>: 'static {
    /// What the right operand is limited to.
    const DOMAIN: Option<Domain> = None;

    fn apply(left: T, right: T) -> T;
}

/// Declares operations by their float form and, if they have one, their form on int64.
macro_rules! operations {
    ($($name:ident: $float:expr $(, $integer:expr $(, $domain:ident)?)?;)*) => {$(
        pub struct $name;

        impl Operation<f32> for $name {
            #[inline]
            fn apply(left: f32, right: f32) -> f32 {
                const FUNCTION: fn(f32, f32) -> f32 = $float;
                FUNCTION(left, right)
            }
        }

        $(impl<T: Integer> Operation<T> for $name {
            $(const DOMAIN: Option<Domain> = Some(Domain::$domain);)?

            #[inline]
            fn apply(left: T, right: T) -> T {
                const FUNCTION: fn(i64, i64) -> i64 = $integer;
                T::wrap(FUNCTION(left.widen(), right.widen()))
            }
        })?
    )*};
}

operations! {
    Add: |a, b| a + b, i64::wrapping_add;
    Sub: |a, b| a - b, i64::wrapping_sub;
    Mul: |a, b| a * b, i64::wrapping_mul;
    Div: |a, b| a / b, |a, b| divide(a, b).0, NotZero;
    FloorDiv: |a, b| libm::floor(f64::from(a) / f64::from(b)) as f32, |a, b| floor_divide(a, b).0, NotZero;
    FloorMod: floor_remainder, |a, b| floor_divide(a, b).1, NotZero;
    Pow: libm::powf, power, NotNegative;
    SquaredDifference: |a, b| (a - b) * (a - b), |a, b| a.wrapping_sub(b).wrapping_pow(2);
    Prelu: |x, slope| if x >= 0.0 { x } else { x * slope };
    Atan2: libm::atan2f;
}

pub struct Max;

impl<T: Number> Operation<T> for Max {
    #[inline(always)]
    fn apply(left: T, right: T) -> T {
        greater(left, right)
    }
}

pub struct Min;

impl<T: Number> Operation<T> for Min {
    #[inline(always)]
    fn apply(left: T, right: T) -> T {
        lesser(left, right)
    }
}

/// The quotient towards zero, and the remainder.
fn divide(a: i64, b: i64) -> (i64, i64) {
    if b == 0 { (0, 0) } else { (a.wrapping_div(b), a.wrapping_rem(b)) }
}

/// The quotient rounded down, and the remainder, which has the divisor's sign.
fn floor_divide(a: i64, b: i64) -> (i64, i64) {
    let (quotient, rest) = divide(a, b);
    if rest != 0 && (rest < 0) != (b < 0) { (quotient - 1, rest + b) } else { (quotient, rest) }
}

fn floor_remainder(a: f32, b: f32) -> f32 {
    let rest = libm::fmodf(a, b);
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest }
}

fn power(base: i64, exponent: i64) -> i64 {
    let (high, low) = ((exponent >> 32) as u32, exponent as u32);
    base.wrapping_pow(1 << 16).wrapping_pow(1 << 16).wrapping_pow(high).wrapping_mul(base.wrapping_pow(low))
}

/// Options that may name an activation.
pub trait Fused {
    fn activation(&self) -> Activation;
}

impl Fused for () {
    fn activation(&self) -> Activation {
        Activation::None
    }
}

macro_rules! fused {
    ($($options:ty),*) => {$(
        impl Fused for $options {
            fn activation(&self) -> Activation {
                self.activation
            }
        }
    )*};
}
fused!(AddOptions, SubOptions, MulOptions, DivOptions);

/// `O`, and then an activation.
pub struct Clamped<O, T>(PhantomData<(O, T)>);

impl<O: Operation<T>, T: Number> Function for Clamped<O, T> {
    type Options = Activation;
    type Params = [T; 2];
    type In = T;
    type Out = T;

    fn prepare(activation: &Activation, _: [&TensorInfo; 2], _: &TensorInfo) -> Result<[T; 2]> {
        let (min, max) = real_bounds(*activation)?;
        Ok([min, max].map(T::nearest))
    }

    #[inline]
    fn apply(&[min, max]: &[T; 2], left: T, right: T) -> T {
        clamp(O::apply(left, right), min, max)
    }
}

/// The routine of [`lower`].
pub type Apply<O, T> = Binary<Clamped<O, T>>;

pub fn lower<O: Operation<T>, T: Number>(
    options: &impl Fused,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    binary::lower::<Clamped<O, T>>(&options.activation(), node, plan)
}

/// For integers that could be quantized, which would need other arithmetic.
pub fn lower_integer<O: Operation<T>, T: Integer>(
    options: &impl Fused,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    refuse(node.input(0)?.is_quantized() || node.input(1)?.is_quantized(), "quantization of this type")?;
    if let Some(domain) = O::DOMAIN {
        domain::check::<T>(domain, &node.input(1)?, plan)?;
    }
    lower::<O, T>(options, node, plan)
}

/// The slopes of a quantized PRELU may be narrower than its input.
pub fn prelu_shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    let input = inputs.input(0)?;
    outputs(input.dtype, input.shape.broadcast(&inputs.input(1)?.shape)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_division_takes_the_extremes() {
        assert_eq!(
            [floor_divide(-7, 2), floor_divide(7, -2), floor_divide(-7, -2)],
            [(-4, 1), (-4, -1), (3, -1)]
        );
        assert_eq!(floor_divide(i64::MIN, -1), (i64::MIN, 0));
        assert_eq!(<Div as Operation<i32>>::apply(i32::MIN, -1), i32::MIN);
        assert_eq!([power(3, 4), power(-1, i64::MAX), power(2, 1 << 32)], [81, -1, 0]);
    }
}
