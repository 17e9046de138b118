//! The `flatling` command, for its binary and for the Python package, and what `tf_tfl_translate` shares with it.

mod bench;
mod c;
pub mod command;
mod compare;
mod convert;
mod data;
mod describe;
mod features;
mod host;
mod inspect;
mod output;
mod quantization;
mod run;
mod samples;
mod source;

pub use output::{dump, exit, print, protect};
