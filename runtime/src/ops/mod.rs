//! The operators. Each module has a shape rule, a lowering to steps, and the routines of those steps.

pub mod activation;
pub mod add;
pub mod approximate;
pub mod arrays;
pub mod binary;
pub mod copy;
pub mod custom;
pub mod dequantize;
pub mod elementwise;
pub mod linear;
pub mod mul;
pub mod number;
pub mod operand;
pub mod pad;
pub mod pool;
pub mod products;
pub mod quantize;
pub mod real;
pub mod recurrent;
pub mod reduce;
pub mod reductions;
pub mod relu;
pub mod reshape;
pub mod resize;
pub mod sigmoid;
pub mod sigmoid16;
pub mod softmax;
#[cfg(hosted)]
pub mod staged;
pub mod strided;
pub mod transpose;
pub mod unary;
pub mod walk;
pub mod window;

/// What nearly every operator needs.
mod prelude {
    pub use core::marker::PhantomData;
    pub use core::ops::Range;

    pub use flatling_schema::options::*;
    pub use flatling_schema::{Activation, TensorType};

    pub use crate::error::Cause;
    pub(crate) use crate::error::{Result, only_if, refuse, require};
    pub(crate) use crate::fixed_point::{self, Multiplier};
    pub use crate::kernel::Routine;
    pub use crate::operator::{Inputs, Outputs};
    pub use crate::piece::{Operands, Piece};
    pub(crate) use crate::plain;
    pub use crate::plan::Span;
    pub(crate) use crate::plan::plan_data;
    pub use crate::prepare::{Node, PlanBuilder, Rows, StepSpec, Value};
    pub use crate::shape::{MAX_RANK, Shape};
    pub use crate::tensor::{Affine, Element, Integers, Plain, TensorInfo};

    /// The bytes of elements `range`, each of `size` bytes.
    #[inline]
    pub fn scaled(range: Range<usize>, size: usize) -> Range<usize> {
        range.start * size..range.end * size
    }
}
