//! Quantized MUL.

use super::activation::Bounds;
use super::binary::{Function, apply_each};
use super::prelude::*;
use crate::backend::Backend;
#[cfg(hosted)]
use crate::backend::host::{Combination, Pairwise};

plan_data! {
    pub struct MulParams {
        /// Of the inputs and of the output.
        zero_points: [i32; 3],
        multiplier: Multiplier,
        bounds: Bounds,
    }
}

/// Quantized multiplication.
pub struct Mul<T>(PhantomData<T>);

impl<T: Element> Function for Mul<T> {
    type Options = MulOptions;
    type Params = MulParams;
    type In = T;
    type Out = T;

    fn prepare(options: &MulOptions, inputs: [&TensorInfo; 2], output: &TensorInfo) -> Result<MulParams> {
        let (left, right, result) = (inputs[0].affine()?, inputs[1].affine()?, output.affine()?);
        Ok(MulParams {
            zero_points: [left.zero_point, right.zero_point, result.zero_point],
            multiplier: Multiplier::new(
                f64::from(left.scale) * f64::from(right.scale) / f64::from(result.scale),
            )?,
            bounds: Bounds::new::<T>(options.activation, output)?,
        })
    }

    #[inline]
    fn apply(params: &MulParams, left: T, right: T) -> T {
        let [left_zero, right_zero, zero_point] = params.zero_points;
        let product = (left.to_i32() - left_zero).wrapping_mul(right.to_i32() - right_zero);
        params.bounds.narrow(params.multiplier.apply(product).wrapping_add(zero_point))
    }

    fn apply_all(params: &MulParams, backend: Backend, inputs: [&[T]; 2], output: &mut [T]) {
        let &MulParams { zero_points, multiplier, bounds } = params;
        if T::TYPE != TensorType::Int8 || multiplier.right_shift < 1 {
            return apply_each::<Self>(params, inputs, output);
        }
        let inputs = inputs.map(bytemuck::must_cast_slice);
        backend.multiply_pairs(inputs, zero_points, multiplier, bytemuck::must_cast_slice_mut(output));
        backend.bound(bounds, output);
    }

    #[cfg(hosted)]
    fn pairwise(params: &MulParams) -> Option<Pairwise> {
        Pairwise::new::<T>(Combination::Product, params.zero_points, [params.multiplier; 3], params.bounds)
    }
}
