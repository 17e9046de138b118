//! The one intermediate form, close to TFLite's operators.
//!
//! Nodes are only ever appended, so their order is always one that can run. Appending a node infers its
//! results' shapes, and computes them at once if its inputs are constants.

mod build;
mod control;
mod excerpt;
mod fold;
mod fused;
pub(crate) mod lstm;
mod node;
mod rewrite;
mod schedule;
mod value;

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

pub use build::*;
use bytes::Bytes;
pub use control::Control;
pub use flatling_runtime::{Operator, Shape, TensorType};
pub(crate) use fused::{activation_mut, activation_of, has_activation};
use node::NodeInputs;
pub use node::{Node, Op};
pub(crate) use value::into_bytes;
pub use value::{Scales, Value, ValueId};

use crate::limits::{Budget, Work};
use crate::{Error, Result};

/// The signature of a source that names none.
pub const DEFAULT_SIGNATURE: &str = "serving_default";

/// A model on its way from a source to a file.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// One graph for each signature, and those that they call. The first is the main one.
    #[doc(hidden)]
    pub graphs: Vec<Graph>,
    /// Named attachments.
    pub metadata: Vec<(String, Bytes)>,
    /// A zip archive whose files, such as labels, follow the model in its file.
    pub archive: Option<Bytes>,
}

impl From<Graph> for Model {
    fn from(graph: Graph) -> Self {
        Self { graphs: vec![graph], ..Self::default() }
    }
}

/// A named input or output of a graph.
#[derive(Clone, Debug)]
pub struct Port {
    /// Its name in the signature.
    pub name: String,
    /// The tensor.
    pub value: ValueId,
}

/// How a value is connected.
#[derive(Clone, Copy, Debug, Default)]
struct Links {
    /// A position in the graph's nodes.
    producer: Option<usize>,
    /// How many operands and graph outputs refer to it.
    uses: usize,
}

/// Values, and the nodes that compute them.
#[derive(Clone, Debug)]
pub struct Graph {
    /// The name of its signature, or empty if it has none.
    pub name: String,
    /// What the tensors of outputs are called, by the output's name, where that is not the same.
    pub output_tensor_names: HashMap<String, String>,
    /// What the nodes that are added from now on are called: the source's name for the current layer.
    pub scope: String,
    /// Whether the graphs that it calls are known to assign no variable, so that an unused call can go.
    pub(crate) has_pure_calls: bool,
    /// What its source may still unfold into.
    pub(crate) budget: Budget,
    values: Vec<Value>,
    links: Vec<Links>,
    /// `None` where a node was removed.
    nodes: Vec<Option<Node>>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

impl Default for Graph {
    fn default() -> Self {
        let (output_tensor_names, scope, values, links, nodes, inputs, outputs) = Default::default();
        Self {
            name: DEFAULT_SIGNATURE.into(),
            output_tensor_names,
            scope,
            has_pure_calls: false,
            budget: Budget::default(),
            values,
            links,
            nodes,
            inputs,
            outputs,
        }
    }
}

impl Graph {
    /// The inputs, in order.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The outputs, in order.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// The nodes, in an order that can run.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = &Node> + Clone {
        self.nodes.iter().flatten()
    }

    /// Every value that was ever added, whether or not anything still refers to it.
    pub fn value_ids(&self) -> impl ExactSizeIterator<Item = ValueId> + use<> {
        self.value_ids_from(0)
    }

    /// The values that were added after the `first` ones.
    pub(crate) fn value_ids_from(&self, first: usize) -> impl ExactSizeIterator<Item = ValueId> + use<> {
        (first as u32..self.values.len() as u32).map(ValueId)
    }

    /// The node that computes `value`.
    pub fn producer(&self, value: ValueId) -> Option<&Node> {
        self.nodes.get(self.links[value.index()].producer?)?.as_ref()
    }

    /// How many operands and outputs refer to `value`.
    pub fn uses(&self, value: ValueId) -> usize {
        self.links[value.index()].uses
    }

    /// The node that computes `value`, if nothing else needs it and it is free to run later.
    pub fn sole_producer(&self, value: ValueId) -> Option<&Node> {
        self.producer(value)
            .filter(|node| self.uses(value) == 1 && node.outputs.len() == 1 && !self.touches_state(node))
    }

    /// Whether a node's place in the order matters beyond its operands.
    pub fn touches_state(&self, node: &Node) -> bool {
        let is_state = |value: ValueId| self[value].is_variable || self[value].dtype == TensorType::Resource;
        node.outputs.is_empty() || node.operands().chain(node.outputs.iter().copied()).any(is_state)
    }

    /// Adds a tensor that no node computes yet. One with no name is named after the scope.
    pub fn add_value(&mut self, mut value: Value) -> ValueId {
        if value.name.is_empty() {
            value.name.clone_from(&self.scope);
        }
        let element_bytes = value.info(0).element_bytes().unwrap_or(1);
        value.data = value.data.map(|data| self.budget.hold(value::aligned(data, element_bytes)));
        self.budget.note(Work::Values(1));
        self.budget.note(Work::Letters(value.name.len()));
        self.values.push(value);
        self.links.push(Links::default());
        ValueId(self.values.len() as u32 - 1)
    }

