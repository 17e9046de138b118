//! A graph or a function, pruned and put in order, with its names turned into positions.

use std::collections::HashMap;

use super::library::{Function, Library};
use super::proto;
use crate::import::order;

/// The nodes that some results need. Each argument has a slot for its value, and then each step for its outputs.
pub(super) struct Body<'m> {
    pub arguments: usize,
    pub steps: Vec<Step<'m>>,
    pub results: Vec<Tap<'m>>,
}

pub(super) struct Step<'m> {
    pub node: &'m proto::Node,
    pub inputs: Vec<Tap<'m>>,
    /// The slots that it runs after without reading them.
    pub after: Vec<usize>,
    /// The outputs that are read, in order.
    pub wanted: Vec<usize>,
    /// The name of an output that was taken for the first, for want of the operator's definition.
    pub guessed: Option<&'m str>,
    /// How much there is to read in its node, in letters.
    pub letters: usize,
}

/// A reference to a tensor.
#[derive(Clone, Copy)]
pub(super) struct Tap<'m> {
    pub name: &'m str,
    /// The slot and the output, unless there is no such node.
    pub place: Option<(usize, usize)>,
}

/// The node that an input of another names.
pub(super) fn node_of(tensor: &str) -> &str {
    let tensor = tensor.trim_start_matches('^');
    tensor.split_once(':').map_or(tensor, |(node, _)| node)
}

/// The positions of the `nodes` that read each, by its name.
pub(super) fn readers(nodes: &[proto::Node]) -> HashMap<&str, Vec<usize>> {
    let mut readers = HashMap::<_, Vec<_>>::new();
    for (index, node) in nodes.iter().enumerate() {
        node.inputs.iter().for_each(|input| readers.entry(node_of(input)).or_default().push(index));
    }
    readers
}

/// The node and the output that `node` or `node:index` names.
pub(super) fn split(tensor: &str) -> (&str, usize) {
    let parts = tensor.rsplit_once(':').and_then(|(node, index)| Some((node, index.parse::<u16>().ok()?)));
    parts.map_or((tensor, 0), |(node, index)| (node, index.into()))
}

impl<'m> Body<'m> {
    /// The part of `graph` that gives the tensors in `results` and runs the nodes in `effects`.
    pub fn of_graph(
        graph: &'m proto::Graph,
        results: &[&'m str],
        effects: &[&str],
        library: &Library,
    ) -> Self {
        Self::new(&graph.nodes, &[], results, effects, |node, name| library.first_output(0, node, name))
    }

    pub fn of_function(function: &Function<'m>, library: &Library) -> Self {
        let proto::Function { definition, nodes, results, effects, .. } = function.source;
        let result = |output: &'m proto::Argument| results.get(&output.name).unwrap_or(&output.name).as_str();
        let results: Vec<_> = definition.outputs.iter().map(result).collect();
        let effects: Vec<_> = effects.values().map(String::as_str).collect();
        let first_output = |node: &_, name: &_| library.first_output(function.file, node, name);
        Self::new(nodes, &definition.inputs, &results, &effects, first_output)
    }

    fn new(
        nodes: &'m [proto::Node],
        arguments: &'m [proto::Argument],
        results: &[&'m str],
        effects: &[&str],
        first_output: impl Fn(&proto::Node, &str) -> Option<usize>,
    ) -> Self {
        let named: HashMap<_, _> = arguments.iter().map(|argument| argument.name.as_str()).zip(0..).collect();
        let argument = |name: &str| named.get(name).copied();
        let positions: HashMap<_, _> = nodes.iter().map(|node| node.name.as_str()).zip(0..).collect();
        let position =
            |tensor: &str| positions.get(node_of(tensor)).copied().filter(|_| argument(tensor).is_none());
        let roots = results.iter().chain(effects).filter_map(|name| position(name));
        let reads = |index: usize| nodes[index].inputs.iter().filter_map(|name| position(name));
        let order = order::needed(nodes.len(), roots, reads);

        let mut ranks = vec![0; nodes.len()];
        order.iter().enumerate().for_each(|(rank, &index)| ranks[index] = rank);
        let step = |&index: &usize| Step {
            node: &nodes[index],
            inputs: Vec::new(),
            after: Vec::new(),
            wanted: Vec::new(),
            guessed: None,
            letters: nodes[index].letters(),
        };
        let mut steps: Vec<_> = order.iter().map(step).collect();
        let tap = |steps: &mut [Step<'m>], name: &'m str| {
            let Some(rank) = position(name).map(|index| ranks[index]) else {
                let slot = argument(name).or_else(|| argument(node_of(name)));
                return Tap { name, place: slot.map(|slot| (slot, 0)) };
            };
            let ((stem, mut output), step) = (split(name), &mut steps[rank]);
            if let Some((_, list)) = stem.split_once(':') {
                match first_output(step.node, list) {
                    Some(first) => output += first,
                    None => step.guessed = Some(list),
                }
            }
            step.wanted.push(output);
            Tap { name, place: Some((arguments.len() + rank, output)) }
        };
        for (rank, &index) in order.iter().enumerate() {
            for name in &nodes[index].inputs {
                if name.starts_with('^') {
                    steps[rank].after.extend(position(name).map(|index| arguments.len() + ranks[index]));
                } else {
                    let input = tap(&mut steps, name);
                    steps[rank].inputs.push(input);
                }
            }
        }
        let results = results.iter().map(|name| tap(&mut steps, name)).collect();
        steps.iter_mut().for_each(|step| step.wanted.sort_unstable());
        Self { arguments: arguments.len(), steps, results }
    }
}
