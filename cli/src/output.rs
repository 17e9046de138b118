//! What both programs print, and the files that they must not write over.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use comfy_table::{CellAlignment, Table, presets};
use flatling_converter::Progress;
use flatling_converter::export::{Style, mlir};
use flatling_converter::graph::Model;
use indicatif::{ProgressBar, ProgressStyle};

/// Takes a command's warnings as they arise.
pub(crate) type Warn<'a> = &'a mut dyn FnMut(&[String]);

/// Refuses to write over a file that the command reads.
pub fn protect(output: &Path, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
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

/// Columns of numbers, except for those whose titles are among `words`.
pub(crate) fn table<const N: usize>(
    titles: [&str; N],
    words: &[&str],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(titles).add_rows(rows);
    for (column, _) in table.column_iter_mut().zip(titles).filter(|(_, title)| !words.contains(title)) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt()
}

/// Draws progress on a terminal, and nothing elsewhere.
#[derive(Default)]
pub(crate) struct Bar {
    drawn: Option<ProgressBar>,
    dumps_stages: bool,
}

impl Bar {
    pub fn new(dumps_stages: bool) -> Self {
        Self { drawn: None, dumps_stages }
    }
}

impl Progress for Bar {
    fn stage(&mut self, name: &'static str, model: &Model) {
        if self.dumps_stages {
            dump(name, model, &Style { locations: true, most_printed: 16, ..Style::default() });
        }
    }

    fn report(&mut self, task: &'static str, done: usize, total: usize) {
        let style = || {
            ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {eta}").expect("the template is valid")
        };
        let bar = self
            .drawn
            .get_or_insert_with(|| ProgressBar::new(total as u64).with_style(style()).with_message(task));
        bar.set_position(done as u64);
        if done == total {
            self.drawn = None;
        }
    }
}
