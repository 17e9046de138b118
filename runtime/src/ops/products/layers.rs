//! CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED in the rarer types, with one kernel for all shapes.

use super::hybrid::{self, Hybrid};
use super::int4;
use super::numbers::{Full, Narrow};
use crate::ops::linear::conv::Product;
use crate::ops::linear::{Arithmetic, Layer, dense, depthwise};
use crate::ops::prelude::*;

/// What an operator and its options say about the numbers.
#[derive(Clone, Copy)]
pub struct Hints {
    /// The type that a missing bias would have.
    pub bias_type: TensorType,
    /// How many elements of a dynamic-range layer's input share a scale.
    pub sample: usize,
    /// Whether those have a zero point too.
    pub is_asymmetric: bool,
}

impl Hints {
    /// For a layer over images, each of which is a sample.
    pub fn for_images(layer: &Layer, bias_type: TensorType) -> Self {
        Self { bias_type, sample: layer.input.shape.stride(0), is_asymmetric: true }
    }

    pub fn for_conv(options: &Conv2dOptions, layer: &Layer, product: &Product) -> Self {
        let scales = layer.weights.quantization.scales;
        // LiteRT has a symmetric kernel for one scale and one group, and an asymmetric one for the rest.
        let is_asymmetric = product.groups > 1 || scales.iter().any(|scale| *scale != scales[0]);
        Self { is_asymmetric, ..Self::for_images(layer, options.bias_type) }
    }

    pub fn for_dense(options: &FullyConnectedOptions, layer: &Layer) -> Self {
        Self {
            bias_type: options.bias_type,
            sample: layer.weights.shape[1],
            is_asymmetric: options.asymmetric_inputs,
        }
    }
}

/// A way of storing a layer's numbers.
pub trait Format {
    type Number: Arithmetic;

    /// Whether the layer is in this format, given that the types of its input and weights are.
    fn suits(_layer: &Layer, _hints: Hints) -> bool {
        true
    }

    /// The `input` as the arithmetic takes it.
    fn input(input: Value, _hints: Hints, _plan: &mut PlanBuilder) -> Result<Value> {
        Ok(input)
    }

    /// The `weights` as the arithmetic takes them.
    fn weights(weights: &TensorInfo, plan: &mut PlanBuilder) -> Result<Value> {
        plan.value(weights)
    }
}

macro_rules! plain_formats {
    ($($number:ty),*) => {$(
        impl Format for $number {
            type Number = Self;
        }
    )*};
}

plain_formats!(f32, i8, u8, i16, Full);

impl Format for Narrow {
    type Number = Self;

    fn suits(layer: &Layer, hints: Hints) -> bool {
        layer.bias.map_or(hints.bias_type, |bias| bias.dtype) == TensorType::Int32
    }
}

impl Format for Hybrid {
    type Number = Self;

    fn input(input: Value, hints: Hints, plan: &mut PlanBuilder) -> Result<Value> {
        hybrid::round(input, hints.sample, hints.is_asymmetric, plan)
    }
}

/// `F` with int4 weights.
pub struct Packed<F>(PhantomData<F>);

impl<F: Format> Format for Packed<F> {
    type Number = F::Number;

    fn suits(layer: &Layer, hints: Hints) -> bool {
        F::suits(layer, hints)
    }

    fn input(input: Value, hints: Hints, plan: &mut PlanBuilder) -> Result<Value> {
        F::input(input, hints, plan)
    }

    fn weights(weights: &TensorInfo, plan: &mut PlanBuilder) -> Result<Value> {
        int4::unpacked(weights, plan)
    }
}

/// The layer's input, ready for the arithmetic. Declines a layer of another format.
pub fn input<F: Format>(layer: &Layer, hints: Hints, plan: &mut PlanBuilder) -> Result<Value> {
    only_if(F::suits(layer, hints))?;
    F::input(plan.value(&layer.input)?, hints, plan)
}

pub fn lower_conv<F: Format>(options: &Conv2dOptions, node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let layer = Layer::new(node, options.activation, 0)?;
    let product = Product::of(options, &layer)?;
    let hints = Hints::for_conv(options, &layer, &product);
    let operands = [input::<F>(&layer, hints, plan)?, F::weights(&layer.weights, plan)?];
    product.lower::<F::Number>(&layer, operands, plan)
}

pub fn lower_depthwise<F: Format>(
    options: &DepthwiseConv2dOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let (layer, window, multiplier) = depthwise::describe(options, node)?;
    let input = input::<F>(&layer, Hints::for_images(&layer, TensorType::Int64), plan)?;
    let operands = [depthwise::repeat(&layer, input, multiplier, plan)?, F::weights(&layer.weights, plan)?];
    depthwise::emit::<F::Number>(&layer, window, operands, plan)
}

pub fn lower_dense<F: Format>(
    options: &FullyConnectedOptions,
    node: &Node,
    plan: &mut PlanBuilder,
) -> Result<()> {
    let layer = dense::layer(options, node)?;
    let hints = Hints::for_dense(options, &layer);
    let operands = [input::<F>(&layer, hints, plan)?, F::weights(&layer.weights, plan)?];
    if layer.input.elements() == hints.sample {
        dense::emit_vector::<F::Number>(&layer, operands, plan)
    } else {
        dense::product(&layer).lower::<F::Number>(&layer, operands, plan)
    }
}
