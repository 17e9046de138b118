//! The functions that an `activation` option can name. Called as operations, some take options too.

use serde_json::Value as Json;

use self::Activation::{Composite, Elementwise, Plain};
use super::call::Call;
use super::table::{self, Mapping};
use super::{json, weights};
use crate::Result;
use crate::graph::{Function, Operator, ValueId};

#[derive(Clone, Copy)]
pub enum Activation {
    Plain(Function),
    /// One that depends on options, or on the version of Keras.
    Elementwise(fn(&Call) -> Result<Function>),
    Composite(Mapping),
}

pub const TABLE: &[(&str, Activation)] = &[
    ("linear", Plain(Function::Linear)),
    ("relu", Plain(Function::Relu)),
    ("relu6", Plain(Function::Relu6)),
    ("leaky_relu", Elementwise(|call| Ok(Function::LeakyRelu(call.or("negative_slope alpha", 0.2)?)))),
    ("threshold", Elementwise(threshold)),
    ("elu", Elementwise(|call| Ok(Function::Elu(call.or("alpha", 1.0)?)))),
    ("celu", Elementwise(|call| Ok(Function::Celu(call.or("alpha", 1.0)?)))),
    ("selu", Plain(Function::SELU)),
    ("gelu", Elementwise(|call| Ok(Function::Gelu { approximate: call.flag("approximate", false)? }))),
    ("silu swish", Elementwise(silu)),
    ("hard_silu hard_swish", Plain(Function::HardSwish)),
    ("mish", Plain(Function::Mish)),
    ("sigmoid", Plain(Function::Sigmoid)),
    ("hard_sigmoid", Elementwise(hard_sigmoid)),
    ("sparse_sigmoid", Plain(Function::HardSigmoid { slope: 0.5, offset: 0.5 })),
    ("log_sigmoid", Plain(Function::LogSigmoid)),
    ("tanh", Plain(Function::Tanh)),
    ("hard_tanh", Plain(Function::HardTanh)),
    ("tanh_shrink", Plain(Function::TanhShrink)),
    ("hard_shrink", Elementwise(|call| Ok(Function::HardShrink(call.or("threshold", 0.5)?)))),
    ("soft_shrink", Elementwise(|call| Ok(Function::SoftShrink(call.or("threshold", 0.5)?)))),
    ("softplus", Plain(Function::Softplus)),
    ("softsign", Plain(Function::Softsign)),
    ("sparse_plus", Composite(sparse_plus)),
    ("squareplus", Composite(squareplus)),
    ("exponential exp", Plain(Function::Exp)),
    ("glu", Composite(glu)),
    ("softmax softmax_v2", Composite(|call, x| call.graph.softmax(x, axis(call, x)?))),
    ("log_softmax log_softmax_v2", Composite(|call, x| call.graph.log_softmax(x, axis(call, x)?))),
];

fn find(name: &str) -> Option<Activation> {
    TABLE.iter().find(|(names, _)| table::lists(names, name)).map(|&(_, activation)| activation)
}

fn apply(call: &mut Call, activation: Activation, input: ValueId) -> Result<ValueId> {
    match activation {
        Plain(function) => call.graph.activate(input, function),
        Elementwise(function) => call.graph.activate(input, function(call)?),
        Composite(translate) => translate(call, input),
    }
}

/// The translation of an operation that is an activation: `LeakyRelu` in Keras 3, `tf.nn.leaky_relu` in 2.
pub fn of_operation(class: &str) -> Option<Mapping> {
    fn named(class: &str) -> Option<Activation> {
        let function = class.strip_prefix("tf.nn.").or(class.strip_prefix("tf.math."));
        find(&weights::snake_case(function.unwrap_or(class)))
    }
    named(class)?;
    Some(|call, input| {
        let activation = named(&call.layer.class).ok_or_else(|| call.refuse("this operation"))?;
        apply(call, activation, input)
    })
}

