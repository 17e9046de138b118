//! The operations of a graph.

use std::fmt;

use flatling_runtime::{Cause, Inputs, Operator, Outputs, TensorInfo};

use super::{Graph, Recurrence, ValueId};

/// What a node does.
#[derive(Clone, Debug)]
pub enum Op {
    /// An operator of the file format, which the runtime describes.
    Builtin(Operator),
    /// A recurrent layer, which a pass lowers.
    Recurrent(Recurrence),
    /// The error function, which a pass makes part of a GELU or else approximates.
    Erf,
}

impl Op {
    pub(super) fn infer(&self, inputs: &dyn Inputs, outputs: Outputs) -> Result<(), Cause> {
        match self {
            Self::Builtin(operator) => operator.infer(inputs, outputs),
            Self::Recurrent(recurrence) => recurrence.infer(inputs, outputs),
            Self::Erf => Operator::Tanh.infer(inputs, outputs),
        }
    }
}

impl From<Operator> for Op {
    fn from(operator: Operator) -> Self {
        Self::Builtin(operator)
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(operator) => operator.code().fmt(f),
            Self::Recurrent(_) => f.write_str("a recurrent layer"),
            Self::Erf => f.write_str("erf"),
        }
    }
}

/// One application of an [`Op`].
#[derive(Clone, Debug)]
pub struct Node {
    /// The source's name for the layer that it came from.
    pub name: String,
    /// What it does.
    pub op: Op,
    /// Its operands, with `None` for an optional one that is left out.
    pub inputs: Vec<Option<ValueId>>,
    /// Its results.
    pub outputs: Vec<ValueId>,
    /// Tensors that only carry the quantization of values inside the operator.
    pub intermediates: Vec<ValueId>,
}

impl Node {
    /// The operator, if it is one of the file format's.
    pub fn builtin(&self) -> Option<&Operator> {
        match &self.op {
            Op::Builtin(operator) => Some(operator),
            _ => None,
        }
    }

    /// The operand at `index`, unless it is left out.
    pub fn optional(&self, index: usize) -> Option<ValueId> {
        self.inputs.get(index).copied().flatten()
    }

    /// The operand at `index`.
    ///
    /// # Panics
    /// If it is left out. The shape rule has already checked the required ones of a node in a graph.
    pub fn input(&self, index: usize) -> ValueId {
        self.optional(index).expect("the shape rule requires this operand")
    }

    /// The operands that are present.
    pub fn operands(&self) -> impl Iterator<Item = ValueId> + Clone {
        self.inputs.iter().flatten().copied()
    }
}

/// A node's inputs, as shape rules see them.
pub(super) struct NodeInputs<'a>(pub &'a Graph, pub &'a Node);

impl Inputs for NodeInputs<'_> {
    fn count(&self) -> usize {
        self.1.inputs.len()
    }

    fn optional(&self, index: usize) -> Result<Option<TensorInfo<'_>>, Cause> {
        Ok(self.1.optional(index).map(|id| self.0[id].info(id.0)))
    }
}
