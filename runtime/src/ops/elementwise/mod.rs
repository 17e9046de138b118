//! Operators that treat each element on its own, built on [`unary`](super::unary) and [`binary`](super::binary).

pub mod arithmetic;
pub mod cast;
pub mod compare;
pub mod curves;
pub mod domain;
pub mod math;
pub mod sampled;
pub mod scaled;
pub mod select;
pub mod sum;
