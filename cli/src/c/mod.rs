//! The commands for firmware that is written in C.

pub mod array;
mod build;
mod header;
pub mod library;
mod processor;

use std::path::Path;

use anyhow::{Result, ensure};

/// A file's name without its extension, as a C identifier.
fn identifier_for(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let words =
        stem.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    match words.collect::<Vec<_>>().join("_") {
        name if name.is_empty() => "model".into(),
        name if name.starts_with(|first: char| first.is_ascii_digit()) => format!("model_{name}"),
        name => name,
    }
}

fn parse_identifier(name: &str) -> Result<String> {
    let is_valid = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    ensure!(is_valid, "a name in C is a letter followed by letters, digits and underscores");
    Ok(name.into())
}

/// `text` as a C string literal. Question marks are escaped too, since two of them can start a trigraph.
fn string_literal(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let names = ["dir/wake-word.v2.tflite", "é.tflite"];
        assert_eq!(names.map(|name| identifier_for(name.as_ref())), ["wake_word_v2", "model"]);
        assert_eq!(identifier_for("3 x;\n.tflite".as_ref()), "model_3_x");
        assert!(parse_identifier("a[1]").is_err() && parse_identifier("").is_err());
        assert_eq!(string_literal("a:0\"\\\n??/é1"), r#""a:0\042\134\012\077\077/\303\2511""#);
    }
}
