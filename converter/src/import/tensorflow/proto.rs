//! The parts of TensorFlow's protobuf messages that are read. Field numbers are the format's; the names are ours.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::{Message, Oneof};

pub type Attributes = BTreeMap<String, Attribute>;

/// A `GraphDef`.
#[derive(Clone, PartialEq, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(message, optional, tag = "2")]
    pub library: Option<Library>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Library {
    #[prost(message, repeated, tag = "1")]
    pub functions: Vec<Function>,
}

/// A `NodeDef`.
#[derive(Clone, PartialEq, Message)]
pub struct Node {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub operator: String,
    /// Each is `node`, `node:index`, `node:output:index`, a function's argument, or `^node` for order alone.
    #[prost(string, repeated, tag = "3")]
    pub inputs: Vec<String>,
    #[prost(btree_map = "string, message", tag = "5")]
    pub attributes: Attributes,
}

impl Node {
    /// The attribute `name`, if it has one.
    pub fn setting(&self, name: &str) -> Option<&Setting> {
        self.attributes.get(name)?.setting.as_ref()
    }

    /// How much there is to read in it, in letters.
    pub fn letters(&self) -> usize {
        let inputs = self.inputs.iter().map(|input| 16 + input.len() / 8);
        self.operator.len() + inputs.sum::<usize>() + letters(&self.attributes)
    }
}

/// How much there is to read in `attributes`, in letters. Most of a large one is numbers, which are only copied.
pub fn letters(attributes: &Attributes) -> usize {
    attributes.iter().map(|(name, attribute)| 8 + (name.len() + attribute.encoded_len()) / 64).sum()
}

/// A `FunctionDef`.
#[derive(Clone, PartialEq, Message)]
pub struct Function {
    #[prost(message, required, tag = "1")]
    pub definition: Definition,
    #[prost(message, repeated, tag = "3")]
    pub nodes: Vec<Node>,
    /// The tensor for each output of the definition.
    #[prost(btree_map = "string, string", tag = "4")]
    pub results: BTreeMap<String, String>,
    #[prost(btree_map = "string, message", tag = "5")]
    pub attributes: Attributes,
    /// The values name nodes that run even if no result needs them.
    #[prost(btree_map = "string, string", tag = "6")]
    pub effects: BTreeMap<String, String>,
}

/// An `OpDef`: what an operator or a function takes and gives.
#[derive(Clone, PartialEq, Message)]
pub struct Definition {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub inputs: Vec<Argument>,
    #[prost(message, repeated, tag = "3")]
    pub outputs: Vec<Argument>,
    #[prost(message, repeated, tag = "4")]
    pub attributes: Vec<Parameter>,
}

/// An `ArgDef`.
#[derive(Clone, PartialEq, Message)]
pub struct Argument {
    #[prost(string, tag = "1")]
    pub name: String,
    /// A `DataType`, or 0 if an attribute gives it.
    #[prost(int32, tag = "3")]
    pub dtype: i32,
    #[prost(string, tag = "4")]
    pub type_attribute: String,
    /// For a list of tensors of one type, the attribute that counts them.
    #[prost(string, tag = "5")]
    pub count_attribute: String,
    /// For a list of tensors of several types, the attribute that has those.
    #[prost(string, tag = "6")]
    pub types_attribute: String,
}

/// An `AttrDef`.
#[derive(Clone, PartialEq, Message)]
pub struct Parameter {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "3")]
    pub default: Option<Attribute>,
}

/// An `AttrValue`.
#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(oneof = "Setting", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10")]
    pub setting: Option<Setting>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum Setting {
    #[prost(message, tag = "1")]
    List(Box<List>),
    #[prost(bytes = "bytes", tag = "2")]
    Text(Bytes),
    #[prost(int64, tag = "3")]
    Integer(i64),
    #[prost(float, tag = "4")]
    Real(f32),
    #[prost(bool, tag = "5")]
    Flag(bool),
    #[prost(int32, tag = "6")]
    Type(i32),
    #[prost(message, tag = "7")]
    Shape(Shape),
    #[prost(message, tag = "8")]
    Tensor(Box<Tensor>),
    /// In a function, the name of its caller's attribute.
    #[prost(string, tag = "9")]
    Placeholder(String),
    #[prost(message, tag = "10")]
    Callee(Callee),
}

impl From<Setting> for Attribute {
    fn from(setting: Setting) -> Self {
        Self { setting: Some(setting) }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct List {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub texts: Vec<Bytes>,
    #[prost(int64, repeated, tag = "3")]
    pub integers: Vec<i64>,
    #[prost(float, repeated, tag = "4")]
    pub reals: Vec<f32>,
    #[prost(bool, repeated, tag = "5")]
    pub flags: Vec<bool>,
    #[prost(int32, repeated, tag = "6")]
    pub types: Vec<i32>,
    #[prost(message, repeated, tag = "7")]
    pub shapes: Vec<Shape>,
    #[prost(message, repeated, tag = "8")]
    pub tensors: Vec<Tensor>,
    #[prost(message, repeated, tag = "9")]
    pub callees: Vec<Callee>,
}

/// A `NameAttrList`: a function, with settings for its placeholders.
#[derive(Clone, PartialEq, Message)]
pub struct Callee {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(btree_map = "string, message", tag = "2")]
    pub attributes: Attributes,
}

/// A `TensorShapeProto`.
#[derive(Clone, PartialEq, Message)]
pub struct Shape {
    #[prost(message, repeated, tag = "2")]
    pub dims: Vec<Dimension>,
    #[prost(bool, tag = "3")]
    pub is_rank_unknown: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Dimension {
    /// Negative if it is unknown.
    #[prost(int64, tag = "1")]
    pub size: i64,
}

impl Shape {
    /// The sizes, with `None` for whatever is unknown.
    pub fn sizes(&self) -> Option<Vec<Option<usize>>> {
        (!self.is_rank_unknown).then(|| self.dims.iter().map(|dim| dim.size.try_into().ok()).collect())
    }
}

impl FromIterator<i64> for Shape {
    fn from_iter<I: IntoIterator<Item = i64>>(sizes: I) -> Self {
        Self { dims: sizes.into_iter().map(|size| Dimension { size }).collect(), is_rank_unknown: false }
    }
}

/// A `TensorProto`. Its elements are in `raw` or in the list for their type, whose last entry fills the rest.
#[derive(Clone, PartialEq, Message)]
pub struct Tensor {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, required, tag = "2")]
    pub shape: Shape,
    #[prost(bytes = "bytes", tag = "4")]
    pub raw: Bytes,
    #[prost(float, repeated, tag = "5")]
    pub floats: Vec<f32>,
    #[prost(double, repeated, tag = "6")]
    pub doubles: Vec<f64>,
    /// Integers of up to 32 bits, except uint32.
    #[prost(int32, repeated, tag = "7")]
    pub narrow: Vec<i32>,
    #[prost(bytes = "bytes", repeated, tag = "8")]
    pub texts: Vec<Bytes>,
    /// Real and imaginary parts in turn.
    #[prost(float, repeated, tag = "9")]
    pub complex: Vec<f32>,
    #[prost(int64, repeated, tag = "10")]
    pub wide: Vec<i64>,
    #[prost(bool, repeated, tag = "11")]
    pub flags: Vec<bool>,
    /// The bits of float16 or bfloat16.
    #[prost(int32, repeated, tag = "13")]
    pub halves: Vec<i32>,
    #[prost(uint32, repeated, tag = "16")]
    pub unsigned: Vec<u32>,
    #[prost(uint64, repeated, tag = "17")]
    pub wide_unsigned: Vec<u64>,
}
