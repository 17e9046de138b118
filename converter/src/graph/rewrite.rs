//! The only ways that nodes leave a graph: being replaced, and being unused.

use std::collections::HashMap;

use super::{Graph, Node, Port, ValueId};
use crate::Result;

impl Graph {
    /// Offers each node in turn to `replace`, which may add nodes and return values to stand for its results.
    ///
    /// The graph then holds only the nodes before the offered one, so `replace` looks back through producers.
    /// Whatever it adds and does not return is dropped. Returns whether any node was replaced.
    pub fn sweep(
        &mut self,
        mut replace: impl FnMut(&mut Self, &Node) -> Result<Option<Vec<ValueId>>>,
    ) -> Result<bool> {
        self.remove_unused();
        self.links.iter_mut().for_each(|links| links.producer = None);
        let mut replacements = HashMap::new();
        let mut changed = false;
        for mut node in std::mem::take(&mut self.nodes).into_iter().flatten() {
            for input in node.inputs.iter_mut().flatten() {
                *input = replacements.get(input).copied().unwrap_or(*input);
            }
            self.scope.clone_from(&node.name);
            let (first_node, first_value) = (self.nodes.len(), self.values.len());
            let results = replace(self, &node)?;
            for (&old, &new) in node.outputs.iter().zip(results.iter().flatten()) {
                self.links[new.index()].uses += std::mem::take(&mut self.links[old.index()].uses);
                replacements.insert(old, new);
            }
            (first_node..self.nodes.len()).rev().for_each(|position| self.remove_if_unused(position));
            self.value_ids_from(first_value).for_each(|value| self.free_if_unused(value));
            if results.is_some() {
                changed = true;
                self.release(node);
            } else {
                self.append(node);
            }
        }
        for Port { value, .. } in &mut self.outputs {
            *value = replacements.get(value).copied().unwrap_or(*value);
        }
        Ok(changed)
    }

    /// Removes the nodes that no output and no state depends on.
    pub fn remove_unused(&mut self) {
        (0..self.nodes.len()).rev().for_each(|position| self.remove_if_unused(position));
        self.value_ids().for_each(|value| self.free_if_unused(value));
    }

    /// Replaces the inputs, then the outputs, with the ones given, and removes what they do not need.
    pub fn set_ports(&mut self, inputs: Vec<Port>, outputs: Vec<Port>) {
        self.truncate_outputs(0);
        outputs.iter().for_each(|port| self.add_output(&port.name, port.value));
        self.inputs = inputs;
        self.remove_unused();
    }

    /// Replaces the inputs, and removes nothing.
    pub(crate) fn set_inputs(&mut self, inputs: Vec<Port>) {
        self.inputs = inputs;
    }

    /// Keeps the first `len` outputs, and removes nothing else.
    pub(crate) fn truncate_outputs(&mut self, len: usize) {
        self.outputs.drain(len..).for_each(|port| self.links[port.value.index()].uses -= 1);
    }

    fn take_if_unused(&mut self, position: usize) -> Option<Node> {
        let node = self.nodes[position].as_ref()?;
        let is_needed = |&output: &ValueId| self.uses(output) > 0 || self[output].is_variable;
        // A graph that it calls may assign to variables.
        let calls =
            !self.has_pure_calls && node.control().is_some_and(|control| !control.callees().is_empty());
        if calls || node.outputs.is_empty() || node.outputs.iter().any(is_needed) {
            None
        } else {
            self.nodes[position].take()
        }
    }

    fn remove_if_unused(&mut self, position: usize) {
        if let Some(node) = self.take_if_unused(position) {
            self.release(node);
        }
    }

    /// Gives up the operands of a node that has left, and so in turn those of nodes that only it needed.
    fn release(&mut self, node: Node) {
        let mut gone = vec![node];
        while let Some(node) = gone.pop() {
            for input in node.operands() {
                self.links[input.index()].uses -= 1;
                self.free_if_unused(input);
                gone.extend(
                    self.links[input.index()].producer.and_then(|position| self.take_if_unused(position)),
                );
            }
        }
    }

    /// Frees old weights as soon as a rewrite has replaced them, so that memory does not double.
    fn free_if_unused(&mut self, value: ValueId) {
        if self.uses(value) == 0 {
            self[value].data = None;
        }
    }
}
