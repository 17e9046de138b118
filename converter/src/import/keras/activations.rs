//! The functions that an `activation` option can name.

use flatling_schema::options::SoftmaxOptions;

use super::call::Call;
use crate::Result;
use crate::graph::{Operator, ValueId};

/// Applies the layer's `activation` option.
pub fn activate(call: &mut Call, input: ValueId) -> Result<ValueId> {
    if call.layer.child("activation").is_some() {
        return Err(call.refuse("a layer as an activation"));
    }
    let operator = match call.or("activation", String::from("linear"))?.as_str() {
        "linear" => return Ok(input),
        "relu" => Operator::Relu,
        "relu6" => Operator::Relu6,
        "tanh" => Operator::Tanh,
        "sigmoid" => Operator::Logistic,
        "softmax" => Operator::Softmax(SoftmaxOptions { beta: 1.0 }),
        other => return Err(call.refuse(format_args!("the activation '{other}'"))),
    };
    call.graph.add(operator, &[input])
}
