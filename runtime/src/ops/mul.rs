//! Quantized MUL.

use zerocopy::{IntoBytes, transmute_mut, transmute_ref};

use super::activation::Bounds;
use super::binary::{Function, apply_each};
use super::prelude::*;
use crate::backend::Backend;
#[cfg(hosted)]
use crate::backend::host::{Combination, Pairwise};

plan_data! {
    pub struct MulParams {
        input_zero_points: [i32; 2],
        multiplier: Multiplier,
        zero_point: i32,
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
            input_zero_points: [left.zero_point, right.zero_point],
            multiplier: Multiplier::new(
                f64::from(left.scale) * f64::from(right.scale) / f64::from(result.scale),
            )?,
            zero_point: result.zero_point,
            bounds: Bounds::new::<T>(options.activation, output)?,
        })
    }

    #[inline]
    fn apply(params: &MulParams, left: T, right: T) -> T {
        let [left_zero, right_zero] = params.input_zero_points;
        let product = (left.to_i32() - left_zero).wrapping_mul(right.to_i32() - right_zero);
        params.bounds.narrow(params.multiplier.apply(product).wrapping_add(params.zero_point))
    }

    fn apply_all(params: &MulParams, backend: Backend, inputs: [&[T]; 2], output: &mut [T]) {
        let &MulParams { input_zero_points: [left, right], multiplier, zero_point, bounds } = params;
        let zero_points = [left, right, zero_point];
        #[cfg(hosted)]
        if (Pairwise { combination: Combination::Product, zero_points, multipliers: [multiplier; 3], bounds })
            .try_apply(backend, inputs, output)
        {
            return;
        }
        if T::TYPE != TensorType::Int8 || multiplier.right_shift < 1 {
            return apply_each::<Self>(params, inputs, output);
        }
        let inputs = inputs.map(|input| transmute_ref!(input.as_bytes()));
        backend.multiply_pairs(inputs, zero_points, multiplier, transmute_mut!(output.as_mut_bytes()));
        backend.bound(bounds, output);
    }
}