/// The function that the option `key` names, unless it is absent.
fn option(call: &Call, key: &'static str) -> Result<Option<Activation>> {
    let Some(value) = call.json(key) else { return Ok(None) };
    let is_keras_function = |module: &Json| {
        let package = module.as_str().and_then(|module| module.split('.').next());
        matches!(package, Some("keras" | "tf_keras" | "tensorflow"))
    };
    // The two functions of this name differ in their defaults.
    if value["config"] == "gelu" && matches!(value["module"].as_str(), Some("keras.ops" | "keras.src.ops.nn"))
    {
        return Ok(Some(Plain(Function::Gelu { approximate: true })));
    }
    let name = if is_keras_function(&value["module"]) { &value["config"] } else { value };
    let shown = if value["config"].is_string() { &value["config"] } else { value };
    let refuse = || call.refuse(format_args!("the custom or unknown {key} {}", json::brief(shown)));
    name.as_str().and_then(find).map(Some).ok_or_else(refuse)
}

/// Applies the layer's `activation` option, which may itself be a layer.
pub fn activate(call: &mut Call, input: ValueId) -> Result<ValueId> {
    if let Some(layer) = call.layer.child("activation") {
        let results = call.apply(layer, &[input])?;
        return results.first().copied().ok_or_else(|| call.damaged("has an activation with no result"));
    }
    match option(call, "activation")? {
        None | Some(Plain(Function::Linear)) => Ok(input),
        Some(activation) => {
            let input = call.float(input)?;
            apply(call, activation, input)
        }
    }
}

/// The function that an option of a recurrent layer names.
pub fn function(call: &Call, key: &'static str) -> Result<Function> {
    match option(call, key)? {
        None if call.layer.child(key).is_none() => Ok(Function::Linear),
        Some(Plain(function)) => Ok(function),
        Some(Elementwise(function)) => function(call),
        _ => Err(call.refuse(format_args!("this {key} in a recurrent layer"))),
    }
}

/// To an operation of Keras 3, `None` means all axes at once.
fn axis(call: &Call, input: ValueId) -> Result<usize> {
    if call.layer.config.get("axis").is_some_and(Json::is_null) {
        return Err(call.refuse("the option axis=None"));
    }
    call.axis(input, -1)
}

fn threshold(call: &Call) -> Result<Function> {
    Ok(Function::Threshold { threshold: call.get("threshold")?, value: call.get("default_value")? })
}

fn silu(call: &Call) -> Result<Function> {
    if call.or("beta", 1.0)? == 1.0 { Ok(Function::Silu) } else { Err(call.refuse("a beta other than 1")) }
}

fn hard_sigmoid(call: &Call) -> Result<Function> {
    Ok(Function::HardSigmoid { slope: if call.is_keras_2() { 0.2 } else { 1.0 / 6.0 }, offset: 0.5 })
}

/// Zero, then a parabola from -1 to 1, then `x`.
fn sparse_plus(call: &mut Call, x: ValueId) -> Result<ValueId> {
    let ramp = call.graph.activate(x, Function::HardSigmoid { slope: 0.5, offset: 0.5 })?;
    let parabola = call.graph.times(ramp, ramp)?;
    let beyond = call.graph.scale_shift(x, 1.0, -1.0)?;
    let beyond = call.graph.activate(beyond, Function::Relu)?;
    call.graph.plus(parabola, beyond)
}

fn squareplus(call: &mut Call, x: ValueId) -> Result<ValueId> {
    let square = call.graph.times(x, x)?;
    let shifted = call.graph.scale_shift(square, 1.0, call.or("b", 4.0)?)?;
    let root = call.graph.add(Operator::Sqrt, &[shifted])?;
    let sum = call.graph.plus(x, root)?;
    call.graph.scale_shift(sum, 0.5, 0.0)
}

fn glu(call: &mut Call, x: ValueId) -> Result<ValueId> {
    let axis = axis(call, x)?;
    let halves = call.graph.split(x, axis, &[call.shape(x)[axis] / 2; 2])?;
    let gate = call.graph.activate(halves[1], Function::Sigmoid)?;
    call.graph.times(halves[0], gate)
}
