//! TensorFlow's element types, and the contents of constants.

use bytes::Bytes;

use super::proto;
use crate::Result;
use crate::graph::{Shape, TensorType, Value};
use crate::import::element::{Element, decode, packed};
use crate::import::{invalid, refusal};
use crate::limits::FILLED_BYTES;

/// The names of `DataType`s after `DT_`, in the order of their codes.
const NAMES: [&str; 24] = [
    "INVALID",
    "FLOAT",
    "DOUBLE",
    "INT32",
    "UINT8",
    "INT16",
    "INT8",
    "STRING",
    "COMPLEX64",
    "INT64",
    "BOOL",
    "QINT8",
    "QUINT8",
    "QINT32",
    "BFLOAT16",
    "QINT16",
    "QUINT16",
    "UINT16",
    "COMPLEX128",
    "HALF",
    "RESOURCE",
    "VARIANT",
    "UINT32",
    "UINT64",
];

/// What is added to the code of a type for a reference to a variable of it.
const REFERENCE: i32 = 100;

/// The code of a `DataType` such as `DT_FLOAT` or `DT_FLOAT_REF`.
pub(super) fn code(name: &str) -> Option<i32> {
    let name = name.strip_prefix("DT_")?;
    let (name, offset) = name.strip_suffix("_REF").map_or((name, 0), |name| (name, REFERENCE));
    Some(NAMES.iter().position(|known| *known == name)? as i32 + offset)
}

/// The name of a `DataType`, without `DT_` and `_REF`.
pub(super) fn name(code: i32) -> &'static str {
    NAMES.get((code % REFERENCE) as usize).unwrap_or(&NAMES[0])
}

/// How the elements of a `DataType` are stored.
#[derive(Clone, Copy)]
enum Storage {
    /// As in the converted model, in this many bytes each.
    Kept(TensorType, usize),
    Converted(Element),
}

fn storage(code: i32) -> Result<Storage> {
    use Storage::{Converted, Kept};
    Ok(match name(code) {
        "FLOAT" => Kept(TensorType::Float32, 4),
        "INT8" | "QINT8" => Kept(TensorType::Int8, 1),
        "UINT8" | "QUINT8" => Kept(TensorType::Uint8, 1),
        "INT16" | "QINT16" => Kept(TensorType::Int16, 2),
        "INT32" | "QINT32" => Kept(TensorType::Int32, 4),
        "UINT32" => Kept(TensorType::Uint32, 4),
        "INT64" => Kept(TensorType::Int64, 8),
        "COMPLEX64" => Kept(TensorType::Complex64, 8),
        "BOOL" => Converted(Element::Bool),
        "HALF" => Converted(Element::Float { bits: 16 }),
        "DOUBLE" => Converted(Element::Float { bits: 64 }),
        "BFLOAT16" => Converted(Element::Bfloat16),
        "STRING" => {
            return Err(refusal("strings are not supported: encode them as numbers outside the model"));
        }
        "INVALID" => return Err(refusal(format!("the element type {code} is not supported: use float32"))),
        name => {
            return Err(refusal(format!("the type DT_{name} is not supported: use float32, int32 or int64")));
        }
    })
}

/// The type that the converted model computes a `DataType` in. All floats become float32.
pub(super) fn dtype(code: i32) -> Result<TensorType> {
    Ok(match storage(code)? {
        Storage::Kept(dtype, _) => dtype,
        Storage::Converted(element) => element.dtype(),
    })
}

pub(super) fn element_bytes(code: i32) -> Result<usize> {
    Ok(match storage(code)? {
        Storage::Kept(_, bytes) => bytes,
        Storage::Converted(element) => element.bits() / 8,
    })
}

/// The constant that `tensor` holds.
pub(super) fn load(tensor: &proto::Tensor) -> Result<Value> {
    let shape = Shape::from_signed(tensor.shape.dims.iter().map(|dim| dim.size))?;
    let bytes = if tensor.raw.is_empty() { listed(tensor, shape.elements())? } else { tensor.raw.clone() };
    from_bytes(tensor.dtype, shape, bytes)
}

/// The constant with the little-endian `bytes` of a `DataType`.
fn from_bytes(code: i32, shape: Shape, bytes: Bytes) -> Result<Value> {
    let (len, size) = (bytes.len(), shape.elements().saturating_mul(element_bytes(code)?));
    if len != size {
        return Err(invalid(format!(
            "it has {len} bytes, but its shape {shape} needs {size}: the file is damaged"
        )));
    }
    let data = match storage(code)? {
        Storage::Kept(..) => bytes,
        Storage::Converted(element) => decode(bytes, element, shape.elements())?,
    };
    Ok(Value { data: Some(data), ..Value::new(dtype(code)?, shape) })
}

/// The bytes of `count` elements that are listed. The last one, or else zero, stands for those that are not.
fn listed(tensor: &proto::Tensor, count: usize) -> Result<Bytes> {
    let width = element_bytes(tensor.dtype)?;
    let mut bytes = match name(tensor.dtype) {
        "FLOAT" => packed(&tensor.floats, width),
        "DOUBLE" => packed(&tensor.doubles, width),
        "COMPLEX64" => packed(&tensor.complex, width),
        "INT64" => packed(&tensor.wide, width),
        "UINT32" => packed(&tensor.unsigned, width),
        "BOOL" => packed(&tensor.flags, width),
        "HALF" | "BFLOAT16" => packed(&tensor.halves, width),
        _ => packed(&tensor.narrow, width),
    };
    let missing = count.saturating_sub(bytes.len() / width);
    if missing > FILLED_BYTES / width {
        return Err(refusal(format!("it repeats one number {missing} times: make it smaller")));
    }
    let last = bytes.rchunks_exact(width).next().map_or_else(|| vec![0; width], <[u8]>::to_vec);
    bytes.extend(last.repeat(missing));
    Ok(bytes.into())
}
