//! Keras's dialects of JSON, brought to one.

use serde_json::Value as Json;

use super::unreadable;
use crate::Result;
use crate::error::shortened;
use crate::graph::TensorType;
use crate::limits::{Budget, Work};

/// Parses what Python wrote. Tuples, shapes and arrays become lists, and a slice its start, stop and step.
///
/// The parser's limit on nesting also bounds every recursion over the result.
pub fn parse(text: &[u8], budget: &Budget) -> Result<Json> {
    // Each value takes far more memory than its text, which may itself have been unpacked.
    budget.spend(Work::Items(4 * text.iter().filter(|byte| b",:[{".contains(byte)).count()))?;
    let mut json = serde_json::from_slice(&without_special_floats(text))
        .map_err(unreadable("the model's description"))?;
    unwrap_containers(&mut json);
    Ok(json)
}

/// Python writes `Infinity` and `NaN`, which JSON lacks. The first becomes a number that float32 rounds to it.
fn without_special_floats(mut text: &[u8]) -> Vec<u8> {
    let (mut plain, mut in_string) = (Vec::with_capacity(text.len()), false);
    while let Some(&byte) = text.first() {
        let (len, replacement): (usize, &[u8]) = match byte {
            b'I' if !in_string && text.starts_with(b"Infinity") => (8, b"1e300"),
            b'N' if !in_string && text.starts_with(b"NaN") => (3, b"\"NaN\""),
            b'\\' if text.len() > 1 => (2, &text[..2]),
            _ => (1, &text[..1]),
        };
        in_string ^= byte == b'"';
        plain.extend_from_slice(replacement);
        text = &text[len..];
    }
    plain
}

fn unwrap_containers(json: &mut Json) {
    let inside: &[&str] = match json["class_name"].as_str() {
        Some("__tuple__" | "TensorShape" | "__numpy__" | "__tensor__") => &["/items", "/config/value"],
        Some("__slice__") => &["/config"],
        None if json["type"] == "ndarray" => &["/value"],
        _ => &[],
    };
    if let Some(contents) = inside.iter().find_map(|path| json.pointer_mut(path).map(Json::take)) {
        *json = contents;
    }
    match json {
        Json::Array(items) => items.iter_mut().for_each(unwrap_containers),
        Json::Object(fields) => fields.values_mut().for_each(unwrap_containers),
        _ => {}
    }
}

/// The name of a type or of a dtype policy, however it is spelled.
pub fn policy_name(dtype: &Json) -> Option<&str> {
    dtype.as_str().or(dtype["config"]["name"].as_str()).or(dtype["class_name"].as_str())
}

/// The type that stands for one of Keras's. All floats, mixed ones included, are computed as float32.
pub fn tensor_type(name: &str) -> Option<TensorType> {
    Some(match name.strip_prefix("mixed_").unwrap_or(name) {
        "float16" | "bfloat16" | "float32" | "float64" | "float" | "_infer" => TensorType::Float32,
        "int8" => TensorType::Int8,
        "int16" => TensorType::Int16,
        "int32" => TensorType::Int32,
        "int64" => TensorType::Int64,
        "uint8" => TensorType::Uint8,
        "bool" => TensorType::Bool,
        _ => return None,
    })
}

/// Whether Python takes a switch to be on. Some models say 1 and 0.
pub fn truth(json: &Json) -> Option<bool> {
    json.as_bool().or(json.as_f64().map(|number| number != 0.0))
}

/// A value as a message shows it: short, however large it is.
pub fn brief(json: &Json) -> String {
    shortened(&json.to_string(), 60)
}

/// How many letters it takes to write `entries`, roughly.
pub fn letters<'a>(entries: impl IntoIterator<Item = (&'a String, &'a Json)>) -> usize {
    entries.into_iter().map(|(key, value)| key.len() + letters_of(value)).sum()
}

/// Like [`letters`], for one value.
pub fn letters_of(json: &Json) -> usize {
    4 + match json {
        Json::String(text) => text.len(),
        Json::Array(items) => items.iter().map(letters_of).sum(),
        Json::Object(fields) => letters(fields),
        _ => 0,
    }
}
