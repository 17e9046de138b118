//! Operators as plain values, with the shape rules that the runtime and the converter share.

#[macro_use]
mod declare;
mod table;

use flatling_schema::TensorType;
pub use table::Operator;
pub(crate) use table::checked;

use crate::error::{Cause, Result, require};
use crate::shape::Shape;
use crate::tensor::TensorInfo;

/// The inputs of an operator, wherever they are kept.
pub trait Inputs {
    /// How many there are, counting those left out.
    fn count(&self) -> usize;

    /// The input at `index`, unless it is left out.
    fn optional(&self, index: usize) -> Result<Option<TensorInfo<'_>>>;

    /// The input at `index`.
    fn input(&self, index: usize) -> Result<TensorInfo<'_>> {
        self.optional(index)?.ok_or(Cause::Invalid("a required input is missing"))
    }

    /// The first input, checked to have the type and the shape of all the others.
    fn alike(&self) -> Result<TensorInfo<'_>> {
        let first = self.input(0)?;
        for index in 1..self.count() {
            let input = self.input(index)?;
            require(
                (input.dtype, input.shape) == (first.dtype, first.shape),
                "the inputs differ in type or shape",
            )?;
        }
        Ok(first)
    }

    /// The shape that the file states for an output. Rules fall back on it when a size is not a constant.
    fn declared_output(&self, _index: usize) -> Result<Shape> {
        Err(Cause::Unsupported("a shape that is computed at run time"))
    }
}

/// Receives the type and shape of each output in turn.
///
/// Where an operator can change the type freely, as QUANTIZE does, the type is the usual one.
pub type Outputs<'a> = &'a mut dyn FnMut(TensorType, Shape) -> Result<()>;
