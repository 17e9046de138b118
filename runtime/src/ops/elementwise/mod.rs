//! Operators that treat each element on its own, built on [`unary`](super::unary) and [`binary`](super::binary).

pub mod arithmetic;
pub mod cast;
pub mod compare;
pub mod domain;
pub mod math;
pub mod select;
pub mod sum;
