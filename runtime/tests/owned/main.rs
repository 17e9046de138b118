//! The owning interpreter.

mod api;
#[allow(dead_code)]
#[path = "../../../tests/tests/interpreter/model.rs"]
mod model;
mod recorded;
mod resizing;

use flatling_runtime::HeapArena;
use flatling_runtime::owned::{Model, Options, OwnedInterpreter};

fn open(file: HeapArena) -> OwnedInterpreter {
    OwnedInterpreter::new(Model::new(file).unwrap(), Options::default()).unwrap()
}

/// Invokes a model of floats, and returns its first output.
fn call(interpreter: &mut OwnedInterpreter, inputs: &[&[f32]]) -> Vec<f32> {
    for (index, input) in inputs.iter().enumerate() {
        interpreter.input(index).unwrap().set(input).unwrap();
    }
    interpreter.invoke().unwrap();
    interpreter.output(0).unwrap().as_slice().unwrap().to_vec()
}
