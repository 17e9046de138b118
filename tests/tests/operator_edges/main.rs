//! What the oracles cannot decide about operators: bad operands, computed shapes, and their own faults.

mod examples;
mod hostile;
#[allow(dead_code)]
#[path = "../interpreter/model.rs"]
mod model;
