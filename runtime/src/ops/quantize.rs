//! QUANTIZE.

use super::activation::clamp;
use super::prelude::*;
use super::unary::Function;

pub fn shape(_: &(), inputs: &dyn Inputs, outputs: Outputs) -> Result<()> {
    outputs(TensorType::Int8, inputs.input(0)?.shape)
}

pub struct Quantize<T>(PhantomData<T>);

impl<T: Element> Function for Quantize<T> {
    type Options = ();
    type Params = Affine;
    type In = f32;
    type Out = T;

    fn prepare(_: &(), _: &TensorInfo, output: &TensorInfo) -> Result<Affine> {
        output.affine()
    }

    #[inline(always)]
    fn apply(affine: &Affine, real: f32) -> T {
        affine.quantize(real)
    }
}

plan_data! {
    /// A change of scale and zero point, and limits on the result.
    pub struct Rescaling {
        pub zero_points: [i32; 2],
        pub multiplier: Multiplier,
        pub limits: [i32; 2],
    }
}

/// Changes the scale, the zero point or the type of quantized values.
pub struct Requantize<In, Out>(PhantomData<(In, Out)>);

impl<In: Element, Out: Element> Function for Requantize<In, Out> {
    type Options = ();
    type Params = Rescaling;
    type In = In;
    type Out = Out;
    const COST: usize = 25;

    fn prepare(_: &(), input: &TensorInfo, output: &TensorInfo) -> Result<Rescaling> {
        let (input, output) = (input.affine()?, output.affine()?);
        Ok(Rescaling {
            zero_points: [input.zero_point, output.zero_point],
            multiplier: Multiplier::ratio(input.scale, output.scale)?,
            limits: [Out::LOWEST.to_i32(), Out::HIGHEST.to_i32()],
        })
    }

    #[inline]
    fn apply(
        &Rescaling { zero_points: [from, to], multiplier, limits: [min, max] }: &Rescaling,
        value: In,
    ) -> Out {
        Out::from_i32(clamp(multiplier.apply(value.to_i32().wrapping_sub(from)).saturating_add(to), min, max))
    }
}
