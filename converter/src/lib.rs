//! Converts TensorFlow, Keras and ONNX models to standard `.tflite` files, without TensorFlow or Python.
//!
//! [`convert`] recognizes the source from its contents:
//!
//! ```no_run
//! use flatling_converter::{Options, convert, write_atomically};
//!
//! let converted = convert("model.keras".as_ref(), &Options::default(), &mut ())?;
//! write_atomically("model.tflite".as_ref(), &converted.bytes)?;
//! # Ok::<(), flatling_converter::Error>(())
//! ```
//!
//! To quantize, give it typical inputs: arrays, images, recordings or a table. The result says what that cost.
//!
//! ```no_run
//! use flatling_converter::data::{Data, DataOptions};
//! use flatling_converter::quantize::Quantization;
//! use flatling_converter::{Options, convert};
//!
//! let samples = Data::open("samples.npy".as_ref(), DataOptions::default())?;
//! let options = Options { quantization: Some(Quantization::int8(samples)), ..Options::default() };
//! let converted = convert("model.onnx".as_ref(), &options, &mut ())?;
//! for output in converted.comparison.iter().flat_map(|comparison| &comparison.outputs) {
//!     println!("{}: {:.1} dB", output.name, output.deviation.sqnr_db());
//! }
//! # Ok::<(), flatling_converter::Error>(())
//! ```
//!
//! | Module | For |
//! | --- | --- |
//! | [`quantize`] | Schemes, the types of ports, and mixed precision |
//! | [`data`] | Reading samples |
//! | [`compare`] | The error of one model against another |
//! | [`report`] | What a file costs on a microcontroller |
//! | [`tensorflow`] | Options for TensorFlow sources |
//! | [`audio`] | Models that turn sound into features |
//! | [`export`] | A [`Model`] as MLIR text |
//!
//! `flatling-runtime` runs the result, and [`plan_for_host`] prepares it for that.

pub mod audio;
pub mod compare;
mod conversion;
pub mod data;
mod error;
pub mod export;
mod files;
// The workspace's tests build models with it. It changes with the importers' needs.
#[doc(hidden)]
pub mod graph;
mod host;
mod import;
mod limits;
mod options;
mod passes;
pub mod quantize;
pub mod report;
#[cfg(test)]
mod tests;
mod tflm;

pub use conversion::{Converted, convert, convert_model};
pub(crate) use error::Refusals;
pub use error::{Error, Result, Unsupported};
pub use files::{read_file, write_atomically};
#[doc(inline)]
pub use graph::Model;
pub use host::plan_for_host;
pub(crate) use host::{has_custom_kernel, host_config};
pub use import::{import, import_bytes, tensorflow};
pub use options::{Options, Progress, Target};
