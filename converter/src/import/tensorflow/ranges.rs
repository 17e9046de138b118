//! Ranges that are given for tensors by name. Each acts as a FakeQuant node after its tensor.

use std::borrow::Cow;

use regex_lite::Regex;

use super::binding::{Binding, Slot};
use super::body::split;
use super::proto::Setting;
use super::text::{self, messages};
use super::walk::Walker;
use super::{Node, Operands, Source, operators};
use crate::Result;
use crate::error::listed;
use crate::graph::TensorType;
use crate::import::{invalid, require};

/// The least and the greatest value of some float tensors, which are then rounded to 8 bits.
#[derive(Clone, Debug)]
pub struct Range {
    nodes: Nodes,
    /// Which of their outputs it is for, if not all.
    output: Option<usize>,
    ends: [f32; 2],
}

#[derive(Clone, Debug)]
enum Nodes {
    Named(String),
    Matching(Regex),
}

impl Nodes {
    fn include(&self, name: &str) -> bool {
        match self {
            Self::Named(wanted) => wanted == name,
            Self::Matching(pattern) => pattern.is_match(name),
        }
    }

    fn spelled(&self) -> &str {
        match self {
            Self::Named(name) => name,
            Self::Matching(pattern) => pattern.as_str(),
        }
    }
}

/// A `QuantizationInfo`.
#[derive(Default)]
struct Statistics {
    entries: Vec<Entry>,
}

#[derive(Default)]
struct Entry {
    name: String,
    pattern: String,
    /// One, or one for each channel.
    channels: Vec<Channel>,
}

#[derive(Default)]
struct Channel {
    ends: Option<Ends>,
}

#[derive(Default)]
struct Ends {
    min: f32,
    max: f32,
}

messages! {
    Statistics { "entries" => entries }
    Entry { "name" => name, "name_regex" => pattern, "params" => channels }
    Channel { "min_max" => ends }
    Ends { "min" => min, "max" => max }
}

/// `name` without the `:index` of an output, and that index.
fn with_output(name: &str) -> (&str, Option<usize>) {
    let parts = name.rsplit_once(':').and_then(|(node, index)| Some((node, Some(index.parse().ok()?))));
    parts.unwrap_or((name, None))
}

impl Range {
    /// For an input, for all outputs of a node, or for the one output `node:index`.
    pub fn new(name: &str, min: f32, max: f32) -> Self {
        let (node, output) = with_output(name);
        Self { nodes: Nodes::Named(node.into()), output, ends: [min, max] }
    }

    /// The ranges in the text of a `QuantizationInfo`. Those of a tensor's channels are joined.
    pub fn from_statistics(text: &[u8]) -> Result<Vec<Self>> {
        let entries = text::message::<Statistics>(text)?.entries;
        require(!entries.is_empty(), "it has no entries: expected the text of a QuantizationInfo")?;
        let range = |Entry { name, pattern, channels }: &Entry| {
            let ends: Option<Vec<_>> =
                channels.iter().map(|it| it.ends.as_ref().map(|it| (it.min, it.max))).collect();
            let joined = ends.and_then(|ends| ends.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))));
            let (min, max) =
                joined.ok_or_else(|| invalid(format!("the entry '{name}{pattern}' has no min_max")))?;
            if pattern.is_empty() {
                return Ok(Self::new(name, min, max));
            }
            let (pattern, output) = with_output(pattern);
            let pattern = Regex::new(pattern)
                .map_err(|error| invalid(format!("the name_regex '{pattern}': {error}")))?;
            Ok(Self { nodes: Nodes::Matching(pattern), output, ends: [min, max] })
        };
        entries.iter().map(range).collect()
    }
}

/// `ends`, widened to include zero and shifted to put it on a step. A symmetric range gets the zero point 128,
/// which programs count on; in FakeQuant's own single precision it could be 127.
fn on_grid(ends @ [min, max]: [f32; 2]) -> [f32; 2] {
    const STEPS: f64 = u8::MAX as f64;

    if min >= max || !(max - min).is_finite() {
        return ends;
    }
    let (min, max) = (f64::from(min.min(0.0)), f64::from(max.max(0.0)));
    let zero = (-min * STEPS / (max - min)).round();
    [-zero, STEPS - zero].map(|steps| (steps * (max - min) / STEPS) as f32)
}

impl Walker<'_> {
    /// Fails if a range is for no node that was walked, nor for one that the outputs do not need.
    pub fn check_ranges(&self, source: &Source) -> Result<()> {
        let functions = source.graph.library.iter().flat_map(|library| &library.functions);
        let nodes = source.graph.nodes.iter().chain(functions.flat_map(|function| &function.nodes));
        let ranges = self.options.tensorflow.ranges.iter().enumerate();
        let unmet =
            ranges.filter(|(position, _)| !self.ranges_met.contains(position)).map(|(_, range)| &range.nodes);
        let unknown =
            Vec::from_iter(unmet.filter(|wanted| !nodes.clone().any(|node| wanted.include(&node.name))));
        let names = listed(unknown.iter().map(|nodes| format!("'{}'", nodes.spelled())));
        require(
            unknown.is_empty(),
            &format!("ranges are given for {names}, which no node is called: correct or remove them"),
        )
    }

    /// Applies the ranges for the node `name` to its outputs.
    pub fn limit_outputs(&mut self, name: &str, slot: &mut Slot) {
        for (output, binding) in slot.listed.iter_mut().enumerate() {
            self.limit(&[name], output, binding);
        }
    }

    /// Applies the range for the input `port`, which stands for `tensor`.
    pub fn limit_input(&mut self, port: &str, tensor: &str, binding: &mut Binding) {
        let (node, output) = split(tensor);
        self.limit(&[port, node], output, binding);
    }

    fn limit(&mut self, names: &[&str], output: usize, binding: &mut Binding) {
        let ranges = self.options.tensorflow.ranges.iter().enumerate();
        let named = ranges.filter(|(_, range)| names.iter().any(|name| range.nodes.include(name)));
        let named = named.map(|(position, range)| {
            self.ranges_met.insert(position);
            range
        });
        // A name goes before a pattern.
        let fitting = named.filter(|range| range.output.is_none_or(|wanted| wanted == output));
        let Some(range) = fitting.min_by_key(|range| matches!(range.nodes, Nodes::Matching(_))) else {
            return;
        };
        let graph = &mut self.scope.graph;
        // Weights get finer scales than one range could give them.
        let is_activation = |&id: &_| graph[id].dtype == TensorType::Float32 && graph[id].data.is_none();
        let Some(value) = binding.tensor().filter(is_activation) else { return };
        let settings = ["min", "max"]
            .into_iter()
            .zip(on_grid(range.ends))
            .map(|(key, end)| (key.into(), Setting::Real(end).into()));
        let operands = Operands::new(graph, [Some(value)]);
        let node = Node::new("FakeQuantWithMinMaxArgs", operands, Cow::Owned(settings.collect()), &[0]);
        *binding = match operators::find(node.operator).expect("it is in the table").apply(graph, &node) {
            Ok(limited) => Binding::Tensor(limited[0]),
            Err(error) => self.refuse(format!("'{}'", names[0]), error),
        };
    }
}
