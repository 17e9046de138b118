//! TensorFlow graphs: GraphDefs, SavedModels and MLIR text.
//!
//! Each format is read into one form. A walk then follows the nodes that each signature needs, and translates them.

mod binding;
mod body;
mod calls;
mod control;
mod custom;
mod cuts;
mod entries;
mod faults;
mod library;
mod lists;
mod node;
mod noise;
mod operators;
mod options;
mod proto;
mod ranges;
mod recurrent;
mod saved_model;
mod signatures;
mod state;
mod structure;
mod tensor;
mod text;
mod variables;
mod walk;

use std::collections::HashMap;
use std::path::Path;

use bytes::Bytes;
pub use node::Node;
pub use options::{Format, Lowerings, TensorFlowOptions, element_type};
pub use ranges::Range;

pub use super::operands::Operands;
use super::{check_signatures, invalid, located, require};
use crate::files::folder_of;
use crate::graph::Model;
use crate::limits::Budget;
use crate::passes::layout::ports_channels_last;
use crate::{Options, Result, read_file};

/// What every format is read into.
#[derive(Debug, Default)]
struct Source {
    graph: proto::Graph,
    /// If there are none, the options name the inputs and outputs, or the graph's own ends are taken.
    signatures: Vec<Signature>,
    /// The saved contents of variables, by their `shared_name`, or else their node's name.
    variables: HashMap<String, proto::Tensor>,
}

/// One way to call a graph.
#[derive(Clone, Debug, Default)]
struct Signature {
    name: String,
    /// The name of each port, and its tensor in the graph. An input is usually a `Placeholder`.
    inputs: Vec<(String, String)>,
    outputs: Vec<(String, String)>,
    /// Nodes that run even if no output needs them.
    effects: Vec<String>,
}

/// The SavedModel's folder, if `path` is one or is the file with its graphs.
pub(super) fn folder(path: &Path) -> Option<&Path> {
    if path.is_dir() {
        return Some(path);
    }
    // A frozen graph may have been given the same name.
    let is_named = saved_model::FILES.iter().any(|name| path.ends_with(name));
    let is_saved_model = is_named && read_file(path).is_ok_and(|bytes| recognize(&bytes).is_none());
    is_saved_model.then(|| folder_of(path))
}

/// The format of a file. A binary GraphDef starts with a node, its library or its versions: field 1, 2 or 4.
pub(super) fn recognize(bytes: &[u8]) -> Option<Format> {
    text::recognize(bytes).or(matches!(bytes.first(), Some(0x0a | 0x12 | 0x22)).then_some(Format::GraphDef))
}

/// Fails if any of `options` is set, for a source of another kind.
pub(super) fn refuse_options(options: &TensorFlowOptions) -> Result<()> {
    let TensorFlowOptions { tags, signatures, input_types, control_outputs, composites, ranges, .. } =
        options;
    let counts = [tags.len(), signatures.len(), input_types.len(), control_outputs.len(), composites.len()];
    require(
        counts == [0; 5] && ranges.is_empty(),
        "tags, signatures, input types, ranges, control outputs and composites are for TensorFlow sources",
    )
}

pub(super) fn import_folder(folder: &Path, options: &Options) -> Result<Model> {
    let is_expected = matches!(options.tensorflow.format, None | Some(Format::SavedModel));
    require(is_expected, "this is a SavedModel, and another format was asked for")?;
    let budget = &Budget::for_source(0);
    translate(saved_model::read(folder, budget, &options.tensorflow)?, budget, options)
}

pub(super) fn import(
    path: &Path,
    bytes: Bytes,
    format: Format,
    budget: &Budget,
    options: &Options,
) -> Result<Model> {
    require(options.tensorflow.tags.is_empty(), "only a SavedModel has tags")?;
    let source = match path.extension().filter(|&extension| extension == "meta") {
        Some(_) => saved_model::read_meta(path, bytes, budget, &options.tensorflow)?,
        None => read(bytes, format, budget)?,
    };
    translate(source, budget, options)
}

fn read(bytes: Bytes, format: Format, budget: &Budget) -> Result<Source> {
    let graph = match format {
        Format::Mlir => return text::mlir(&bytes, budget),
        Format::SavedModel => return Err(invalid("this is a file, and a SavedModel is a folder")),
        Format::GraphDef if text::recognize(&bytes).is_none() && recognize(&bytes).is_some() => {
            decode(bytes, "GraphDef")?
        }
        Format::GraphDef => text::message(&bytes)?,
    };
    Ok(Source { graph, ..Source::default() })
}

fn decode<M: prost::Message + Default>(bytes: Bytes, kind: &str) -> Result<M> {
    M::decode(bytes).map_err(|error| invalid(format!("the {kind} is damaged or cut short: {error}")))
}

/// The graph whose library has the functions of a file of composites.
fn read_composites(path: &Path, budget: &Budget) -> Result<proto::Graph> {
    let bytes = Bytes::from(read_file(path)?);
    let format = recognize(&bytes).unwrap_or(Format::Mlir);
    budget.extend(bytes.len() as u64);
    Ok(read(bytes, format, budget).map_err(|error| located(path, error))?.graph)
}

fn translate(mut source: Source, budget: &Budget, options: &Options) -> Result<Model> {
    check_signatures(source.signatures.len())?;
    let composites = &options.tensorflow.composites;
    let mut composites =
        composites.iter().map(|path| read_composites(path, budget)).collect::<Result<Vec<_>>>()?;
    let definitions = options.tensorflow.definitions()?;
    composites.iter_mut().chain([&mut source.graph]).for_each(control::frames::rewrite);
    custom::mark_ends(&mut source.graph, options);
    let graphs = [&source.graph].into_iter().chain(&composites);
    let library = library::Library::new(graphs, definitions);

    let chosen = signatures::choose(&source, &library, options)?;
    budget.extend_for(chosen.len());
    let entries = chosen.iter().map(|entry| entries::Pruned::new(&source, entry, &library, budget));
    let entries = entries.collect::<Result<Vec<_>>>()?;
    entries::check_names(&entries, options)?;
    let walker = walk::Walker::new(&library, variables::Variables::new(&source.variables), budget, options);
    let mut model = state::translate(walker, &source, &entries)?;
    if options.channels_last {
        model.graphs[..entries.len()].iter_mut().try_for_each(|graph| ports_channels_last(graph, false))?;
    }
    Ok(model)
}
