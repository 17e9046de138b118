//! Nodes that the runtime has no shape rule for: calls of other graphs, variables and custom operators.

use bytes::Bytes;
use flatling_schema::BuiltinOperator;

use super::{Graph, Node, Op, Operator, Shape, TensorType, Value, ValueId};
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

impl Graph {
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
                let zero = i64::from(info.zero_point()?).to_le_bytes();
                let data = zero.into_iter().take(info.element_bytes()?).cycle().take(info.bytes()?).collect();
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
