//! What the caller can choose about a TensorFlow source.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::PathBuf;

use super::{Node, Range, proto, tensor, text};
use crate::Result;
use crate::graph::{Graph, TensorType, ValueId};
use crate::import::invalid;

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
    /// Ranges for tensors, as if FakeQuant nodes followed them.
    pub ranges: Vec<Range>,
}

impl TensorFlowOptions {
    /// The operators that have a definition.
    pub fn defined_operators(&self) -> Result<BTreeSet<String>> {
        Ok(self.definitions()?.into_iter().map(|definition| definition.name).collect())
    }

    pub(super) fn definitions(&self) -> Result<Vec<proto::Definition>> {
        let read = |(index, text): (usize, &String)| {
            text::message(text.as_bytes())
                .map_err(|error| invalid(format!("operator definition {}: {error}", index + 1)))
        };
        self.operator_definitions.iter().enumerate().map(read).collect()
    }
}

/// The type that a `DataType` such as `DT_FLOAT` is computed in.
pub fn element_type(name: &str) -> Result<TensorType> {
    let code =
        tensor::code(name).ok_or_else(|| invalid(format!("'{name}' is not a type such as DT_FLOAT")))?;
    tensor::dtype(code)
        .map_err(|_| invalid(format!("{name} is not supported: use DT_FLOAT, DT_INT32 or DT_INT64")))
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
