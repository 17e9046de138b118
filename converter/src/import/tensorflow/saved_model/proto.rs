//! The messages of a SavedModel and of its checkpoint.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

use super::super::proto::{Graph, Shape};
use super::super::text::messages;

#[derive(Message)]
pub struct SavedModel {
    #[prost(message, repeated, tag = "2")]
    pub graphs: Vec<MetaGraph>,
}

/// A `MetaGraphDef`.
#[derive(Message)]
pub struct MetaGraph {
    #[prost(message, required, tag = "1")]
    pub about: About,
    #[prost(message, required, tag = "2")]
    pub graph: Graph,
    #[prost(message, required, tag = "3")]
    pub saver: Saver,
    #[prost(btree_map = "string, message", tag = "5")]
    pub signatures: BTreeMap<String, Signature>,
    /// A `SavedObjectGraph`, which is seldom needed and so is decoded later.
    #[prost(bytes = "bytes", tag = "7")]
    pub objects: Bytes,
}

/// A `MetaInfoDef`.
#[derive(Message)]
pub struct About {
    #[prost(string, repeated, tag = "4")]
    pub tags: Vec<String>,
}

/// A `SaverDef`.
#[derive(Message)]
pub struct Saver {
    /// The node that reads the checkpoint into the variables.
    #[prost(string, tag = "3")]
    pub restore: String,
}

/// A `SignatureDef`.
#[derive(PartialEq, Message)]
pub struct Signature {
    #[prost(btree_map = "string, message", tag = "1")]
    pub inputs: BTreeMap<String, Port>,
    #[prost(btree_map = "string, message", tag = "2")]
    pub outputs: BTreeMap<String, Port>,
}

/// A `TensorInfo`.
#[derive(PartialEq, Message)]
pub struct Port {
    /// Empty for a sparse or ragged one.
    #[prost(string, tag = "1")]
    pub tensor: String,
}

messages! {
    SavedModel { "meta_graphs" => graphs }
    MetaGraph { "meta_info_def" => about, "graph_def" => graph, "saver_def" => saver, "signature_def" => signatures }
    About { "tags" => tags }
    Saver { "restore_op_name" => restore }
    Signature { "inputs" => inputs, "outputs" => outputs }
    Port { "name" => tensor }
}

/// A `BundleHeaderProto`.
#[derive(Message)]
pub struct Header {
    #[prost(int32, tag = "1")]
    pub shards: i32,
    #[prost(bool, tag = "2")]
    pub is_big_endian: bool,
}

/// A `BundleEntryProto`: where a tensor's bytes are, or else the slices that it was saved in.
#[derive(Message)]
pub struct Entry {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, required, tag = "2")]
    pub shape: Shape,
    #[prost(int32, tag = "3")]
    pub shard: i32,
    #[prost(uint64, tag = "4")]
    pub offset: u64,
    #[prost(uint64, tag = "5")]
    pub size: u64,
    #[prost(fixed32, tag = "6")]
    pub checksum: u32,
    #[prost(message, repeated, tag = "7")]
    pub slices: Vec<Slice>,
}

/// A `TensorSliceProto`.
#[derive(Message)]
pub struct Slice {
    #[prost(message, repeated, tag = "1")]
    pub extents: Vec<Extent>,
}

#[derive(Message)]
pub struct Extent {
    #[prost(int64, tag = "1")]
    pub start: i64,
    /// `None` for the whole axis.
    #[prost(int64, optional, tag = "2")]
    pub len: Option<i64>,
}
