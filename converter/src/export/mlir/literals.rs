//! Strings, numbers, types and constants, as MLIR spells them.

use std::fmt::{Display, LowerExp, Write};
use std::str::FromStr;

use half::f16;

use super::Style;
use super::attributes::List;
use crate::graph::{Scales, TensorType, Value};

pub fn joined(items: impl IntoIterator<Item: Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// `{key = value, ...}` in the order of the keys, between `before` and `after`, or nothing if it is empty.
pub fn dictionary(before: &str, mut entries: List, after: &str) -> String {
    if entries.is_empty() {
        return String::new();
    }
    entries.sort();
    format!("{before}{{{}}}{after}", joined(entries.iter().map(|(key, value)| format!("{key} = {value}"))))
}

pub fn quoted(text: impl AsRef<str>) -> String {
    let mut quoted = String::from('"');
    for byte in text.as_ref().bytes() {
        let _ = match byte {
            b'\\' => write!(quoted, "\\\\"),
            b' '..=b'~' if byte != b'"' => write!(quoted, "{}", char::from(byte)),
            _ => write!(quoted, "\\{byte:02X}"),
        };
    }
    quoted + "\""
}

pub fn hexadecimal(bytes: &[u8]) -> String {
    format!("\"0x{}\"", hex::encode_upper(bytes))
}

/// A finite number: with an exponent if seven digits tell it from all others, or else in full.
fn finite<T: LowerExp + Display + FromStr + PartialEq>(number: T) -> String {
    let short = format!("{number:.6e}");
    let text = if short.parse().is_ok_and(|read: T| read == number) { short } else { format!("{number:e}") };
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    match exponent.parse().unwrap_or(0) {
        -3..=5 if digits.trim_start_matches('-').len() > "1.000000".len() => number.to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    }
}

pub fn real(number: f32) -> String {
    if number.is_finite() { finite(number) } else { format!("0x{:08X}", number.to_bits()) }
}

fn element_type(dtype: TensorType) -> String {
    match dtype {
        TensorType::Bool => "i1".into(),
        TensorType::Complex64 => "complex<f32>".into(),
        TensorType::Complex128 => "complex<f64>".into(),
        TensorType::String | TensorType::Resource | TensorType::Variant => {
            format!("!tf_type.{}", dtype.name().to_lowercase())
        }
        _ => dtype.name().to_lowercase().replace("float", "f").replace("int", "i"),
    }
}

fn shaped(value: &Value, element: &str) -> String {
    format!("tensor<{}{element}>", String::from_iter(value.shape.iter().map(|dim| format!("{dim}x"))))
}

pub fn tensor_type(value: &Value) -> String {
    let (stored, Scales { scales, zero_points, axis }) = (element_type(value.dtype), &value.scales);
    let pair = |(index, scale): (usize, &flatling_schema::F32)| match (
        finite(f64::from(scale.get())),
        zero_points.get(index).map_or(0, |zero| zero.get()),
    ) {
        (scale, 0) => scale,
        (scale, zero) => format!("{scale}:{zero}"),
    };
    let (storage, pairs) = (stored.replace("ui", "u"), Vec::from_iter(scales.iter().enumerate().map(pair)));
    match &pairs[..] {
        [] => shaped(value, &stored),
        [pair] => shaped(value, &format!("!quant.uniform<{storage}:f32, {pair}>")),
        _ => shaped(value, &format!("!quant.uniform<{storage}:f32:{axis}, {{{}}}>", pairs.join(","))),
    }
}

/// One element, unless its type is only printed in hexadecimal.
fn element(dtype: TensorType, bytes: &[u8]) -> Option<String> {
    use TensorType::*;
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let unused = 64usize.checked_sub(8 * bytes.len())?;
    Some(match dtype {
        Float32 => real(f32::from_bits(bits as u32)),
        Float16 => finite(Some(f16::from_bits(bits as u16).to_f32()).filter(|number| number.is_finite())?),
        Bool => (bits != 0).to_string(),
        Int8 | Int16 | Int32 | Int64 => ((bits << unused) as i64 >> unused).to_string(),
        Uint8 | Uint16 | Uint32 | Uint64 => bits.to_string(),
        _ => return None,
    })
}

/// `elements` in lists within lists, as `dims` says.
fn nested(elements: &[String], dims: &[usize]) -> String {
    match dims {
        [] => elements.concat(),
        [rows, inner @ ..] => {
            format!("[{}]", joined(elements.chunks(elements.len() / rows).map(|row| nested(row, inner))))
        }
    }
}

/// The attribute with the elements of a constant. A variable starts from zeros.
pub fn elements(value: &Value, style: &Style) -> String {
    let (count, stated) = (value.shape.elements(), shaped(value, &element_type(value.dtype)));
    let width = value.info(0).element_bytes().unwrap_or(1).max(1);
    let zero = vec![0; width];
    let data = value.data.as_deref().unwrap_or(&zero);
    let is_splat = data.chunks(width).all(|element| data.starts_with(element));
    let decimal = |data: &[u8], dims| {
        let elements: Option<Vec<_>> = data.chunks(width).map(|bytes| element(value.dtype, bytes)).collect();
        elements.map(|elements| nested(&elements, dims))
    };
    let literal = match count {
        0 => Some(String::new()),
        _ if is_splat => data.get(..width).and_then(|first| decimal(first, &[])),
        _ if count > style.most_printed => return format!("dense_resource<__elided__> : {stated}"),
        // In hexadecimal, truth values would be packed.
        _ if count > style.most_decimal && value.dtype != TensorType::Bool => None,
        _ if data.len() != count * width => None,
        _ => decimal(data, &value.shape),
    };
    format!("dense<{}> : {stated}", literal.unwrap_or_else(|| hexadecimal(data)))
}
