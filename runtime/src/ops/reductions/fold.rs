//! SUM and the REDUCE operators.

use crate::ops::activation::saturate;
use crate::ops::elementwise::arithmetic::{Add, Max, Min, Mul, Operation};
use crate::ops::number::{Integer, Number};
use crate::ops::prelude::*;
use crate::ops::products::numbers::scale_wide;
use crate::ops::reduce::{self, Reduce, Reduction};

/// An operation that can combine any number of elements.
pub trait Neutral {
    /// Whether the result is one of the operands, so that quantized values need no arithmetic.
    const PICKS: bool;

    /// The operand that changes nothing.
    fn neutral<T: Number>() -> T;
}

macro_rules! neutral {
    ($($operation:ty: $neutral:ident, $picks:literal;)*) => {$(
        impl Neutral for $operation {
            const PICKS: bool = $picks;

            fn neutral<T: Number>() -> T {
                T::$neutral
            }
        }
    )*};
}

neutral! {
    Add: ZERO, false;
    Mul: ONE, false;
    Max: LEAST, true;
    Min: GREATEST, true;
}

/// Combines elements with `O`.
pub struct With<O, T>(PhantomData<(O, T)>);

impl<O: Operation<T> + Neutral, T: Number> Reduction for With<O, T> {
    type Element = T;
    type Total = T;
    type Params = u32;

    fn prepare(input: &TensorInfo, output: &TensorInfo, _: usize) -> Result<u32> {
        if input.is_quantized() {
            refuse(!O::PICKS, "quantization of this type")?;
            require(
                input.affine() == output.affine(),
                "the input and the output differ in scale or zero point",
            )?;
        }
        Ok(0)
    }

    fn start(_: &u32) -> T {
        O::neutral()
    }

    fn add(_: &u32, total: T, value: T) -> T {
        O::apply(total, value)
    }

    #[inline(always)]
    fn add_all(_: &u32, total: T, values: &[T]) -> T {
        O::apply(total, T::fold(values, O::neutral(), O::apply))
    }

    fn finish(_: &u32, total: T) -> T {
        total
    }
}

/// The routine of [`lower`].
pub type Fold<O, T> = Reduce<With<O, T>>;

pub fn lower<O: Operation<T> + Neutral, T: Number>(
    options: &ReduceOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    reduce::lower::<With<O, T>>(options, node, plan)
}

plan_data! {
    pub struct ProductParams {
        zero_points: [i32; 2],
        /// Applied after each multiplication, so that the product stays in range.
        multiplier: Multiplier,
    }
}

/// The quantized product.
pub struct Product<T>(PhantomData<T>);

impl<T: Element> Reduction for Product<T> {
    type Element = T;
    type Total = Option<i32>;
    type Params = ProductParams;

    fn prepare(input: &TensorInfo, output: &TensorInfo, count: usize) -> Result<ProductParams> {
        refuse(count == 0, "a quantized product of no elements")?;
        let (input, output) = (input.affine()?, output.affine()?);
        let multiplier =
            Multiplier::new(f64::from(input.scale) / libm::pow(output.scale.into(), 1.0 / count as f64))?;
        Ok(ProductParams { zero_points: [input.zero_point, output.zero_point], multiplier })
    }

    fn start(_: &ProductParams) -> Option<i32> {
        None
    }

    fn add(params: &ProductParams, total: Option<i32>, value: T) -> Option<i32> {
        let factor = value.to_i32() - params.zero_points[0];
        Some(
            total.map_or(factor, |total| scale_wide(i64::from(total) * i64::from(factor), params.multiplier)),
        )
    }

    fn finish(params: &ProductParams, total: Option<i32>) -> T {
        saturate(
            scale_wide(total.unwrap_or(0).into(), params.multiplier).saturating_add(params.zero_points[1]),
        )
    }
}

/// The mean of integers that have no scale, rounded towards zero.
pub struct IntegerMean<T>(PhantomData<T>);

impl<T: Integer> Reduction for IntegerMean<T> {
    type Element = T;
    type Total = i64;
    type Params = u32;

    fn prepare(input: &TensorInfo, _: &TensorInfo, count: usize) -> Result<u32> {
        refuse(input.is_quantized(), "quantization of this type").map(|()| count.max(1) as u32)
    }

    fn start(_: &u32) -> i64 {
        0
    }

    fn add(_: &u32, total: i64, value: T) -> i64 {
        total.wrapping_add(value.widen())
    }

    fn finish(&count: &u32, total: i64) -> T {
        T::wrap(total / i64::from(count))
    }
}
