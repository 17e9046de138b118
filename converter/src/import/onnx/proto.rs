//! The parts of ONNX's protobuf messages that are read. Field numbers are the format's; the names are ours.

use bytes::Bytes;
use prost::Message;

#[derive(Message)]
pub struct Model {
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opsets: Vec<Opset>,
    #[prost(message, repeated, tag = "25")]
    pub functions: Vec<Function>,
}

/// The version of one domain's operators.
#[derive(Message)]
pub struct Opset {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<Declaration>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<Declaration>,
    /// Whichever values in between the exporter chose to declare.
    #[prost(message, repeated, tag = "13")]
    pub others: Vec<Declaration>,
    #[prost(message, repeated, tag = "15")]
    pub sparse_initializers: Vec<Unread>,
}

/// An operator that the model defines itself.
#[derive(Message)]
pub struct Function {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "4")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub outputs: Vec<String>,
    #[prost(message, repeated, tag = "7")]
    pub nodes: Vec<Node>,
    #[prost(message, repeated, tag = "9")]
    pub opsets: Vec<Opset>,
    #[prost(string, tag = "10")]
    pub domain: String,
    #[prost(message, repeated, tag = "11")]
    pub defaults: Vec<Attribute>,
    #[prost(string, tag = "13")]
    pub overload: String,
}

#[derive(Message)]
pub struct Node {
    /// An empty name stands for an optional one that is left out.
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub operator: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
    #[prost(string, tag = "8")]
    pub overload: String,
}

#[derive(Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, tag = "2")]
    pub float: f32,
    #[prost(int64, tag = "3")]
    pub integer: i64,
    #[prost(bytes = "vec", tag = "4")]
    pub text: Vec<u8>,
    #[prost(message, optional, boxed, tag = "5")]
    pub tensor: Option<Box<Tensor>>,
    #[prost(message, optional, boxed, tag = "6")]
    pub graph: Option<Box<Graph>>,
    #[prost(float, repeated, tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    pub integers: Vec<i64>,
    #[prost(bytes = "vec", repeated, tag = "9")]
    pub texts: Vec<Vec<u8>>,
    /// The number of the field above that holds the value, counted as in [`kind`].
    #[prost(int32, tag = "20")]
    pub kind: i32,
    /// In a function: the caller's attribute that gives the value.
    #[prost(string, tag = "21")]
    pub reference: String,
}

/// What an attribute holds.
pub mod kind {
    pub const FLOAT: i32 = 1;
    pub const INTEGER: i32 = 2;
    pub const TEXT: i32 = 3;
    pub const TENSOR: i32 = 4;
    pub const GRAPH: i32 = 5;
    pub const FLOATS: i32 = 6;
    pub const INTEGERS: i32 = 7;
    pub const TEXTS: i32 = 8;
}

/// A constant. Its elements are in `raw`, in the list for their type, or in another file.
#[derive(Message)]
pub struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub element: i32,
    #[prost(float, repeated, tag = "4")]
    pub floats: Vec<f32>,
    /// Every type of 32 bits or fewer but float32 and uint32, one unit to an entry.
    #[prost(int32, repeated, tag = "5")]
    pub narrow: Vec<i32>,
    #[prost(int64, repeated, tag = "7")]
    pub wide: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "9")]
    pub raw: Bytes,
    #[prost(double, repeated, tag = "10")]
    pub doubles: Vec<f64>,
    #[prost(uint64, repeated, tag = "11")]
    pub unsigned: Vec<u64>,
    #[prost(message, repeated, tag = "13")]
    pub external: Vec<Pair>,
    #[prost(bool, tag = "14")]
    pub is_external: bool,
}

#[derive(Message)]
pub struct Pair {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

/// A value's name and type.
#[derive(Message)]
pub struct Declaration {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub of: Option<Type>,
}

/// Of the kinds of value, only tensors are read.
#[derive(Message)]
pub struct Type {
    #[prost(message, optional, tag = "1")]
    pub tensor: Option<TensorType>,
}

#[derive(Message)]
pub struct TensorType {
    #[prost(int32, tag = "1")]
    pub element: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
}

#[derive(Message)]
pub struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub dims: Vec<Dimension>,
}

#[derive(Message)]
pub struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub size: Option<i64>,
    /// Unknown dimensions with the same name are equal.
    #[prost(string, tag = "2")]
    pub name: String,
}

#[derive(Message)]
pub struct Unread {}

/// How many entries of a list a name counts for.
pub fn items_of_name(name: &str) -> usize {
    1 + name.len() / 64
}

impl Node {
    /// How many names it has, with those of its subgraphs.
    pub fn items(&self) -> usize {
        let graphs = self.attributes.iter().filter_map(|attribute| attribute.graph.as_deref());
        let attributes = self.attributes.iter().flat_map(|attribute| [&attribute.name, &attribute.reference]);
        let results = graphs.clone().flat_map(|graph| &graph.outputs).map(|output| &output.name);
        let names =
            self.inputs.iter().chain(&self.outputs).chain([&self.overload]).chain(attributes).chain(results);
        names
            .map(|name| items_of_name(name))
            .chain(graphs.flat_map(|graph| &graph.nodes).map(Self::items))
            .sum()
    }
}

impl Attribute {
    /// How long its lists are.
    pub fn items(&self) -> usize {
        let letters = self.text.len() + self.texts.iter().map(|text| 16 + text.len()).sum::<usize>();
        (self.floats.len() + self.integers.len() + letters) / 16
    }
}

impl Declaration {
    pub fn tensor(&self) -> Option<&TensorType> {
        self.of.as_ref()?.tensor.as_ref()
    }
}
