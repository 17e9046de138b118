//! ONNX models.
//!
//! [`walk`] follows the source's nodes and names, and the tables in [`operators`] translate each node.

mod node;
mod operators;
mod order;
mod ports;
mod proto;
mod tensor;
mod walk;

use std::path::Path;

use bytes::Bytes;
use prost::Message;

use super::folder::Folder;
use super::{invalid, refusal, require};
use crate::graph::Model;
use crate::limits::Budget;
use crate::passes::layout::ports_channels_last;
use crate::{Error, Options, Result};

/// A model starts with its IR version, which is field 1.
pub(super) fn recognizes(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x08])
}

pub(super) fn import(path: &Path, bytes: Bytes, budget: &Budget, options: &Options) -> Result<Model> {
    let damaged = |reason: String| Error::Source(format!("the ONNX model is damaged or cut short: {reason}"));
    let model = proto::Model::decode(bytes).map_err(|error| damaged(error.to_string()))?;
    let source = model.graph.as_ref().ok_or_else(|| damaged("it has no graph".into()))?;
    if model.opsets.is_empty() {
        return Err(damaged("it names no opset".into()));
    }
    let mut graph = ports::translate(walk::Walker::new(&model, Folder::of(path, budget)), source, options)?;
    if options.channels_last {
        ports_channels_last(&mut graph, true)?;
    }
    Ok(graph.into())
}
