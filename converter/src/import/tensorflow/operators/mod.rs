//! The operators that take and give only tensors.

use super::Node;
use crate::Result;
use crate::graph::{Graph, ValueId};

/// An operator that can be converted.
pub(super) struct Supported {
    name: &'static str,
    /// The names of its outputs in TensorFlow's definition, between spaces, if it has more than one name.
    pub outputs: &'static str,
    translate: fn(&mut Graph, &Node) -> Result<Vec<ValueId>>,
}

const OPERATORS: &[Supported] = &[];

impl Supported {
    /// Adds the nodes for `node`, and returns its outputs.
    pub fn apply(&self, graph: &mut Graph, node: &Node) -> Result<Vec<ValueId>> {
        (self.translate)(graph, node)
    }
}

/// The entry for `operator`, if it is supported.
pub(super) fn find(operator: &str) -> Option<&'static Supported> {
    OPERATORS.iter().find(|entry| entry.name == operator)
}
