//! Importers. Each only translates its format into a graph; fusion and lowering are shared passes.

mod common;
mod element;
mod folder;
mod keras;
#[cfg(test)]
mod manual;
mod onnx;
mod operands;
mod order;
mod ports;
pub mod tensorflow;
mod tflite;

use std::path::Path;

use bytes::Bytes;

use crate::graph::Model;
use crate::limits::{Budget, CALL_DEPTH, SIGNATURES};
use crate::{Error, Options, Result, read_file};

/// Reads the model at `path`, whose format is recognized from its contents.
pub fn import(path: &Path, options: &Options) -> Result<Model> {
    if let Some(folder) = tensorflow::folder(path) {
        return tensorflow::import_folder(folder, options).map_err(|error| located(folder, error));
    }
    import_bytes(path, read_file(path)?, options)
}

/// Reads a model that is in memory. `path` names it in messages, and locates any files that it refers to.
pub fn import_bytes(path: &Path, bytes: Vec<u8>, options: &Options) -> Result<Model> {
    let (budget, bytes) = (&Budget::for_source(bytes.len()), Bytes::from(bytes));
    let is_open = options.tensorflow.format.is_none();
    let model = if is_open && tflite::recognizes(&bytes) {
        tflite::import(&bytes, budget, options)
    } else if is_open && keras::recognizes(&bytes) {
        keras::import(bytes, budget, options)
    } else if is_open && onnx::recognizes(&bytes) {
        onnx::import(path, bytes, budget, options)
    } else if let Some(format) = options.tensorflow.format.or_else(|| tensorflow::recognize(&bytes)) {
        return tensorflow::import(path, bytes, format, budget, options)
            .map_err(|error| located(path, error));
    } else {
        Err(invalid("this is not a TensorFlow (GraphDef, MLIR), Keras (.h5, .keras), ONNX or TFLite file"))
    };
    let mut model = model.map_err(|error| located(path, error))?;
    tensorflow::refuse_options(&options.tensorflow).map_err(|error| located(path, error))?;
    let mut entries = model.graphs.iter_mut().filter(|graph| !graph.name.is_empty());
    entries.try_for_each(|graph| ports::select(graph, options))?;
    Ok(model)
}

/// `error` with the file that it is about in front.
fn located(path: &Path, error: Error) -> Error {
    match error {
        Error::Source(message) => Error::Source(format!("{}: {message}", path.display())),
        Error::Runtime(error) => Error::Source(format!("{}: {error}", path.display())),
        other => other,
    }
}

/// Fails if a function, a loop or a branch would lie inside too many others.
fn check_depth(depth: usize) -> Result<()> {
    let reason =
        || format!("functions, loops or branches nest more than {CALL_DEPTH} deep, or call themselves");
    if depth > CALL_DEPTH { Err(invalid(reason())) } else { Ok(()) }
}

fn check_signatures(count: usize) -> Result<()> {
    require(count <= SIGNATURES, &format!("it has {count} signatures, and the limit is {SIGNATURES}"))
}

/// Something valid that cannot be converted, with the way out. The walk adds the node's name.
fn refusal(reason: impl Into<String>) -> Error {
    Error::unsupported("", reason)
}

/// Fails unless a rule of the format `holds`. The walk adds the node's name.
fn require(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(invalid(otherwise)) }
}

fn invalid(reason: impl Into<String>) -> Error {
    Error::Source(reason.into())
}
