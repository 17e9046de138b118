//! SavedModels, and the `.meta` files of TensorFlow 1: a graph, its signatures and a checkpoint.

mod checkpoint;
mod objects;
mod proto;
mod restore;
mod table;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use bytes::Bytes;
use checkpoint::Checkpoint;

use super::{Signature, Source, TensorFlowOptions, decode, text};
use crate::import::folder::Folder;
use crate::import::{check_signatures, invalid};
use crate::limits::Budget;
use crate::{Result, read_file};

/// What the file with the graphs may be called.
pub const FILES: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];

/// Reads the SavedModel in `folder`.
pub(super) fn read(folder: &Path, budget: &Budget, options: &TensorFlowOptions) -> Result<Source> {
    let Some(path) = FILES.iter().map(|name| folder.join(name)).find(|path| path.is_file()) else {
        return Err(invalid("this is not a SavedModel: name the folder that has saved_model.pb in it"));
    };
    let bytes = read_file(&path)?;
    budget.extend(bytes.len() as u64);
    let model: proto::SavedModel =
        if path.ends_with(FILES[0]) { decode(bytes.into(), "SavedModel")? } else { text::message(&bytes)? };
    restore(
        choose(model.graphs, &options.tags)?,
        Folder::of(&path, budget),
        "variables/variables".as_ref(),
        options,
    )
}

/// Reads the `.meta` file at `path`, with the checkpoint of the same name.
pub(super) fn read_meta(
    path: &Path,
    bytes: Bytes,
    budget: &Budget,
    options: &TensorFlowOptions,
) -> Result<Source> {
    let prefix = Path::new(path.file_stem().unwrap_or_default());
    restore(decode(bytes, "MetaGraphDef")?, Folder::of(path, budget), prefix, options)
}

/// The graph with exactly the given `tags`.
fn choose(mut graphs: Vec<proto::MetaGraph>, tags: &[String]) -> Result<proto::MetaGraph> {
    let wanted: BTreeSet<_> =
        if tags.is_empty() { ["serve"].into() } else { tags.iter().map(String::as_str).collect() };
    let fits = |graph: &proto::MetaGraph| wanted == graph.about.tags.iter().map(String::as_str).collect();
    match graphs.iter().position(fits) {
        Some(index) => Ok(graphs.swap_remove(index)),
        None if tags.is_empty() && graphs.len() == 1 => Ok(graphs.swap_remove(0)),
        None if graphs.is_empty() => Err(invalid("the SavedModel is damaged or cut short: it has no graph")),
        None => {
            let known: Vec<_> = graphs.iter().map(|graph| graph.about.tags.join(",")).collect();
            let (wanted, known) = (Vec::from_iter(wanted).join(","), known.join(" or "));
            Err(invalid(format!("no graph has the tags {wanted}: choose {known} with --tags")))
        }
    }
}

/// The graph with its signatures, and the variables of the checkpoint at `prefix` in `folder`.
fn restore(
    meta: proto::MetaGraph,
    mut folder: Folder,
    prefix: &Path,
    options: &TensorFlowOptions,
) -> Result<Source> {
    let budget = folder.budget;
    let restored = restore::trace(&meta.graph, &meta.saver.restore, budget)?;
    let mut source = Source { graph: meta.graph, ..Source::default() };
    let (mut nodes, mut checkpointed) = (HashMap::new(), Bytes::new());
    if !restored.is_empty() {
        let checkpoint = Checkpoint::open(&mut folder, prefix)?;
        for restore::Restored { variable, node, key, part } in restored {
            // One that the checkpoint lacks must not pass for one that was never saved, so it gets no type.
            source.variables.insert(variable, checkpoint.tensor(&key, &part, budget)?.unwrap_or_default());
            nodes.insert(key, node);
        }
        checkpointed = checkpoint.objects();
    }
    // Those whose names start so only set up tables and training.
    for (name, signature) in
        meta.signatures.into_iter().filter(|(name, _)| !name.starts_with("__saved_model_"))
    {
        let (inputs, outputs) = (ports(signature.inputs), ports(signature.outputs));
        source.signatures.push(Signature { name, inputs, outputs, effects: Vec::new() });
    }
    let is_other = |name: &&String| source.signatures.iter().all(|signature| signature.name != **name);
    let mut others: Vec<_> = options.signatures.iter().filter(is_other).cloned().collect();
    if source.signatures.is_empty() || !others.is_empty() {
        let objects = objects::Objects::new(meta.objects, checkpointed, &nodes)?;
        if others.is_empty() {
            others = objects.functions();
        }
        check_signatures(others.len())?;
        for path in others {
            source.signatures.extend(objects.export(&path, &mut source.graph, budget)?);
        }
    }
    Ok(source)
}

/// Ports in the order of their names, in which `output_2` comes before `output_10`. The file has no order.
fn ports(ports: BTreeMap<String, proto::Port>) -> Vec<(String, String)> {
    let mut ports: Vec<_> = ports.into_iter().map(|(name, port)| (name, port.tensor)).collect();
    ports.sort_by_cached_key(|(name, _)| {
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        (stem.to_owned(), name.len())
    });
    ports
}
