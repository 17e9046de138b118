//! LOGISTIC and TANH.

use super::activation::saturate;
use super::binary::Function;
use super::mul::Mul;
use super::prelude::*;
use super::real::Math;
use super::unary::{self, float_functions};

float_functions! {
    Logistic: Math::logistic;
    Tanh: Math::tanh;
    Swish: |math, x| x * math.logistic(x);
}

pub fn lower_float_logistic(_: &(), node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let is_plain = |product: &Node| {
        product.options::<MulOptions>().is_ok_and(|options| options.activation == Activation::None)
    };
    match gated_product(node, plan)?.filter(is_plain) {
        Some(product) => {
            let spec = absorb(node, &product, <Swish as unary::Function>::COST, plan)?;
            plan.emit::<unary::Map<Swish>>((), spec)
        }
        None => unary::lower::<Logistic>(&(), node, plan),
    }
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
    // A faulty product is left to its own kernel, whose error names it.
    let prepare = |product: &Node| {
        Mul::<i8>::prepare(&product.options()?, [&node.input(0)?, &node.output(0)?], &product.output(0)?)
    };
    let Some((product, Ok(params))) = gated_product(node, plan)?.map(|product| (product, prepare(&product)))
    else {
        return unary::lower_as_table(entry, node, plan);
    };
    let gated = |byte: u8| Mul::apply(&params, byte.cast_signed(), entry(byte.cast_signed())).cast_unsigned();
    let (table, spec) = (unary::byte_table(&gated, plan)?, absorb(node, &product, 16, plan)?);
    plan.emit::<unary::Lookup>(table, spec)
}

/// The MUL of the input and the result of `node`, as in swish, if nothing else needs that result.
fn gated_product<'m>(node: &Node<'m>, plan: &mut PlanBuilder) -> Result<Option<Node<'m>>> {
    let input = node.input(0)?;
    let is_alike = |output: TensorInfo| {
        output.dtype == input.dtype && output.shape == input.shape && !output.is_variable
    };
    Ok(plan.sole_reader(node)?.filter(|next| {
        next.code() == flatling_schema::BuiltinOperator::Mul
            && next.require_operands(2, 1).is_ok()
            && next.input_indices().any(|index| index as u32 == input.index)
            && next.output(0).is_ok_and(is_alike)
            && plan.has_only_own_kernels(next)
    }))
}

/// A step from the input of `node` to the output of its `product`.
fn absorb(node: &Node, product: &Node, cost: usize, plan: &mut PlanBuilder) -> Result<StepSpec> {
    plan.absorb_next();
    unary::spec_between([&node.input(0)?, &product.output(0)?], cost, plan)
}

/// Functions with a bounded result have one quantization, and the arithmetic is built around it.
pub fn require_fixed_output(output: &TensorInfo, fixed: Affine) -> Result<()> {
    let found = output.affine()?;
    let is_fixed = found.zero_point == fixed.zero_point && (found.scale / fixed.scale - 1.0).abs() < 1e-3;
    require(is_fixed, "the output lacks the scale and zero point that the format fixes for this operator")
}
