//! Element types, and the contents of constants.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use bytes::Bytes;

use super::{proto, refusal};
use crate::graph::{Shape, Value, into_bytes};
pub(super) use crate::import::element::{Element, narrow};
use crate::import::element::{decode, packed};
use crate::import::folder::Folder;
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

/// The constant that `tensor` holds. It may be in a file of `folder`.
pub(super) fn load(tensor: &proto::Tensor, folder: &mut Folder) -> Result<Value> {
    let (element, shape) = (Element::of(tensor.element)?, Shape::from_signed(tensor.dims.iter().copied())?);
    let size = (shape.elements() as u64 * element.bits() as u64).div_ceil(8);
    let bytes = match tensor.raw.len() {
        _ if tensor.is_external => read_external(tensor, size, folder)?,
        0 => listed(tensor, element),
        // A slice would keep the whole file in memory.
        _ => Bytes::copy_from_slice(&tensor.raw),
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
    let width = element.bits().div_ceil(8);
    Bytes::from(match element {
        Element::Float { bits: 32 } => packed(&tensor.floats, width),
        Element::Float { bits: 64 } => packed(&tensor.doubles, width),
        Element::Integer { bits: 64, signed: true } => packed(&tensor.wide, width),
        Element::Integer { bits: 32.., signed: false } => packed(&tensor.unsigned, width),
        _ => packed(&tensor.narrow, width),
    })
}

fn read_external(tensor: &proto::Tensor, size: u64, folder: &mut Folder) -> Result<Bytes> {
    let fail = |reason: String| Error::Source(format!("the constant '{}' {reason}", tensor.name));
    let entry = |key| tensor.external.iter().find(|pair| pair.key == key).map(|pair| pair.value.as_str());
    let number = |key, default| {
        entry(key).map_or(Ok(default), str::parse::<u64>).map_err(|_| fail(format!("has a damaged {key}")))
    };
    let location = entry("location").ok_or_else(|| fail("is in another file, but names none".into()))?;
    let (offset, len) = (number("offset", 0)?, number("length", size)?);
    let (path, available) =
        folder.locate(location.as_ref()).map_err(|error| fail(format!("is in another file: {error}")))?;
    if len != size || size > available.saturating_sub(offset) {
        return Err(fail(format!("needs {size} bytes, which '{location}' does not have: it is damaged")));
    }
    let mut words = vec![0u64; size.div_ceil(8) as usize];
    let read = File::open(&path).and_then(|mut file| {
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytemuck::cast_slice_mut(&mut words)[..size as usize])
    });
    read.map_err(Error::io("read", &path))?;
    Ok(into_bytes(words).slice(..size as usize))
}
