//! The TFLite flatbuffer format, generated from `tflite.fbs`.
//!
//! - [`view`] reads a file in place. Every access is checked, and nothing is allocated.
//! - [`options`] has each operator's options as a plain struct.
//! - `owned`, with the `write` feature, has tables to fill in and serialize.
//!
//! ```
//! use flatling_schema::{ReadError, view::Model};
//!
//! assert_eq!(Model::read(b"not a model").err(), Some(ReadError::NotTflite));
//! ```
#![cfg_attr(not(feature = "write"), no_std)]

#[macro_use]
mod macros;
mod file;
mod generated;
mod read;
mod unaligned;
#[cfg(feature = "write")]
mod write;

pub use generated::{enums::*, options, view};
pub use read::{List, ReadError, Tables, Union, UnionMember};
pub use unaligned::{F32, I32, I64};
#[cfg(feature = "write")]
pub use {generated::owned, write::BufferPool};

/// The value of a model's `version` field.
pub const FORMAT_VERSION: u32 = 3;

/// Bytes 4 to 8 of every file.
const FILE_IDENTIFIER: &str = "TFL3";
