//! Which nodes a graph's results need, and in what order.

use std::collections::{HashMap, HashSet};

use super::proto::Node;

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
    let (mut is_waiting, mut read) = (vec![false; nodes.len()], HashSet::new());
    let mut names: Vec<_> = results.collect();
    while let Some(name) = names.pop() {
        read.insert(name);
        if let Some(&index) = producers.get(name)
            && !std::mem::replace(&mut is_waiting[index], true)
        {
            names.extend(reads(&nodes[index]));
        }
    }
    let mut ordered = Vec::new();
    let mut stack: Vec<_> = (0..nodes.len()).rev().map(|index| (index, false)).collect();
    while let Some((index, is_ready)) = stack.pop() {
        if is_ready {
            ordered.push(&nodes[index]);
        } else if std::mem::take(&mut is_waiting[index]) {
            stack.push((index, true));
            stack.extend(reads(&nodes[index]).iter().filter_map(|name| Some((*producers.get(name)?, false))));
        }
    }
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
