//! The element types of sources, and the types that converted models compute them in.

use bytes::Bytes;
use half::{bf16, f16};

use super::refusal;
use crate::Result;
use crate::graph::{TensorType, into_bytes};

/// The type of a source tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Element {
    Float { bits: usize },
    Bfloat16,
    Integer { bits: usize, signed: bool },
    Bool,
}

impl Element {
    /// The type that the converted model computes in. Small runtimes have few kernels for any other.
    pub fn dtype(self) -> TensorType {
        match self {
            Self::Float { .. } | Self::Bfloat16 => TensorType::Float32,
            Self::Integer { bits: ..=8, signed: true } => TensorType::Int8,
            Self::Integer { bits: ..=8, signed: false } => TensorType::Uint8,
            Self::Integer { bits: 16, signed: true } => TensorType::Int16,
            Self::Integer { .. } => TensorType::Int32,
            Self::Bool => TensorType::Bool,
        }
    }

    /// The type of an input or an output, unless its users would be misled by it.
    pub fn port_dtype(self) -> Result<TensorType> {
        match self {
            Self::Integer { bits: 4, .. } | Self::Integer { bits: 16.., signed: false } => {
                Err(refusal("its integer type is not supported: make it int8, uint8, int16, int32 or int64"))
            }
            _ => Ok(self.dtype()),
        }
    }

    pub fn bits(self) -> usize {
        match self {
            Self::Float { bits } | Self::Integer { bits, .. } => bits,
            Self::Bfloat16 => 16,
            Self::Bool => 8,
        }
    }
}

/// A 64-bit integer in 32 bits. The extremes, which stand for "to the end", stay extremes.
pub(super) fn narrow(value: i64) -> Result<i32> {
    match i32::try_from(value) {
        Ok(value) => Ok(value),
        Err(_) if value.unsigned_abs() >= 1 << 62 => Ok(if value < 0 { i32::MIN } else { i32::MAX }),
        Err(_) => Err(refusal(format!("the integer {value} needs more than 32 bits: compute in float32"))),
    }
}

/// The first `width` bytes of each of `entries`. Protobuf lists narrow numbers as wider ones.
pub(super) fn packed<T: bytemuck::NoUninit>(entries: &[T], width: usize) -> Vec<u8> {
    if width >= size_of::<T>() {
        return bytemuck::cast_slice(entries).to_vec();
    }
    entries.iter().flat_map(|entry| &bytemuck::bytes_of(entry)[..width]).copied().collect()
}

/// Brings `count` elements to the type that they are computed in.
pub(super) fn decode(bytes: Bytes, element: Element, count: usize) -> Result<Bytes> {
    fn floats<const N: usize>(bytes: &[u8], read: fn([u8; N]) -> f32) -> Bytes {
        into_bytes(bytes.as_chunks().0.iter().copied().map(read).collect())
    }
    fn integers<const N: usize>(bytes: &[u8], read: fn([u8; N]) -> i64) -> Result<Bytes> {
        bytes.as_chunks().0.iter().map(|&bytes| narrow(read(bytes))).collect::<Result<_>>().map(into_bytes)
    }
    Ok(match element {
        Element::Float { bits: 16 } => floats(&bytes, |bytes| f16::from_le_bytes(bytes).into()),
        Element::Float { bits: 64 } => floats(&bytes, |bytes| f64::from_le_bytes(bytes) as f32),
        Element::Bfloat16 => floats(&bytes, |bytes| bf16::from_le_bytes(bytes).into()),
        Element::Integer { bits: 4, signed } => {
            let extend = |high: u8| if signed { (high as i8 >> 4) as u8 } else { high >> 4 };
            bytes.iter().flat_map(|&pair| [extend(pair << 4), extend(pair)]).take(count).collect()
        }
        Element::Integer { bits: 16, signed: false } => {
            integers(&bytes, |bytes| u16::from_le_bytes(bytes).into())?
        }
        Element::Integer { bits: 32, signed: false } => {
            integers(&bytes, |bytes| u32::from_le_bytes(bytes).into())?
        }
        Element::Integer { bits: 64, signed: true } => integers(&bytes, i64::from_le_bytes)?,
        Element::Integer { bits: 64, signed: false } => {
            integers(&bytes, |bytes| u64::from_le_bytes(bytes).try_into().unwrap_or(i64::MAX))?
        }
        Element::Bool => bytes.iter().map(|&byte| u8::from(byte != 0)).collect(),
        _ => bytes,
    })
}
