//! Keras 2 and 3 models, from `.h5` and `.keras` files. Nothing in a file is ever run.
//!
//! [`file`] opens the container, [`model`] turns its JSON into a tree of layers, [`weights`] finds each
//! layer's arrays, and [`walk`] calls the translation from [`table`] for each node that an output needs.

mod activations;
mod call;
mod file;
mod hdf5;
mod json;
mod layers;
mod model;
mod operands;
mod operations;
mod references;
mod table;
mod walk;
mod weights;

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use serde::Deserialize;

use self::file::KerasFile;
use self::model::{Layer, Network};
use self::walk::Context;
use super::ports::{given_shape, input_shape};
use crate::graph::{Graph, Model, Value, ValueId};
use crate::limits::Budget;
use crate::{Error, Options, Result};

/// What to do about a layer that has no translation.
const EXPORT_INSTEAD: &str = "export the model to ONNX or a SavedModel, and convert that";

pub(super) fn recognizes(bytes: &[u8]) -> bool {
    bytes.starts_with(file::HDF5_MAGIC) || bytes.starts_with(file::ZIP_MAGIC)
}

pub(super) fn import(bytes: Bytes, budget: &Budget, options: &Options) -> Result<Model> {
    let (file, description) = KerasFile::open(bytes, budget)?;
    let mut model = Layer::parse(description, &file)?;
    let Some(network) = &model.network else {
        return Err(Error::unsupported(
            model.title(),
            format!("a subclassed model is Python code, which is never run; {EXPORT_INSTEAD}"),
        ));
    };
    let mut graph = Graph::default();
    graph.budget = budget.clone();
    let inputs = add_inputs(&mut graph, &model, network, options)?;
    let names = unique(network.outputs.iter().map(|(name, _)| name));
    weights::locate(&mut model, &file);
    budget.check()?;

    let mut context = Context::new(file);
    let outputs = walk::run_network(&mut graph, &mut context, &model, &inputs);
    for (name, value) in names.iter().zip(context.finish(outputs)?) {
        graph.add_output(name, value);
    }
    if options.channels_last {
        crate::passes::layout::ports_channels_last(&mut graph, false)?;
    }
    Ok(graph.into())
}

fn add_inputs(
    graph: &mut Graph,
    model: &Layer,
    network: &Network,
    options: &Options,
) -> Result<Vec<ValueId>> {
    let names = unique(network.inputs.iter().map(|(name, _)| name));
    let add = |(name, (_, source)): (&String, &(String, model::Source))| {
        let layer = &model.children[source.layer].1;
        let config = |key| layer.config.get(key).filter(|value| !value.is_null());
        let refuse = |reason: String| Error::unsupported(format!("the input '{name}'"), reason);
        if let Some(kind) = ["sparse", "ragged"].into_iter().find(|&key| config(key) == Some(&true.into())) {
            return Err(refuse(format!("it is {kind}; give the model a dense input")));
        }
        let dtype = config("dtype").and_then(json::policy_name).unwrap_or("float32");
        let dtype = json::tensor_type(dtype).ok_or_else(|| refuse(format!("its type is {dtype}")))?;
        let declared = config("batch_shape").or(config("batch_input_shape")).map(|shape| {
            Vec::deserialize(shape)
                .map_err(|_| damaged(format!("the input '{name}' has the shape {}", json::brief(shape))))
        });
        let shape = input_shape(name, given_shape(name, options), declared.transpose()?.as_deref())?;
        Ok(graph.add_input(name, Value::new(dtype, shape)))
    };
    names.iter().zip(&network.inputs).map(add).collect()
}

/// The names, with a number after each that is already taken, as when a layer gives several outputs.
fn unique<'a>(names: impl Iterator<Item = &'a String> + Clone) -> Vec<String> {
    let mut taken: HashSet<_> = names.clone().cloned().collect();
    let (mut seen, mut repeats) = (HashSet::new(), HashMap::new());
    let rename = |name: &'a String| {
        if seen.insert(name) {
            return name.clone();
        }
        let count = repeats.entry(name).or_insert(0);
        loop {
            *count += 1;
            let numbered = format!("{name}_{count}");
            if taken.insert(numbered.clone()) {
                return numbered;
            }
        }
    };
    names.map(rename).collect()
}

fn unreadable<E: std::fmt::Display>(what: &str) -> impl Fn(E) -> Error {
    move |error| damaged(format!("cannot read {what} ({error})"))
}

fn too_large(what: &str) -> Error {
    damaged(format!("{what} claims to be far larger than the file that holds it"))
}

fn damaged(what: impl std::fmt::Display) -> Error {
    Error::Source(format!("{what}; the file is damaged or incomplete, so save the model again"))
}
