//! The operations of a graph.

use std::fmt;

use flatling_runtime::{Cause, Inputs, Operator, Outputs, TensorInfo};

use super::{Control, Graph, Recurrence, Shape, TensorType, ValueId};

/// What a node does.
#[derive(Clone, Debug)]
pub enum Op {
    /// An operator of the file format, which the runtime describes.
    Builtin(Operator),
    /// One that it only runs, with the types and shapes of its results.
    Control(Control, Vec<(TensorType, Shape)>),
    /// A recurrent layer, which a pass lowers.
    Recurrent(Recurrence),
    /// The error function, which a pass makes part of a GELU or else approximates.
    Erf,
}

impl Op {
    pub(super) fn infer(&self, inputs: &dyn Inputs, outputs: Outputs) -> Result<(), Cause> {
        match self {
            Self::Builtin(operator) => operator.infer(inputs, outputs),
            Self::Control(_, results) => results.iter().try_for_each(|&(dtype, shape)| outputs(dtype, shape)),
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
            Self::Control(Control::Custom { name, .. }, _) => name.fmt(f),
            Self::Control(control, _) => control.code().fmt(f),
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
    /// A node with no operand left out.
    pub fn new(name: &str, op: impl Into<Op>, inputs: &[ValueId], outputs: Vec<ValueId>) -> Self {
        let inputs = inputs.iter().copied().map(Some).collect();
        Self { name: name.into(), op: op.into(), inputs, outputs, intermediates: Vec::new() }
    }

    /// What it does, if it is a [`Control`] node.
    pub fn control(&self) -> Option<&Control> {
        match &self.op {
            Op::Control(control, _) => Some(control),
            _ => None,
        }
    }

    /// Whether each element of its result depends only on the operands' elements at the same place.
    pub fn is_pointwise(&self) -> bool {
        use flatling_schema::BuiltinOperator::*;
        let codes = [
            Abs,
            Add,
            Atan2,
            Cast,
            Ceil,
            Cos,
            Div,
            Elu,
            Equal,
            Exp,
            Floor,
            FloorDiv,
            FloorMod,
            Gelu,
            Greater,
            GreaterEqual,
            HardSwish,
            LeakyRelu,
            Less,
            LessEqual,
            Log,
            LogicalAnd,
            LogicalNot,
            LogicalOr,
            Logistic,
            Maximum,
            Minimum,
            Mul,
            Neg,
            NotEqual,
            Pow,
            Prelu,
            Relu,
            Relu0To1,
            Relu6,
            ReluN1To1,
            Round,
            Rsqrt,
            SelectV2,
            Sign,
            Sin,
            Sqrt,
            Square,
            SquaredDifference,
            Sub,
            Tanh,
        ];
        matches!(self.op, Op::Erf) || self.builtin().is_some_and(|operator| codes.contains(&operator.code()))
    }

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
