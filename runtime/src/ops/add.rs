//! ADD.

use super::activation::Bounds;
use super::binary::Function;
use super::prelude::*;
use crate::backend::Backend;
#[cfg(hosted)]
use crate::backend::host::{Combination, Pairwise};

/// An addition that can also update its left operand, as a convolution's epilogue does.
pub trait Accumulate<T: Plain>: Function<Options = AddOptions, In = T, Out = T> {
    fn accumulate(params: &Self::Params, _: Backend, left: &mut [T], right: &[T]) {
        left.iter_mut().zip(right).for_each(|(left, &right)| *left = Self::apply(params, *left, right));
    }
}

pub struct AddFloat;

impl Function for AddFloat {
    type Options = AddOptions;
    type Params = Bounds;
    type In = f32;
    type Out = f32;

    fn prepare(options: &AddOptions, _: [&TensorInfo; 2], output: &TensorInfo) -> Result<Bounds> {
        Bounds::new::<f32>(options.activation, output)
    }

    #[inline]
    fn apply(bounds: &Bounds, left: f32, right: f32) -> f32 {
        bounds.apply(left + right)
    }
}

impl Accumulate<f32> for AddFloat {}

plan_data! {
    /// Brings one input to a scale that both share.
    pub struct Term {
        pub zero_point: i32,
        pub multiplier: Multiplier,
    }

    pub struct AddParams {
        pub terms: [Term; 2],
        pub output: Term,
        pub bounds: Bounds,
    }
}

impl AddParams {
    /// How far inputs are shifted left first, to keep their precision.
    pub const fn headroom<T>() -> u32 {
        if size_of::<T>() == 1 { 20 } else { 15 }
    }

    pub fn new<T: Element>(
        activation: Activation,
        inputs: [&TensorInfo; 2],
        output: &TensorInfo,
    ) -> Result<Self> {
        let (left, right, result) = (inputs[0].affine()?, inputs[1].affine()?, output.affine()?);
        let shared_scale = 2.0 * f64::from(left.scale.max(right.scale));
        let term = |affine: Affine, ratio| {
            Multiplier::new(ratio).map(|multiplier| Term { zero_point: affine.zero_point, multiplier })
        };
        let input_term = |input: Affine| term(input, f64::from(input.scale) / shared_scale);
        Ok(Self {
            terms: [input_term(left)?, input_term(right)?],
            output: term(
                result,
                shared_scale / (f64::from(1 << Self::headroom::<T>()) * f64::from(result.scale)),
            )?,
            bounds: Bounds::new::<T>(activation, output)?,
        })
    }

    /// Input `side` on the shared scale.
    #[inline]
    pub fn term<T: Element>(&self, side: usize, value: T) -> i32 {
        let Term { zero_point, multiplier } = self.terms[side];
        multiplier.apply((value.to_i32() - zero_point) << Self::headroom::<T>())
    }

    /// The sum of two inputs.
    #[inline]
    pub fn apply<T: Element>(&self, left: T, right: T) -> T {
        self.finish(self.term(0, left).wrapping_add(self.term(1, right)))
    }

    /// A value on the shared scale as an output.
    #[inline]
    pub fn finish<T: Element>(&self, sum: i32) -> T {
        self.bounds.narrow(self.output.multiplier.apply(sum).wrapping_add(self.output.zero_point))
    }
}

/// Quantized addition.
pub struct Add<T>(PhantomData<T>);

impl<T: Element> Function for Add<T> {
    type Options = AddOptions;
    type Params = AddParams;
    type In = T;
    type Out = T;

    fn prepare(options: &AddOptions, inputs: [&TensorInfo; 2], output: &TensorInfo) -> Result<AddParams> {
        AddParams::new::<T>(options.activation, inputs, output)
    }

    #[inline]
    fn apply(params: &AddParams, left: T, right: T) -> T {
        params.apply(left, right)
    }

    #[inline]
    fn apply_all(params: &AddParams, backend: Backend, [left, right]: [&[T]; 2], output: &mut [T]) {
        backend.add(params, Some(left), right, output);
    }

    #[cfg(hosted)]
    fn pairwise(&AddParams { terms: [left, right], output, bounds }: &AddParams) -> Option<Pairwise> {
        let (terms, sum) =
            ([left, right, output], Combination::Sum { headroom: AddParams::headroom::<T>(), sign: 1 });
        Pairwise::new::<T>(sum, terms.map(|term| term.zero_point), terms.map(|term| term.multiplier), bounds)
    }
}

impl Accumulate<i8> for Add<i8> {
    fn accumulate(params: &AddParams, backend: Backend, left: &mut [i8], right: &[i8]) {
        backend.add(params, None, right, left);
    }
}
