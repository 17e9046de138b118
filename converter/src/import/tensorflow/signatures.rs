//! Which signatures to convert, and their inputs and outputs as the options change them.

use std::collections::{HashMap, HashSet};

use super::body::{node_of, readers, split};
use super::library::Library;
use super::proto::{self, Setting};
use super::{Signature, Source};
use crate::error::listed;
use crate::graph::DEFAULT_SIGNATURE;
use crate::import::ports::named;
use crate::import::{invalid, order, require};
use crate::{Options, Result};

/// A signature to convert.
pub(super) struct Entry {
    pub signature: Signature,
    /// Whether the source has no signature and the options name no inputs, so that any placeholder may be one.
    pub are_inputs_open: bool,
}

pub(super) fn is_placeholder(node: &proto::Node) -> bool {
    matches!(node.operator.as_str(), "Placeholder" | "PlaceholderV2")
}

/// The signatures to convert. The default one comes first.
pub(super) fn choose(source: &Source, library: &Library, options: &Options) -> Result<Vec<Entry>> {
    let mut chosen =
        named(&source.signatures, |signature| &signature.name, &options.tensorflow.signatures, "signature")?;
    let is_changed = !options.inputs.is_empty() || !options.outputs.is_empty();
    if options.tensorflow.signatures.is_empty() {
        chosen.sort_by_key(|signature| signature.name != DEFAULT_SIGNATURE);
        // Keras exports each function under two names.
        let (nodes, mut seen) =
            (source.graph.nodes.iter().map(|node| (&*node.name, node)).collect(), Vec::new());
        chosen.retain(|&signature| {
            let call = Call::of(signature, &nodes, library);
            let is_new = call.is_none() || !seen.contains(&call);
            seen.push(call);
            is_new
        });
        if is_changed && chosen.first().is_some_and(|first| first.name == DEFAULT_SIGNATURE) {
            chosen.truncate(1);
        }
    }
    if is_changed && chosen.len() > 1 {
        let names = listed(chosen.iter().map(|signature| &*signature.name));
        return Err(invalid(format!(
            "inputs and outputs belong to one signature: choose one of {names} with --signatures"
        )));
    }
    let are_inputs_open = chosen.is_empty() && options.inputs.is_empty();
    let unnamed = Signature { name: DEFAULT_SIGNATURE.into(), ..Signature::default() };
    if chosen.is_empty() {
        chosen.push(&unnamed);
    }
    let entry = |signature: &Signature| {
        let mut signature = signature.clone();
        signature.inputs = replaced(&signature.inputs, &options.inputs, "input")?;
        signature.outputs = replaced(&signature.outputs, &options.outputs, "output")?;
        signature.effects.extend(options.tensorflow.control_outputs.iter().cloned());
        if source.signatures.is_empty() && signature.outputs.is_empty() && signature.effects.is_empty() {
            signature.outputs = vec![only_end(&source.graph, &signature)?];
        }
        Ok(Entry { signature, are_inputs_open })
    };
    chosen.into_iter().map(entry).collect()
}

/// The ports with the given `names`, each of which is a port's or a tensor's, or else the source's `own`.
fn replaced(own: &[(String, String)], names: &[String], kind: &str) -> Result<Vec<(String, String)>> {
    let port = |name: &String| {
        own.iter().find(|(port, _)| port == name).cloned().unwrap_or((name.clone(), name.clone()))
    };
    let ports = if names.is_empty() { own.to_vec() } else { names.iter().map(port).collect() };
    let (mut taken, mut fed) = (HashSet::new(), HashSet::new());
    for (port, tensor) in &ports {
        require(
            !tensor.is_empty(),
            &format!("the {kind} '{port}' is sparse or ragged: export it as dense tensors"),
        )?;
        let is_new = taken.insert(port) && (kind != "input" || fed.insert(split(tensor)));
        require(is_new, &format!("the {kind} '{port}' is named twice"))?;
    }
    Ok(ports)
}

/// The nodes that compute something from a placeholder, and that no other reads.
pub(super) fn ends(graph: &proto::Graph) -> Vec<&str> {
    let nodes = &graph.nodes;
    let readers = readers(nodes);
    let sources = (0..nodes.len()).filter(|&index| nodes[index].operator.starts_with("Placeholder"));
    let mut reached = order::needed(nodes.len(), sources, |index| {
        readers.get(&*nodes[index].name).into_iter().flatten().copied()
    });
    reached.sort_unstable();
    let is_result = |node: &&proto::Node| {
        let effects =
            ["NoOp", "Assert", "Assign", "Apply", "Save", "Restore", "Summary", "Print", "Placeholder"];
        !readers.contains_key(&*node.name)
            && !effects.iter().any(|word| node.operator.contains(word))
            && !node.name.starts_with("save/")
            && !node.name.starts_with("gradients")
    };
    reached.into_iter().map(|index| &nodes[index]).filter(is_result).map(|node| &*node.name).collect()
}

fn only_end(graph: &proto::Graph, signature: &Signature) -> Result<(String, String)> {
    let mut ends = ends(graph);
    // The variables of a loop leave it whether or not anything wants them, and a branch has both its sides marked.
    let is_leftover = |name: &str| {
        let stem = name
            .rsplit('/')
            .next()
            .unwrap_or(name)
            .trim_end_matches(|it: char| it == '_' || it.is_ascii_digit());
        name.contains('/') && ["Exit", "switch_t", "switch_f"].contains(&stem)
    };
    if !ends.iter().all(|name| is_leftover(name)) {
        ends.retain(|name| !is_leftover(name));
    }
    if let [only] = ends[..] {
        return Ok((only.into(), only.into()));
    }
    let mut message = format!("name the outputs with --outputs; the candidates are: {}", listed(ends));
    if signature.inputs.is_empty() {
        let inputs = graph.nodes.iter().filter(|node| is_placeholder(node)).map(|node| &*node.name);
        message += &format!("; for --inputs they are: {}", listed(inputs));
    }
    Err(invalid(message))
}

/// What a signature does that only calls one function.
#[derive(PartialEq)]
struct Call<'m> {
    nodes: &'m [proto::Node],
    results: Vec<(&'m str, &'m str)>,
    /// Each argument's name, and the port and attributes of its placeholder, or else its tensor.
    arguments: Vec<(&'m str, &'m str, Option<&'m proto::Attributes>)>,
}

impl<'m> Call<'m> {
    fn of(
        signature: &'m Signature,
        nodes: &HashMap<&str, &'m proto::Node>,
        library: &'m Library,
    ) -> Option<Self> {
        let call =
            nodes.get(node_of(&signature.outputs.first()?.1)).filter(|_| signature.effects.is_empty())?;
        let Setting::Callee(callee) = call.setting("f")? else { return None };
        let function = library.function(0, &callee.name)?.source;
        let result = |(port, tensor): &'m (String, String)| {
            let output =
                function.definition.outputs.get(split(tensor).1).filter(|_| node_of(tensor) == call.name)?;
            Some((port.as_str(), function.results.get(&output.name)?.as_str()))
        };
        let argument = |(argument, input): (&'m proto::Argument, &'m String)| match signature
            .inputs
            .iter()
            .find(|(_, tensor)| split(tensor) == split(input))
        {
            Some((port, _)) => {
                (&*argument.name, &**port, nodes.get(node_of(input)).map(|node| &node.attributes))
            }
            None => (&*argument.name, &**input, None),
        };
        let results = signature.outputs.iter().map(result).collect::<Option<_>>()?;
        let arguments = function.definition.inputs.iter().zip(&call.inputs).map(argument).collect();
        Some(Self { nodes: &function.nodes, results, arguments })
    }
}
