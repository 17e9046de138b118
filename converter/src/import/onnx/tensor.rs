//! Element types, and the contents of constants.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use zerocopy::IntoBytes;

use super::{proto, refusal};
use crate::graph::{Shape, Value, into_bytes};
use crate::import::element::decode;
pub(super) use crate::import::element::{Element, narrow};
use crate::{Error, Result};

impl Element {
    /// The type with one of ONNX's codes.
    pub(super) fn of(code: impl Into<i64>) -> Result<Self> {
        let integer = |bits, signed| Self::Integer { bits, signed };
        Ok(match code.into() {
            1 => Self::Float { bits: 32 },
            2 => integer(8, false),
            3 => integer(8, true),
            4 => integer(16, false),
            5 => integer(16, true),
            6 => integer(32, true),
            7 => integer(64, true),
            9 => Self::Bool,
            10 => Self::Float { bits: 16 },
            11 => Self::Float { bits: 64 },
            12 => integer(32, false),
            13 => integer(64, false),
            16 => Self::Bfloat16,
            21 => integer(4, false),
            22 => integer(4, true),
            8 => return Err(refusal("strings are not supported: encode them as numbers outside the model")),
            code => {
                return Err(refusal(format!(
                    "the element type {code} is not supported: export with float32 or integer tensors"
                )));
            }
        })
    }
}

/// The constant that `tensor` holds. Files that it refers to must be inside `folder`.
pub(super) fn load(tensor: &proto::Tensor, folder: &Path) -> Result<Value> {
    /// Smaller tensors are copied, so that they do not keep the whole file in memory.
    const LEAST_SHARED_BYTES: usize = 1 << 16;

    let (element, shape) = (Element::of(tensor.element)?, Shape::from_signed(tensor.dims.iter().copied())?);
    let size = (shape.elements() as u64 * element.bits() as u64).div_ceil(8);
    let bytes = match tensor.raw.len() {
        _ if tensor.is_external => read_external(tensor, size, folder)?,
        0 => listed(tensor, element),
        1..LEAST_SHARED_BYTES => Bytes::copy_from_slice(&tensor.raw),
        _ => tensor.raw.clone(),
    };
    if bytes.len() as u64 != size {
        let (name, len) = (&tensor.name, bytes.len());
        return Err(Error::Source(format!(
            "the constant '{name}' has {len} bytes, but its shape {shape} needs {size}: the file is damaged"
        )));
    }
    let data = Some(decode(bytes, element, shape.elements())?);
    Ok(Value { name: tensor.name.clone(), data, ..Value::new(element.dtype(), shape) })
}

/// The bytes of a tensor that lists its elements.
fn listed(tensor: &proto::Tensor, element: Element) -> Bytes {
    fn cut<T: IntoBytes + zerocopy::Immutable>(entries: &[T], bits: usize) -> Bytes {
        entries.iter().flat_map(|entry| &entry.as_bytes()[..bits.div_ceil(8)]).copied().collect()
    }
    match element {
        Element::Float { bits: 32 } => into_bytes(tensor.floats.clone()),
        Element::Float { bits: 64 } => cut(&tensor.doubles, 64),
        Element::Integer { bits: 64, signed: true } => cut(&tensor.wide, 64),
        Element::Integer { bits: bits @ 32.., signed: false } => cut(&tensor.unsigned, bits),
        _ => cut(&tensor.narrow, element.bits()),
    }
}

fn read_external(tensor: &proto::Tensor, size: u64, folder: &Path) -> Result<Bytes> {
    let fail = |reason: String| Error::Source(format!("the constant '{}' {reason}", tensor.name));
    let entry = |key| tensor.external.iter().find(|pair| pair.key == key).map(|pair| pair.value.as_str());
    let number = |key, default| {
        entry(key).map_or(Ok(default), str::parse::<u64>).map_err(|_| fail(format!("has a damaged {key}")))
    };
    let location = entry("location").ok_or_else(|| fail("is in another file, but names none".into()))?;
    let (offset, len) = (number("offset", 0)?, number("length", size)?);
    let path =
        inside(folder, location).map_err(|reason| fail(format!("is in '{location}', which {reason}")))?;
    let mut file = File::open(&path).map_err(Error::io("read", &path))?;
    let available = file.metadata().map_err(Error::io("read", &path))?.len().saturating_sub(offset);
    if len != size || size > available {
        return Err(fail(format!("needs {size} bytes, which '{location}' does not have: it is damaged")));
    }
    let mut words = vec![0u64; size.div_ceil(8) as usize];
    let read = file
        .seek(SeekFrom::Start(offset))
        .and_then(|_| file.read_exact(&mut words.as_mut_bytes()[..size as usize]));
    read.map_err(Error::io("read", &path))?;
    Ok(into_bytes(words).slice(..size as usize))
}

/// The file at `location`. A model must not pull any other file of its user's into the converted one.
fn inside(folder: &Path, location: &str) -> Result<PathBuf, String> {
    let unreadable = |reason| format!("cannot be read ({reason}): put it beside the model");
    let folder = folder.canonicalize().map_err(unreadable)?;
    let path = folder.join(location).canonicalize().map_err(unreadable)?;
    if !path.starts_with(&folder) {
        return Err("is outside the model's folder: copy it there, and do not link to it".into());
    }
    if path.is_file() { Ok(path) } else { Err("is not a regular file".into()) }
}
