//! QUANTIZE and DEQUANTIZE.

use super::activation::saturate;
use super::prelude::*;
use super::unary::{self, Function};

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

    fn apply(affine: &Affine, real: f32) -> T {
        affine.quantize(real)
    }
}

pub struct Dequantize<T>(PhantomData<T>);

impl<T: Element> Function for Dequantize<T> {
    type Options = ();
    type Params = Affine;
    type In = T;
    type Out = f32;

    fn prepare(_: &(), input: &TensorInfo, _: &TensorInfo) -> Result<Affine> {
        input.affine()
    }

    fn apply(affine: &Affine, value: T) -> f32 {
        affine.dequantize(value)
    }
}

/// Changes the scale, the zero point or the sign of one-byte values.
pub fn lower_bytes<In: Element, Out: Element>(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, output) = (node.input(0)?.affine()?, node.output(0)?.affine()?);
    let rescale = Multiplier::ratio(input.scale, output.scale)?;
    let entry =
        |value: In| rescale.apply(value.to_i32() - input.zero_point).saturating_add(output.zero_point);
    unary::lower_as_table(|value| saturate::<Out>(entry(value)), node, plan)
}
