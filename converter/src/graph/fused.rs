//! The activations that some operators apply to their own results.

use flatling_schema::Activation;

use super::Operator;

/// The fused activation of an operator that can have one.
pub(crate) fn activation_mut(operator: &mut Operator) -> Option<&mut Activation> {
    match operator {
        Operator::Conv2d(options) => Some(&mut options.activation),
        Operator::DepthwiseConv2d(options) => Some(&mut options.activation),
        Operator::FullyConnected(options) => Some(&mut options.activation),
        Operator::AveragePool2d(options) | Operator::MaxPool2d(options) => Some(&mut options.activation),
        Operator::Add(options) => Some(&mut options.activation),
        Operator::TransposeConv(options) => Some(&mut options.activation),
        Operator::Sub(options) => Some(&mut options.activation),
        Operator::Div(options) => Some(&mut options.activation),
        Operator::Mul(options) => Some(&mut options.activation),
        _ => None,
    }
}

/// The activation that `operator` applies to its result.
pub(crate) fn activation_of(operator: &Operator) -> Activation {
    activation_mut(&mut operator.clone()).map_or(Activation::None, |activation| *activation)
}

/// Whether `operator` applies a fused activation.
pub(crate) fn has_activation(operator: &Operator) -> bool {
    activation_of(operator) != Activation::None
}
