//! Which nodes a graph's results need, and in what order.

use std::collections::{HashMap, HashSet};

use super::proto::Node;
use crate::import::order;

/// The nodes that `results` need, each after those that it reads, and all the names that are read.
///
/// Nothing is computed for a name that `is_given`. The source's order is kept wherever it can run.
pub(super) fn needed<'m>(
    nodes: &'m [Node],
    results: impl Iterator<Item = &'m str>,
    is_given: impl Fn(&str) -> bool,
) -> (Vec<&'m Node>, HashSet<&'m str>) {
    let mut producers = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        let names = node.outputs.iter().filter(|name| !name.is_empty() && !is_given(name));
        producers.extend(names.map(|name| (name.as_str(), index)));
    }
    let mut read: HashSet<_> = results.collect();
    let producer = |name: &str| producers.get(name).copied();
    let roots = read.iter().copied().filter_map(producer);
    let order =
        order::needed(nodes.len(), roots, |index| reads(&nodes[index]).into_iter().filter_map(producer));
    let ordered: Vec<_> = order.into_iter().map(|index| &nodes[index]).collect();
    read.extend(ordered.iter().copied().flat_map(reads));
    (ordered, read)
}

/// The inputs of `node`, and whatever its subgraphs read.
fn reads(node: &Node) -> Vec<&str> {
    let mut names: Vec<_> = node.inputs.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
    for graph in node.attributes.iter().filter_map(|attribute| attribute.graph.as_ref()) {
        names.extend(graph.nodes.iter().flat_map(reads));
        names.extend(graph.outputs.iter().map(|output| output.name.as_str()));
    }
    names
}
