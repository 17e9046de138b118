//! Part of a graph as a graph of its own.

use std::collections::{BTreeSet, HashMap};

use super::{Graph, Node, ValueId};

impl Graph {
    /// The nodes that lead to `result` through values that are `inside`, in order, and the computed values that they read.
    pub(crate) fn cone(
        &self,
        result: ValueId,
        inside: impl Fn(ValueId) -> bool,
    ) -> (Vec<&Node>, BTreeSet<ValueId>) {
        let (mut open, mut positions, mut read) = (vec![result], BTreeSet::new(), BTreeSet::new());
        while let Some(value) = open.pop() {
            match self.links[value.index()].producer.filter(|_| inside(value)) {
                Some(position) if positions.insert(position) => {
                    open.extend(self.nodes[position].iter().flat_map(Node::operands))
                }
                None if self[value].data.is_none() => drop(read.insert(value)),
                _ => {}
            }
        }
        (positions.into_iter().flat_map(|position| &self.nodes[position]).collect(), read)
    }

    /// A graph to call, with copies of `nodes`, which compute `results` from `inputs` and constants.
    pub(crate) fn outline(&self, nodes: &[&Node], inputs: &[ValueId], results: &[ValueId]) -> Self {
        let mut graph = Self { has_pure_calls: self.has_pure_calls, ..Self::callee() };
        let mut copies: HashMap<_, _> =
            inputs.iter().map(|&it| (it, graph.add_input("", self[it].clone()))).collect();
        let mut copy = |graph: &mut Self, value| {
            *copies.entry(value).or_insert_with(|| graph.add_value(self[value].clone()))
        };
        for &node in nodes {
            let mut node = node.clone();
            let values =
                node.inputs.iter_mut().flatten().chain(&mut node.outputs).chain(&mut node.intermediates);
            values.for_each(|value| *value = copy(&mut graph, *value));
            graph.push(node);
        }
        for &result in results {
            let result = copy(&mut graph, result);
            graph.add_output("", result);
        }
        graph
    }
}
