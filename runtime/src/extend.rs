//! Kernels of your own: for a custom operator, or in place of a builtin kernel.
//!
//! A [`Kernel`](crate::Kernel) has a function that checks a node and adds steps to the plan, and the
//! [`Routine`]s that those steps run. Each operator gets the first kernel in the list that applies, so a
//! vendor's kernel from [`Kernel::builtin`](crate::Kernel::builtin) goes before the one that it replaces, and
//! returns [`Cause::Declined`](crate::Cause::Declined) for the cases that it leaves to that one.
//!
//! A file can state anything. Check in the lowering whatever the routine relies on, such as sizes.
//!
//! ```
//! use flatling_runtime::extend::*;
//! use flatling_runtime::{Cause, Inputs, Kernel, Node, TensorType, Types, kernels};
//!
//! /// Multiplies each element by the option `factor`.
//! struct Scale;
//!
//! impl Routine for Scale {
//!     type Params = f32;
//!
//!     fn run(factor: &f32, piece: &mut Piece) -> Result<(), Cause> {
//!         let rows = piece.rows.clone();
//!         piece.open::<f32, f32>(|Operands { input, output, .. }| {
//!             output.iter_mut().zip(&input[rows]).for_each(|(output, input)| *output = input * factor);
//!             Ok(())
//!         })
//!     }
//! }
//!
//! fn lower(node: &Node, plan: &mut PlanBuilder) -> Result<(), Cause> {
//!     let (input, output) = (node.input(0)?, node.output(0)?);
//!     if input.shape != output.shape {
//!         return Err(Cause::Invalid("the input and the output differ in shape"));
//!     }
//!     let spec = StepSpec::new(plan.value(&input)?, plan.output(&output)?, Rows::new(input.elements(), 4));
//!     plan.emit::<Scale>(node.custom_options()?.get("factor")?, spec)
//! }
//!
//! const FLOAT: Types = Types::of(&[TensorType::Float32]);
//! const SCALE: Kernel =
//!     Kernel::custom("SCALE", "Scale", lower, &[RoutineRef::of::<Scale>()]).with_types(&[FLOAT], FLOAT);
//!
//! // For `Interpreter::load`.
//! static KERNELS: &[Kernel] = &[SCALE, kernels::FULLY_CONNECTED_F32];
//! ```

pub use crate::arena::Reader;
pub use crate::custom_options::{CustomOptions, OptionValue, Scalar};
pub use crate::kernel::{Lower, Routine, RoutineRef};
pub use crate::piece::{Operands, Piece, elements};
pub use crate::plan::Span;
pub use crate::prepare::{PlanBuilder, Rows, StepSpec, Value};
pub use crate::tensor::Plain;
