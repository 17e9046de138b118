//! Rectifiers as operators of their own.

use super::activation::{Bounds, clamp};
use super::prelude::*;
use super::unary::{self, float_functions};

float_functions! {
    Relu: |x| clamp(x, 0.0, f32::INFINITY);
    Relu6: |x| clamp(x, 0.0, 6.0);
    ReluN1To1: |x| clamp(x, -1.0, 1.0);
    Relu0To1: |x| clamp(x, 0.0, 1.0);
}

pub fn lower_relu(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    lower_int8(Activation::Relu, node, plan)
}

pub fn lower_relu6(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    lower_int8(Activation::Relu6, node, plan)
}

fn lower_int8(activation: Activation, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let bounds = Bounds::new::<i8>(activation, &node.output(0)?)?;
    let (input, output) = (node.input(0)?.affine()?, node.output(0)?.affine()?);
    // The reference divides in single precision here.
    let rescale = Multiplier::new((input.scale / output.scale).into())?;
    let entry = |value: i8| -> i8 {
        bounds.narrow(rescale.apply(i32::from(value) - input.zero_point).saturating_add(output.zero_point))
    };
    unary::lower_as_table(entry, node, plan)
}
