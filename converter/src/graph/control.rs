//! Nodes that the runtime has no shape rule for: calls of other graphs, variables and custom operators.

use std::collections::HashMap;

use bytes::Bytes;
use flatling_schema::BuiltinOperator;

use super::{Graph, Model, Node, Op, Operator, Shape, TensorType, Value, ValueId, tabulate};
use crate::Result;

/// What such a node does. Graphs are named by their position in the [`Model`](super::Model).
#[derive(Clone, Debug, PartialEq)]
pub enum Control {
    /// Passes its operands through `body` for as long as `condition` says so.
    While {
        /// Takes the operands, and gives one boolean.
        condition: usize,
        /// Takes the operands, and gives their next values.
        body: usize,
    },
    /// Passes its other operands to one of two graphs, as the first one says.
    If {
        /// The graph for true.
        then: usize,
        /// The graph for false.
        otherwise: usize,
    },
    /// Runs a graph on the first invocation only.
    CallOnce(usize),
    /// Gives the handle of a variable. Equal names mean one variable, in whichever graph.
    Handle {
        /// The first part of its name.
        container: String,
        /// The second part.
        name: String,
    },
    /// Gives the contents of a handle's variable.
    Read,
    /// Stores its second operand in a handle's variable.
    Assign,
    /// An operator that a runtime finds by its name.
    Custom {
        /// The name.
        name: String,
        /// Its options, usually a flexbuffer.
        options: Bytes,
    },
}

impl Control {
    /// Its code in a file.
    pub fn code(&self) -> BuiltinOperator {
        match self {
            Self::While { .. } => BuiltinOperator::While,
            Self::If { .. } => BuiltinOperator::If,
            Self::CallOnce(_) => BuiltinOperator::CallOnce,
            Self::Handle { .. } => BuiltinOperator::VarHandle,
            Self::Read => BuiltinOperator::ReadVariable,
            Self::Assign => BuiltinOperator::AssignVariable,
            Self::Custom { .. } => BuiltinOperator::Custom,
        }
    }

    /// The graphs that it passes operands to.
    pub fn callees(&self) -> Vec<usize> {
        match *self {
            Self::While { condition, body } => vec![condition, body],
            Self::If { then, otherwise } => vec![then, otherwise],
            _ => Vec::new(),
        }
    }

    /// How many operands come before those that its callees get.
    pub fn own_operands(&self) -> usize {
        usize::from(matches!(self, Self::If { .. }))
    }
}

impl Model {
    /// A model of `entries`, whose nodes name graphs by their position in `callees`. Those that nothing calls are left out.
    pub(crate) fn link(entries: Vec<Graph>, mut callees: Vec<Graph>) -> Self {
        let (mut graphs, mut positions) = (entries, HashMap::new());
        let mut next = 0;
        while next < graphs.len() {
            let mut nodes = std::mem::take(&mut graphs[next].nodes);
            for node in nodes.iter_mut().flatten() {
                let named = match &mut node.op {
                    Op::Control(Control::While { condition: first, body: second }, _)
                    | Op::Control(Control::If { then: first, otherwise: second }, _) => vec![first, second],
                    Op::Control(Control::CallOnce(only), _) => vec![only],
                    _ => continue,
                };
                for callee in named {
                    *callee = *positions.entry(*callee).or_insert_with(|| {
                        graphs.push(std::mem::take(&mut callees[*callee]));
                        graphs.len() - 1
                    });
                }
            }
            // From here on every graph stays, so every call must.
            (graphs[next].nodes, graphs[next].has_pure_calls) = (nodes, false);
            next += 1;
        }
        Self { graphs, ..Self::default() }
    }
}

impl Graph {
    /// Has the graph at `setup` run before all else, on the first invocation only.
    pub(crate) fn start_with(&mut self, setup: usize) {
        let call = Op::Control(Control::CallOnce(setup), Vec::new());
        self.nodes.insert(0, Some(Node::new(&self.name, call, &[], Vec::new())));
        self.links.iter_mut().flat_map(|links| &mut links.producer).for_each(|position| *position += 1);
    }

    /// A graph that only other graphs call, and that so has no signature.
    pub fn callee() -> Self {
        Self { name: String::new(), ..Self::default() }
    }

    /// Adds a [`Control`] node with results of the given types and shapes.
    pub fn control(
        &mut self,
        control: Control,
        inputs: &[ValueId],
        results: Vec<(TensorType, Shape)>,
    ) -> Result<Vec<ValueId>> {
        self.add_node(Op::Control(control, results), inputs.iter().copied().map(Some).collect())
    }

    /// Writes `contents`, or else zeros, to a variable tensor.
    ///
    /// The copy is a TRANSPOSE that moves nothing, since LiteRT would fold a RESHAPE of a constant.
    pub fn set_variable(&mut self, variable: ValueId, contents: Option<ValueId>) -> Result<()> {
        let contents = match contents {
            Some(contents) => contents,
            None => {
                let (value, info) = (&self[variable], self[variable].info(0));
                let (zero, width) = (i64::from(info.zero_point()?).to_le_bytes(), info.element_bytes()?);
                let data = tabulate(info.bytes()?, |at| zero[at % width % zero.len()])?.into();
                self.add_value(Value { data: Some(data), is_variable: false, ..value.clone() })
            }
        };
        let axes = self.indices(&Vec::from_iter(0..self[variable].shape.len()))?;
        self.push(Node::new(&self.scope, Operator::Transpose, &[contents, axes], vec![variable]));
        Ok(())
    }

    /// The handle of the variable called `name`.
    pub fn handle(&mut self, name: &str) -> Result<ValueId> {
        let handle = Control::Handle { container: String::new(), name: name.into() };
        Ok(self.control(handle, &[], vec![(TensorType::Resource, Shape::default())])?[0])
    }
}
