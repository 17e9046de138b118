//! Sources that are text: protobuf's text format, and MLIR.

mod messages;
mod mlir;
mod protobuf;
mod scan;

pub(super) use mlir::read as mlir;
use nom::Parser;
use nom::character::complete::one_of;
pub(super) use protobuf::{Message, Value, messages, read as message};
use scan::{Scanner, word};

use super::Format;

/// The format of `bytes`, if they are a GraphDef in protobuf's text form, or MLIR.
pub(super) fn recognize(bytes: &[u8]) -> Option<Format> {
    /// A binary GraphDef starts with a line break, but has a control character after its first name.
    const SAMPLE: usize = 1024;
    /// Comments, such as a licence or a test's expectations, end well within this.
    const HEAD: usize = 1 << 20;

    if bytes.starts_with(mlir::BYTECODE) {
        return Some(Format::Mlir);
    }
    // The reader says that UTF-16 is the cause.
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Some(Format::GraphDef);
    }
    if bytes.iter().take(SAMPLE).any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) {
        return None;
    }
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD)]);
    let start = |comment| Scanner::new(head.as_bytes(), comment).ok();
    if let Some("node" | "library" | "versions" | "version" | "debug_info") =
        start(protobuf::COMMENT)?.take(word)
    {
        return Some(Format::GraphDef);
    }
    let mut scanner = start(mlir::COMMENT)?;
    let is_mlir = ["module", "builtin.module", "func", "func.func"].iter().any(|name| scanner.keyword(name))
        || ["\"builtin.", "\"func.", "\"tf_saved_model."].iter().any(|start| scanner.sees(start))
        || (scanner.take(one_of("#!").and(word)).is_some() && scanner.sees("="));
    is_mlir.then_some(Format::Mlir)
}
