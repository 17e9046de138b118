//! Sources that are text.

use super::{Format, Source, proto};
use crate::Result;
use crate::import::invalid;

/// The format of `bytes`, if they are a GraphDef in protobuf's text form, or MLIR.
pub(super) fn recognize(_bytes: &[u8]) -> Option<Format> {
    None
}

/// A GraphDef in protobuf's text form.
pub(super) fn graph(_bytes: &[u8]) -> Result<proto::Graph> {
    Err(invalid("text is not read"))
}

/// An `OpDef` in protobuf's text form.
pub(super) fn definition(_text: &str) -> Result<proto::Definition> {
    Err(invalid("text is not read"))
}

/// An MLIR module. All its functions are in the graph's library, and each entry point has a signature.
pub(super) fn mlir(_bytes: &[u8]) -> Result<Source> {
    Err(invalid("text is not read"))
}
