//! Functions of two quantized values, other than ADD and MUL.

use super::cast;
#[cfg(hosted)]
use crate::backend::host::{Combination, Pairwise};
use crate::ops::activation::Bounds;
use crate::ops::add::AddParams;
use crate::ops::binary::{self, Function};
use crate::ops::prelude::*;

fn affines(inputs: [&TensorInfo; 2], output: &TensorInfo) -> Result<[Affine; 3]> {
    Ok([inputs[0].affine()?, inputs[1].affine()?, output.affine()?])
}

plan_data! {
    /// The zero points, and multipliers whose meaning is up to each function.
    pub struct ScaledParams {
        zero_points: [i32; 3],
        multipliers: [Multiplier; 3],
        bounds: Bounds,
    }
}

impl ScaledParams {
    fn new(affines: [Affine; 3], reals: [f64; 3], bounds: Bounds) -> Result<Self> {
        let [first, second, third] = reals.map(Multiplier::new);
        Ok(Self {
            zero_points: affines.map(|affine| affine.zero_point),
            multipliers: [first?, second?, third?],
            bounds,
        })
    }

    /// The steps of both inputs above their zero points.
    #[inline]
    fn centred<T: Element>(&self, left: T, right: T) -> [i32; 2] {
        [left.to_i32() - self.zero_points[0], right.to_i32() - self.zero_points[1]]
    }

    /// The difference of the inputs, each shifted left by `headroom` and scaled by its multiplier.
    #[inline]
    fn difference<T: Element>(&self, left: T, right: T, headroom: u32) -> i32 {
        let [left, right] = self.centred(left, right).map(|value| value << headroom);
        self.multipliers[0].apply(left).wrapping_sub(self.multipliers[1].apply(right))
    }

    #[inline]
    fn finish<T: Element>(&self, steps: i32) -> T {
        self.bounds.narrow(steps.saturating_add(self.zero_points[2]))
    }
}

/// Implements [`Function`] with [`ScaledParams`], given a function of the three scales for its multipliers.
macro_rules! scaled_function {
    ($name:ident($options:ty), |$left:ident, $right:ident, $output:ident| $reals:expr,
     |$params:ident, $a:ident, $b:ident| $steps:expr $(, $combination:expr)?) => {
        pub struct $name<T>(PhantomData<T>);

        impl<T: Element> Function for $name<T> {
            type Options = $options;
            type Params = ScaledParams;
            type In = T;
            type Out = T;

            fn prepare(
                options: &$options,
                inputs: [&TensorInfo; 2],
                output: &TensorInfo,
            ) -> Result<ScaledParams> {
                let affines = affines(inputs, output)?;
                let [$left, $right, $output] = affines.map(|affine| f64::from(affine.scale));
                let activation = super::arithmetic::Fused::activation(options);
                ScaledParams::new(affines, $reals, Bounds::new::<T>(activation, output)?)
            }

            #[inline]
            fn apply($params: &ScaledParams, $a: T, $b: T) -> T {
                $params.finish($steps)
            }

            $(#[cfg(hosted)]
            fn pairwise(params: &ScaledParams) -> Option<Pairwise> {
                Pairwise::new::<T>($combination, params.zero_points, params.multipliers, params.bounds)
            })?
        }
    };
}

scaled_function!(
    Difference(SubOptions),
    |left, right, output| {
        let (shared, unit) = (2.0 * left.max(right), f64::from(1 << AddParams::headroom::<T>()));
        [left / shared, right / shared, shared / (unit * output)]
    },
    |params, left, right| params.multipliers[2].apply(params.difference(
        left,
        right,
        AddParams::headroom::<T>()
    )),
    Combination::Sum { headroom: AddParams::headroom::<T>(), sign: -1 }
);

/// How far inputs can be shifted left before their difference is squared.
const fn square_headroom<T>() -> u32 {
    if size_of::<T>() == 1 { 7 } else { 0 }
}

scaled_function!(
    DifferenceSquared(()),
    |left, right, output| {
        let (shared, unit) = (2.0 * left.max(right), f64::from(1 << (2 * square_headroom::<T>())));
        [left / shared, right / shared, shared * shared / (unit * output)]
    },
    |params, left, right| {
        params.multipliers[2].apply(params.difference(left, right, square_headroom::<T>()).wrapping_pow(2))
    },
    Combination::SquaredDifference { headroom: square_headroom::<T>() }
);

scaled_function!(
    Quotient(DivOptions),
    |left, right, output| [left / (right * output), 0.0, 0.0],
    |params, left, right| divide(params.centred(left, right), params.multipliers[0])
);

/// A zero divisor, which rounding alone can cause, saturates as a float would. For a dividend near zero the
/// reference shifts by more than 31 bits, which is undefined, so this gives the true result there.
fn divide([dividend, divisor]: [i32; 2], scale: Multiplier) -> i32 {
    if divisor == 0 {
        return dividend.saturating_mul(i32::MAX);
    }
    let dividend = dividend * divisor.signum();
    let (reciprocal, shift) = fixed_point::reciprocal(divisor.abs(), 31);
    let headroom = (if dividend < 0 { !dividend } else { dividend }).leading_zeros() - 1;
    let quotient = fixed_point::multiply(dividend << headroom, reciprocal);
    match scale.shifted(-shift - headroom.cast_signed()) {
        scale if scale.right_shift >= 0 => scale.apply(quotient),
        _ => quotient.saturating_mul(i32::MAX),
    }
}

scaled_function!(
    Sloped(()),
    |input, slope, output| [input / output, input * slope / output, 0.0],
    |params, input, slope| match params.centred(input, slope) {
        [x, _] if x >= 0 => params.multipliers[0].apply(x),
        [x, slope] => params.multipliers[1].apply(x.wrapping_mul(slope)),
    },
    Combination::Sloped
);

/// PRELU of int16 values with int8 slopes, which are widened first.
pub fn lower_narrow_slopes(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let slopes = node.input(1)?;
    let widened = plan.temporary(slopes.elements() * size_of::<i16>())?;
    cast::convert(&slopes, &TensorInfo { dtype: TensorType::Int16, ..slopes }, widened, plan)?;
    binary::lower_on::<Sloped<i16>>(&(), Some([plan.value(&node.input(0)?)?, widened]), node, plan)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::activation::saturate;

    #[test]
    fn a_quotient_is_right_at_every_magnitude() {
        let scale = Multiplier::new(10.0).unwrap();
        assert_eq!([[7, 2], [-7, 2], [1, -255], [0, 1]].map(|pair| divide(pair, scale)), [35, -35, 0, 0]);
        assert_eq!([[3, 0], [-3, 0], [0, 0]].map(|pair| saturate::<i8>(divide(pair, scale))), [127, -128, 0]);
    }
}
