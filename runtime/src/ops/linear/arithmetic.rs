//! The number types of a linear layer, for each type of activation.

use super::{Filter, FilterParams, Layer, constant};
#[cfg(hosted)]
use crate::backend::host::{RowProduct, Vectors};
use crate::backend::{Backend, Job, Portable, Tile, Unit};
use crate::ops::activation::saturate;
use crate::ops::add::{Accumulate, Add, AddFloat};
use crate::ops::prelude::*;

/// An activation type, and how a layer computes with it.
pub trait Arithmetic: Element {
    type Weight: Element;
    /// An activation with its zero point taken off.
    type Centred: Element;
    /// A sum of products.
    type Sum: Plain + Default;

    /// [`Unit::multiply_vector`] on a host's vectors.
    #[cfg(hosted)]
    const ROW_PRODUCT: Option<RowProduct<Self>> = None;

    /// The sum that each channel starts from, once the layer is checked for what these numbers need.
    fn first_sums(layer: &Layer, plan: &mut PlanBuilder) -> Result<Span>;

    /// The filter of a matrix product, in the form that the back end is fastest with.
    fn lower_matrix(layer: &Layer, weights: Value, plan: &mut PlanBuilder) -> Result<FilterParams> {
        layer.lower::<Self>(weights, false, plan)
    }

    /// The same from a copy of the layer's weights in a faster form. Declines if there is none.
    fn lower_rearranged(_layer: &Layer, _plan: &mut PlanBuilder) -> Result<FilterParams> {
        Err(Cause::Declined)
    }

    fn centre(self, zero_point: i32) -> Self::Centred;
    fn multiply_add(sum: Self::Sum, value: Self::Centred, weight: Self::Weight) -> Self::Sum;

    /// `start` plus the products of centred `values` and `weights`, in whatever order is fastest.
    #[inline]
    fn dot<V: Copy>(
        start: Self::Sum,
        values: &[V],
        weights: &[Self::Weight],
        centre: impl Fn(V) -> Self::Centred,
    ) -> Self::Sum {
        values
            .iter()
            .zip(weights)
            .fold(start, |sum, (&value, &weight)| Self::multiply_add(sum, centre(value), weight))
    }

    /// The sum of `channel` on the output's scale, saturated. The activation's bounds are applied later.
    fn finish(sum: Self::Sum, filter: &Filter<Self>, channel: usize) -> Self;

    /// How `backend` tiles a matrix product of this type.
    fn tile(_backend: Backend) -> Tile {
        <Portable as Unit<Self>>::TILE
    }

    /// Runs `job` with the inner loops that `backend` has for this type.
    #[inline]
    fn dispatch(_backend: Backend, job: impl Job<Self>) {
        job.run::<Portable>();
    }
}

/// A type whose convolutions can add a residual to their result.
pub trait Residual: Arithmetic {
    type Add: Accumulate<Self>;
}

impl Residual for i8 {
    type Add = Add<i8>;
}

impl Residual for f32 {
    type Add = AddFloat;
}

impl Arithmetic for i8 {
    type Weight = i8;
    type Centred = i16;
    type Sum = i32;

    #[cfg(hosted)]
    const ROW_PRODUCT: Option<RowProduct<Self>> = Some(Vectors::multiply_int8);

    fn first_sums(layer: &Layer, plan: &mut PlanBuilder) -> Result<Span> {
        layer.require_centred_weights()?;
        layer.bias_in_place::<i32>(plan)
    }

    fn lower_matrix(layer: &Layer, weights: Value, plan: &mut PlanBuilder) -> Result<FilterParams> {
        // A product too thin for a tile is computed the other way round, where the zero point has no place.
        let is_thin = layer.channels() < 4 || layer.weights.elements() < 4 * layer.channels();
        let folds = is_thin || plan.backend().int8_tile().wants_folded_bias;
        constant::lower_maybe_folded(layer, weights, false, folds, plan)
    }

    fn lower_rearranged(layer: &Layer, plan: &mut PlanBuilder) -> Result<FilterParams> {
        constant::lower_rearranged(layer, plan)
    }

    #[inline]
    fn centre(self, zero_point: i32) -> i16 {
        i16::from(self).wrapping_sub(zero_point as i16)
    }

    #[inline]
    fn multiply_add(sum: i32, value: i16, weight: i8) -> i32 {
        sum.wrapping_add(i32::from(value) * i32::from(weight))
    }

    #[inline]
    fn finish(sum: i32, filter: &Filter<i8>, channel: usize) -> i8 {
        saturate(filter.scaling.multiplier(channel).apply(sum).wrapping_add(filter.scaling.zero_point))
    }

    fn tile(backend: Backend) -> Tile {
        backend.int8_tile()
    }

    #[inline]
    fn dispatch(backend: Backend, job: impl Job<i8>) {
        backend.run_int8(job);
    }
}

impl Arithmetic for f32 {
    type Weight = f32;
    type Centred = f32;
    type Sum = f32;

    #[cfg(hosted)]
    const ROW_PRODUCT: Option<RowProduct<Self>> = Some(Vectors::multiply_float);

    fn first_sums(layer: &Layer, plan: &mut PlanBuilder) -> Result<Span> {
        layer.bias_in_place::<f32>(plan)
    }

    #[inline]
    fn centre(self, _: i32) -> f32 {
        self
    }

    #[inline]
    fn multiply_add(sum: f32, value: f32, weight: f32) -> f32 {
        sum + value * weight
    }

    #[inline]
    fn dot<V: Copy>(start: f32, values: &[V], weights: &[f32], centre: impl Fn(V) -> f32) -> f32 {
        float_dot(start, values, weights, |value, weight| centre(value) * weight)
    }

    #[inline]
    fn finish(sum: f32, _: &Filter<f32>, _: usize) -> f32 {
        sum
    }

    fn tile(backend: Backend) -> Tile {
        backend.float_tile()
    }

    #[inline]
    fn dispatch(backend: Backend, job: impl Job<f32>) {
        backend.run_float(job);
    }
}

/// `start` plus the `product` of each value and its weight.
#[inline]
pub fn float_dot<V: Copy, W: Copy>(
    start: f32,
    values: &[V],
    weights: &[W],
    product: impl Fn(V, W) -> f32,
) -> f32 {
    // The compiler may not reorder a float sum, so it is split here for it to vectorize.
    const LANES: usize = 8;
    let ((values, last_values), (weights, last_weights)) =
        (values.as_chunks::<LANES>(), weights.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (values, weights) in values.iter().zip(weights) {
        sums = core::array::from_fn(|lane| sums[lane] + product(values[lane], weights[lane]));
    }
    let start = last_values
        .iter()
        .zip(last_weights)
        .fold(start, |sum, (&value, &weight)| sum + product(value, weight));
    let halves: [f32; LANES / 2] = core::array::from_fn(|lane| sums[lane] + sums[lane + LANES / 2]);
    start + ((halves[0] + halves[2]) + (halves[1] + halves[3]))
}
