//! LOGISTIC and TANH.

use super::activation::saturate;
use super::prelude::*;
use super::unary::{self, float_functions};

float_functions! {
    Logistic: |x| 1.0 / (1.0 + libm::expf(-x));
    Tanh: libm::tanhf;
}

pub fn lower_logistic(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let output = Affine { scale: 1.0 / 256.0, zero_point: -128 };
    lower_int8(|x| fixed_point::shift_right(fixed_point::logistic(x), 23), output, node, plan)
}

pub fn lower_tanh(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let output = Affine { scale: 1.0 / 128.0, zero_point: 0 };
    lower_int8(|x| fixed_point::shift_right(fixed_point::tanh(x), 24), output, node, plan)
}

/// `function` takes Q4 to steps of `output`.
fn lower_int8(function: fn(i32) -> i32, output: Affine, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    require_fixed_output(&node.output(0)?, output)?;
    let input = node.input(0)?.affine()?;
    let to_q4 = Multiplier::new(f64::from(input.scale) * f64::from(1 << 27))?;
    let radius = to_q4.input_radius(4);
    let entry = |value: i8| match i32::from(value) - input.zero_point {
        x if x <= -radius => i8::MIN,
        x if x >= radius => i8::MAX,
        x => saturate(function(to_q4.apply(x)) + output.zero_point),
    };
    unary::lower_as_table(entry, node, plan)
}

/// Functions with a bounded result have one quantization, and the arithmetic is built around it.
pub fn require_fixed_output(output: &TensorInfo, fixed: Affine) -> Result<()> {
    let found = output.affine()?;
    let is_fixed = found.zero_point == fixed.zero_point && (found.scale / fixed.scale - 1.0).abs() < 1e-3;
    require(is_fixed, "the output lacks the scale and zero point that the format fixes for this operator")
}
