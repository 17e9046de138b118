//! Importers. Each only translates its format into a graph; fusion and lowering are shared passes.

mod element;
mod keras;
#[cfg(test)]
mod manual;
mod onnx;
mod operands;
mod order;
pub mod tensorflow;
mod tflite;

use std::path::Path;

use bytes::Bytes;
use flatling_runtime::Shape;

use crate::graph::{Graph, Model, Port};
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
    let bytes = Bytes::from(bytes);
    let is_open = options.tensorflow.format.is_none();
    let model = if is_open && tflite::recognizes(&bytes) {
        tflite::import(&bytes, options)
    } else if is_open && keras::recognizes(&bytes) {
        keras::import(bytes, options)
    } else if is_open && onnx::recognizes(&bytes) {
        onnx::import(path, bytes, options)
    } else if let Some(format) = options.tensorflow.format.or_else(|| tensorflow::recognize(&bytes)) {
        return tensorflow::import(path, bytes, format, options).map_err(|error| located(path, error));
    } else {
        Err(invalid("this is not a TensorFlow (GraphDef, MLIR), Keras (.h5, .keras), ONNX or TFLite file"))
    };
    let mut model = model.map_err(|error| located(path, error))?;
    tensorflow::refuse_options(&options.tensorflow).map_err(|error| located(path, error))?;
    let mut entries = model.graphs.iter_mut().filter(|graph| !graph.name.is_empty());
    entries.try_for_each(|graph| select_ports(graph, options))?;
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

/// The shape of an input, from the options or else from the source, where `None` is an unknown dimension.
pub(crate) fn input_shape(name: &str, declared: &[Option<usize>], options: &Options) -> Result<Shape> {
    let spelled = |unknown: &str| {
        let dims: Vec<_> =
            declared.iter().map(|dim| dim.map_or(unknown.into(), |dim| dim.to_string())).collect();
        dims.join(",")
    };
    if let Some((_, dims)) = options.input_shapes.iter().find(|(other, _)| other == name) {
        if dims.len() != declared.len()
            || dims.iter().zip(declared).any(|(&dim, known)| known.is_some_and(|known| known != dim))
        {
            return Err(Error::Source(format!(
                "the input '{name}' has shape [{}], which {dims:?} does not fit",
                spelled("?")
            )));
        }
        return Ok(Shape::new(dims.iter().copied())?);
    }
    if declared.iter().skip(1).any(Option::is_none) {
        let (shape, example) =
            (spelled("?"), spelled("N").replacen('N', "1", usize::from(declared[0].is_none())));
        return Err(Error::Source(format!(
            "the input '{name}' has shape [{shape}]: fix its size with --input-shape {name}={example}"
        )));
    }
    Ok(Shape::new(declared.iter().map(|dim| dim.unwrap_or(1)))?)
}

/// Keeps the inputs and outputs that the options name, in their order.
fn select_ports(graph: &mut Graph, options: &Options) -> Result<()> {
    let shaped: Vec<_> = options.input_shapes.iter().map(|(name, _)| name.clone()).collect();
    pick(graph.inputs(), &shaped, "input")?;
    let (all_inputs, inputs) = (graph.inputs().to_vec(), pick(graph.inputs(), &options.inputs, "input")?);
    graph.set_ports(inputs, pick(graph.outputs(), &options.outputs, "output")?);
    let is_missing = |port: &&Port| {
        graph.uses(port.value) > 0 && graph.inputs().iter().all(|kept| kept.value != port.value)
    };
    match all_inputs.iter().find(is_missing) {
        Some(port) => {
            Err(Error::Source(format!("the outputs depend on the input '{}': add it to --inputs", port.name)))
        }
        None => Ok(()),
    }
}

fn pick(ports: &[Port], names: &[String], kind: &str) -> Result<Vec<Port>> {
    if names.is_empty() {
        return Ok(ports.to_vec());
    }
    let find = |(position, name): (usize, &String)| {
        if names[..position].contains(name) {
            return Err(Error::Source(format!("the {kind} '{name}' is named twice")));
        }
        ports.iter().find(|port| port.name == *name).cloned().ok_or_else(|| {
            let known: Vec<_> = ports.iter().map(|port| port.name.as_str()).collect();
            Error::Source(format!("the model has no {kind} '{name}'; its {kind}s are: {}", known.join(", ")))
        })
    };
    names.iter().enumerate().map(find).collect()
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
