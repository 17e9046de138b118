//! TensorFlow graphs: GraphDefs, SavedModels and MLIR text.

mod custom;
mod node;
mod operators;
mod options;
mod proto;
mod tensor;
mod text;

pub use node::Node;
pub use options::{Format, Lowerings, TensorFlowOptions};

pub use super::operands::Operands;

/// What every format is read into.
#[derive(Debug, Default)]
struct Source {
    graph: proto::Graph,
    /// If there are none, the options name the inputs and outputs, or the graph's own ends are taken.
    signatures: Vec<Signature>,
    /// The saved contents of variables, by their `shared_name`, or else their node's name.
    variables: std::collections::HashMap<String, proto::Tensor>,
}

/// One way to call a graph.
#[derive(Clone, Debug, Default)]
struct Signature {
    name: String,
    /// The name of each port, and its tensor in the graph. An input is usually a `Placeholder`.
    inputs: Vec<(String, String)>,
    outputs: Vec<(String, String)>,
    /// Nodes that run even if no output needs them.
    effects: Vec<String>,
}
