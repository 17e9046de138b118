//! Runs `.tflite` models in a caller's arena, with no allocator and no operating system.
//!
//! ```no_run
//! use flatling_runtime::{Arena, Error, Interpreter, kernels};
//!
//! fn classify(model: &[u8], pixels: &[f32]) -> Result<usize, Error> {
//!     let mut arena = Arena::<4096>::new();
//!     let mut interpreter = Interpreter::load(model, kernels::ALL, &mut arena)?;
//!     interpreter.input(0)?.set_real(pixels)?;
//!     interpreter.invoke()?;
//!     let scores = interpreter.output(0)?.as_slice::<i8>()?;
//!     Ok((0..scores.len()).max_by_key(|&class| scores[class]).unwrap_or(0))
//! }
//! ```
//!
//! Integer results equal those of TensorFlow Lite Micro's reference kernels on every back end.
#![no_std]

#[cfg(target_endian = "big")]
compile_error!("weights are used in place, which needs a little-endian target");

#[cfg(any(feature = "alloc", test))]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod arena;
mod backend;
mod control;
mod custom_options;
mod error;
pub mod extend;
mod fixed_point;
#[cfg(feature = "alloc")]
mod heap;
mod interpreter;
mod kernel;
pub mod kernels;
mod operator;
mod ops;
#[cfg(feature = "std")]
pub mod owned;
mod piece;
mod plain;
mod plan;
mod port;
mod prepare;
mod program;
mod shape;
mod tensor;

pub use arena::{Aligned, Arena};
pub use backend::Backend;
#[cfg(feature = "std")]
pub use backend::Threads;
pub use error::{ArenaKind, Cause, Error, OperatorSite, TensorSite};
pub use flatling_schema::{self as schema, TensorType};
#[cfg(feature = "alloc")]
pub use heap::{ArenaBuffer, HeapArena, Plan};
pub use interpreter::{Interpreter, Progress, Resident};
pub use kernel::{Kernel, Types};
pub use operator::{Inputs, Operator, Outputs};
pub use ops::window::padding_amounts;
pub use port::{Input, Key, Output, Port};
pub use prepare::{Config, Mode, ModelGraph, Node, Preserve, Sizes};
pub use program::{Program, StepInfo};
pub use shape::{MAX_RANK, Shape};
pub use tensor::{Affine, Element, Quantization, TensorInfo, element_bits};

/// The contents of the metadata entry called `name`, such as a version to check before an update is accepted.
///
/// The model need not be loaded, or even aligned.
pub fn metadata<'a>(model: &'a [u8], name: &str) -> Result<Option<&'a [u8]>, Error> {
    Ok(schema::view::Model::read(model)?.find_metadata(name)?)
}
