//! `flatling c-array`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use flatling_converter::{read_file, write_atomically};
use flatling_runtime::schema::view::Model;

use super::{identifier_for, parse_identifier};
use crate::protect;

/// Write a model as an aligned C array, for TensorFlow Lite Micro
#[derive(clap::Args)]
pub struct Arguments {
    /// A .tflite file
    model: PathBuf,
    /// The .c, .cc or .h file to write. In a header the array is static
    #[arg(short, long)]
    output: PathBuf,
    /// The array's name. Its length is NAME_len [default: the model's file name, as in kws_tflite]
    #[arg(long, value_parser = parse_identifier)]
    name: Option<String>,
}

pub fn main(arguments: &Arguments) -> Result<String> {
    let Arguments { model, output, name } = arguments;
    protect(output, [model])?;
    let bytes = read_file(model)?;
    Model::read(&bytes).with_context(|| model.display().to_string())?;
    let name = name.clone().unwrap_or_else(|| format!("{}_tflite", identifier_for(model)));
    let is_header = output.extension().is_some_and(|extension| extension == "h" || extension == "hpp");
    write_atomically(output, source(&name, &bytes, is_header)?.as_bytes())?;
    Ok(format!("wrote {}: {name} has {} bytes", output.display(), bytes.len()))
}

fn source(name: &str, bytes: &[u8], is_header: bool) -> Result<String> {
    let (opening, linkage) = match is_header {
        true => ("#pragma once".into(), "static "),
        // Without the declarations, C++ would hide the constants from other files.
        false => (format!("extern const unsigned char {name}[];\nextern const unsigned int {name}_len;"), ""),
    };
    let mut text = format!(
        "/* Written by flatling c-array. */\n#ifndef __cplusplus\n#include <stdalign.h>\n#endif\n\n\
         {opening}\n\nalignas(16) {linkage}const unsigned char {name}[] = {{\n"
    );
    for line in bytes.chunks(16) {
        text.push_str("   ");
        line.iter().try_for_each(|byte| write!(text, " {byte:#04x},"))?;
        text.push('\n');
    }
    writeln!(text, "}};\n{linkage}const unsigned int {name}_len = {};", bytes.len())?;
    Ok(text)
}