    /// Adds an input.
    pub fn add_input(&mut self, name: &str, value: Value) -> ValueId {
        let value = self.add_value(Value { name: name.into(), ..value });
        self.inputs.push(Port { name: name.into(), value });
        value
    }

    /// Makes `value` an output.
    pub fn add_output(&mut self, name: &str, value: ValueId) {
        self.links[value.index()].uses += 1;
        self.outputs.push(Port { name: name.into(), value });
    }

    /// Adds a node with one result, and returns that.
    pub fn add(&mut self, op: impl Into<Op>, inputs: &[ValueId]) -> Result<ValueId> {
        let outputs = self.add_node(op, inputs.iter().copied().map(Some).collect())?;
        Ok(outputs[0])
    }

    /// Adds a node, and returns its results. If those can be computed now, they are constants instead.
    pub fn add_node(&mut self, op: impl Into<Op>, inputs: Vec<Option<ValueId>>) -> Result<Vec<ValueId>> {
        self.add_node_with(op, inputs, |_, _| {})
    }

    /// Like [`Graph::add_node`], but `adjust` may change each result's type and scales.
    pub fn add_node_with(
        &mut self,
        op: impl Into<Op>,
        inputs: Vec<Option<ValueId>>,
        mut adjust: impl FnMut(usize, &mut Value),
    ) -> Result<Vec<ValueId>> {
        self.budget.spend(Work::Items(inputs.len()))?;
        let mut node = Node {
            name: self.scope.clone(),
            op: op.into(),
            inputs,
            outputs: Vec::new(),
            intermediates: Vec::new(),
        };
        for (index, mut value) in self.infer(&node)?.into_iter().enumerate() {
            adjust(index, &mut value);
            node.outputs.push(self.add_value(value));
        }
        if let Some(constants) = self.fold(&node)? {
            return Ok(constants);
        }
        let outputs = node.outputs.clone();
        self.push(node);
        Ok(outputs)
    }

    /// Adds `node` again on other `inputs`. Its results keep their names, types and scales.
    pub(crate) fn add_like(&mut self, node: &Node, inputs: Vec<Option<ValueId>>) -> Result<Vec<ValueId>> {
        let old: Vec<_> = node.outputs.iter().map(|&output| self[output].clone()).collect();
        self.scope.clone_from(&node.name);
        self.add_node_with(node.op.clone(), inputs, |index, new| {
            *new = Value { shape: new.shape, ..old[index].clone() };
        })
    }

    /// Appends a node whose outputs are already values, such as one that writes a variable. Nothing is checked.
    pub fn push(&mut self, node: Node) {
        node.operands().for_each(|input| self.links[input.index()].uses += 1);
        self.append(node);
    }

    /// Appends a node whose uses are already counted.
    fn append(&mut self, node: Node) {
        node.outputs.iter().for_each(|output| self.links[output.index()].producer = Some(self.nodes.len()));
        self.nodes.push(Some(node));
    }

    fn infer(&self, node: &Node) -> Result<Vec<Value>> {
        let mut outputs = Vec::new();
        let inferred = node.op.infer(&NodeInputs(self, node), &mut |dtype, shape| {
            outputs.push(Value::new(dtype, shape));
            Ok(())
        });
        inferred.map(|()| outputs).map_err(|cause| Error::Node { node: self.describe(node), cause })
    }

    /// A node's name, its operator and its inputs' shapes, for messages.
    pub fn describe(&self, node: &Node) -> String {
        let inputs: Vec<_> =
            node.operands().map(|id| format!("{} {}", self[id].dtype, self[id].shape)).collect();
        format!("'{}' ({} of {})", node.name, node.op, inputs.join(", "))
    }

    /// Checks that every operand exists before it is read, and that shapes follow from their rules.
    pub fn verify(&self) -> Result<()> {
        let mut is_known: Vec<_> =
            self.values.iter().map(|value| value.data.is_some() || value.is_variable).collect();
        self.inputs.iter().for_each(|port| is_known[port.value.index()] = true);
        for node in self.nodes() {
            let inferred = self.infer(node)?;
            let fits =
                inferred.iter().map(|value| value.shape).eq(node.outputs.iter().map(|&id| self[id].shape));
            if !fits || !node.operands().all(|input| is_known[input.index()]) {
                let cause = flatling_runtime::Cause::Invalid(
                    "an operand is undefined, or a result has the wrong shape",
                );
                return Err(Error::Node { node: self.describe(node), cause });
            }
            node.outputs.iter().for_each(|output| is_known[output.index()] = true);
        }
        match self.outputs.iter().find(|port| !is_known[port.value.index()]) {
            Some(port) => Err(Error::Source(format!("nothing computes the output '{}'", port.name))),
            None => Ok(()),
        }
    }
}

impl Index<ValueId> for Graph {
    type Output = Value;

    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.index()]
    }
}

impl IndexMut<ValueId> for Graph {
    fn index_mut(&mut self, id: ValueId) -> &mut Value {
        &mut self.values[id.index()]
    }
}
