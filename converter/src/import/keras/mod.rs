//! Keras 2 and 3 models, from `.h5` and `.keras` files.

use bytes::Bytes;

use crate::graph::Model;
use crate::{Error, Options, Result};

pub(super) fn recognizes(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x89HDF") || bytes.starts_with(b"PK")
}

pub(super) fn import(_: Bytes, options: &Options) -> Result<Model> {
    super::input_shape("", &[], options)?;
    Err(Error::unsupported("the model", "Keras layers are not imported yet"))
}
