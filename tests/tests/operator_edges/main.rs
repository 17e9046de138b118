//! What the oracles cannot decide about operators: bad operands, computed shapes, and their own faults.
//! Also keeps the manual's table of operators current.

mod examples;
mod hostile;
#[allow(dead_code)]
#[path = "../interpreter/model.rs"]
mod model;
mod table;
