//! What the caller can choose about a TensorFlow source.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use super::Node;
use crate::Result;
use crate::graph::{Graph, TensorType, ValueId};

/// How to read a TensorFlow source. The default reads a SavedModel's `serve` graph with all its signatures.
#[derive(Debug, Default)]
pub struct TensorFlowOptions {
    /// The format, if it is not to be recognized from the contents.
    pub format: Option<Format>,
    /// The tags of the SavedModel's graph to convert. Empty means its only graph, or else `serve`.
    pub tags: Vec<String>,
    /// The signatures to convert. Empty means all.
    pub signatures: Vec<String>,
    /// Types for named inputs, in place of the source's.
    pub input_types: Vec<(String, TensorType)>,
    /// Nodes that run on each invocation though no output needs them, such as assignments.
    pub control_outputs: Vec<String>,
    /// MLIR or GraphDef files, each of whose functions decomposes the operator of its name.
    pub composites: Vec<PathBuf>,
    /// Decompositions that are written in Rust.
    pub lowerings: Lowerings,
    /// Whether an unknown operator is written as a custom one, for the runtime's user to supply.
    pub custom_operators: bool,
    /// `OpDef`s in protobuf's text form, which give the outputs and default attributes of custom operators.
    pub operator_definitions: Vec<String>,
}

/// The kinds of TensorFlow source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A GraphDef, binary or text.
    GraphDef,
    /// A SavedModel's folder.
    SavedModel,
    /// MLIR text in TensorFlow's dialects.
    Mlir,
}

type Lowering = Box<dyn Fn(&mut Graph, &Node) -> Result<Vec<ValueId>> + Send + Sync>;

/// Functions that each add the nodes of one TensorFlow operator to a graph, and return its outputs.
#[derive(Default)]
pub struct Lowerings(pub(super) HashMap<String, Lowering>);

impl Lowerings {
    /// Lowers `operator` with `lower`, in place of any other way.
    pub fn insert(
        &mut self,
        operator: &str,
        lower: impl Fn(&mut Graph, &Node) -> Result<Vec<ValueId>> + Send + Sync + 'static,
    ) {
        self.0.insert(operator.into(), Box::new(lower));
    }
}

impl fmt::Debug for Lowerings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
