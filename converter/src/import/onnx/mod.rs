//! ONNX models.

use std::path::Path;

use bytes::Bytes;

use crate::graph::Model;
use crate::{Error, Options, Result};

pub(super) fn recognizes(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x08])
}

pub(super) fn import(_: &Path, _: Bytes, _: &Options) -> Result<Model> {
    Err(Error::unsupported("the model", "ONNX operators are not imported yet"))
}
