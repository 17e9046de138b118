//! Operators that steer an invocation or stand for memory. They have no shape rules and do no arithmetic.

pub mod flow;
pub mod variable;
