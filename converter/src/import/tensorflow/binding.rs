//! What the outputs of nodes stand for during the walk.

use std::rc::Rc;

use super::control::switch::Guard;
use super::faults::Fault;
use super::lists::List;
use super::variables::Variable;
use crate::graph::ValueId;

/// What an output of a node stands for.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Binding {
    Tensor(ValueId),
    List(Rc<List>),
    /// The handle of a resource variable.
    Resource(Variable),
    /// A variable of TensorFlow 1, which whatever wants a tensor reads.
    Reference(Variable),
    /// It cannot be converted, which only matters if an output depends on it.
    Refused(Fault),
    /// It is on the side of a `Switch` that is never taken.
    Dead,
}

impl Binding {
    pub fn tensor(&self) -> Option<ValueId> {
        if let Self::Tensor(value) = *self { Some(value) } else { None }
    }

    pub fn fault(&self) -> Option<Fault> {
        if let Self::Refused(fault) = *self { Some(fault) } else { None }
    }
}

/// The outputs of a step.
pub(super) struct Slot {
    pub listed: Vec<Binding>,
    /// What any further ones are.
    pub rest: Binding,
    /// When the step runs.
    pub guard: Guard,
    /// The predicate of a `Switch` that is not known yet.
    pub switch: Option<Binding>,
}

impl Slot {
    pub fn new(listed: Vec<Binding>) -> Self {
        Self { listed, rest: Binding::Refused(Fault::UNREAD), guard: Guard::new(), switch: None }
    }

    pub fn all(rest: Binding) -> Self {
        Self { rest, ..Self::new(Vec::new()) }
    }

    pub fn output(&self, index: usize) -> &Binding {
        self.listed.get(index).unwrap_or(&self.rest)
    }
}
