//! The `flatling` command, for its binary and for the Python package, and what `tf_tfl_translate` shares with it.

extern crate self as flatling;

mod bench;
mod c;
pub mod command;
mod compare;
mod convert;
mod data;
mod features;
mod inspect;
mod quantization;
mod run;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use flatling_converter::export::{Style, mlir};
use flatling_converter::graph::Model;

/// Refuses to write over a file that the command reads.
pub fn protect<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let Ok(target) = fs::canonicalize(output) else { return Ok(()) };
    let has_target = |input: PathBuf| {
        // A SavedModel's folder may hold the output too, but not in place of its graph or its variables.
        let parts = ["saved_model.pb", "saved_model.pbtxt", "variables"];
        input == target || parts.iter().any(|part| target.starts_with(input.join(part)))
    };
    let is_read = inputs.into_iter().any(|input| fs::canonicalize(input).is_ok_and(has_target));
    ensure!(!is_read, "{} is an input of this command: choose another output file", output.display());
    Ok(())
}

/// Writes a command's result to stdout. A reader that stops early, as `head` does, is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints to stderr what the stage `name` of a conversion left.
pub fn dump(name: &str, model: &Model, style: &Style) {
    // A reader that has gone is no reason to stop converting.
    let _ = writeln!(io::stderr(), "// -----// IR Dump After {name} //----- //\n{}", mlir(model, style));
}

/// The exit status for a command's result, whose error is printed.
pub fn exit(result: Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
