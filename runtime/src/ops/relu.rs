//! Rectifiers as operators of their own.

use flatling_schema::BuiltinOperator;

use super::activation::clamp;
use super::prelude::*;
use super::quantize::{Requantize, Rescaling};
use super::unary::{self, float_functions};

float_functions! {
    Relu: |_, x| clamp(x, 0.0, f32::INFINITY);
    Relu6: |_, x| clamp(x, 0.0, 6.0);
    ReluN1To1: |_, x| clamp(x, -1.0, 1.0);
    Relu0To1: |_, x| clamp(x, 0.0, 1.0);
}

/// Lowers any of the four for quantized values.
pub fn lower<T: Element>(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let (input, mut output) = (node.input(0)?.affine()?, node.output(0)?.affine()?);
    let limits = match node.code() {
        BuiltinOperator::Relu6 => [0.0, 6.0],
        BuiltinOperator::ReluN1To1 => [-1.0, 1.0],
        BuiltinOperator::Relu0To1 => [0.0, 1.0],
        _ => [0.0, f32::INFINITY],
    };
    // TensorFlow Lite Micro's RELU6 only clamps, whatever the output's scale.
    if node.code() == BuiltinOperator::Relu6 && T::TYPE != TensorType::Uint8 {
        output = input;
    }
    let rescaling = Rescaling {
        zero_points: [input.zero_point, output.zero_point],
        multiplier: Multiplier::ratio(input.scale, output.scale)?,
        limits: limits.map(|limit| output.quantize::<T>(limit).to_i32()),
    };
    unary::lower_prepared::<Requantize<T, T>>(rescaling, node, plan)
}
