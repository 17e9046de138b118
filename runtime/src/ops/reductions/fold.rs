//! SUM and the REDUCE operators.

use crate::ops::elementwise::arithmetic::{Add, Max, Min, Mul, Operation};
use crate::ops::number::{Integer, Number};
use crate::ops::prelude::*;
use crate::ops::reduce::{self, Reduce, Reduction, SumParams};

/// An operation that a value leaves unchanged.
pub trait Neutral {
    /// Whether the result is one of the operands, so that quantized values need no arithmetic.
    const PICKS: bool = false;

    /// Which of zero, one, the least value and the greatest it is.
    const NEUTRAL: usize;
}

impl Neutral for Add {
    const NEUTRAL: usize = 0;
}

impl Neutral for Mul {
    const NEUTRAL: usize = 1;
}

impl Neutral for Max {
    const PICKS: bool = true;
    const NEUTRAL: usize = 2;
}

impl Neutral for Min {
    const PICKS: bool = true;
    const NEUTRAL: usize = 3;
}

/// Combines elements with `O`.
pub struct With<O, T>(PhantomData<(O, T)>);

impl<O: Operation<T> + Neutral, T: Number> Reduction for With<O, T> {
    type Element = T;
    type Total = T;
    type Params = u32;
    const START: T = [T::ZERO, T::ONE, T::LEAST, T::GREATEST][O::NEUTRAL];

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

    fn add(total: T, value: T) -> T {
        O::apply(total, value)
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

/// The quantized sum.
pub struct Sum<T>(PhantomData<T>);

impl<T: Element> Reduction for Sum<T> {
    type Element = T;
    type Total = i32;
    type Params = SumParams;
    const START: i32 = 0;

    fn prepare(input: &TensorInfo, output: &TensorInfo, count: usize) -> Result<SumParams> {
        SumParams::new(input, output, count)
    }

    fn add(total: i32, value: T) -> i32 {
        total.wrapping_add(value.to_i32())
    }

    fn finish(params: &SumParams, total: i32) -> T {
        params.finish(total)
    }
}

/// The mean of integers that have no scale, rounded towards zero.
pub struct IntegerMean<T>(PhantomData<T>);

impl<T: Integer> Reduction for IntegerMean<T> {
    type Element = T;
    type Total = i64;
    type Params = u32;
    const START: i64 = 0;

    fn prepare(input: &TensorInfo, _: &TensorInfo, count: usize) -> Result<u32> {
        refuse(input.is_quantized(), "quantization of this type").map(|()| count.max(1) as u32)
    }

    fn add(total: i64, value: T) -> i64 {
        total.wrapping_add(value.widen())
    }

    fn finish(&count: &u32, total: i64) -> T {
        T::wrap(total / i64::from(count))
    }
}
