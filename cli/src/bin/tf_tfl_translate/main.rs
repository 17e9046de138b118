//! A stand-in for TensorFlow's `tf_tfl_translate`. Like that, it exits with 0 on success and 1 on any failure.

mod flags;
mod options;
mod syntax;

use std::io::{self, Read};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use flags::Flags;
use flatling_converter::export::{Style, mlir};
use flatling_converter::graph::Model;
use flatling_converter::{Error, Progress, convert_model, import, import_bytes, write_atomically};

/// The name of stdin and of stdout.
const STANDARD: &str = "-";

fn main() -> ExitCode {
    match syntax::parse(std::env::args_os()) {
        Ok(flags) => flatling::exit(translate(&flags).map_err(with_own_flags)),
        Err(error) => {
            let _ = error.print();
            if error.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
        }
    }
}

fn translate(flags: &Flags) -> Result<()> {
    let options = options::from_flags(flags)?;
    let is_standard = |path: &Path| path == STANDARD;
    if !is_standard(&flags.o) {
        flatling::protect(
            &flags.o,
            [&flags.input, &flags.quant_stats.clone().into()].into_iter().chain(&flags.composites),
        )?;
    }
    let model = if is_standard(&flags.input) {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).context("cannot read stdin")?;
        import_bytes("<stdin>".as_ref(), bytes, &options)
    } else {
        import(&flags.input, &options)
    };
    let model = match model {
        Err(error @ Error::Unsupported(_)) if flags.emit_select_tf_ops => bail!("{error}\n{NO_FLEX}"),
        other => other?,
    };
    let mut printer = Printer { flags, style: options::style(flags), text: None };
    let converted = convert_model(model, &options, &mut printer)?;
    // With both flags, TensorFlow's own operators would be Flex ones. As custom ones, nothing would run them.
    let defined = options.tensorflow.defined_operators()?;
    let unknown = Vec::from_iter(converted.foreign_operators.difference(&defined).map(String::as_str));
    ensure!(
        !flags.emit_select_tf_ops || unknown.is_empty(),
        "cannot convert these operators: {}\n{NO_FLEX}; if they are your own, drop it or add -tf-custom-opdefs",
        unknown.join(", ")
    );
    if !converted.left_in_float.is_empty() {
        eprintln!("warning: left in float: {}", Vec::from_iter(converted.left_in_float).join(", "));
    }
    let bytes = printer.text.map_or(converted.bytes, String::into_bytes);
    if is_standard(&flags.o) { flatling::print(&bytes) } else { Ok(write_atomically(&flags.o, &bytes)?) }
}

/// The library's advice names the options of `flatling convert`. This adds what they are called here.
fn with_own_flags(error: anyhow::Error) -> anyhow::Error {
    let counterparts = [
        ("--inputs", "-tf-input-arrays"),
        ("--outputs", "-tf-output-arrays"),
        ("--input-shape", "-tf-input-shapes, without names"),
        ("--signatures", "-tf-savedmodel-exported-names"),
        ("--tags", "-tf-savedmodel-tags"),
        ("--custom-operators", "-emit-custom-ops"),
        (
            "--calibration",
            "only in `flatling convert`: give -tf-input-min-values, -tf-input-max-values and -quant-stats",
        ),
    ];
    let message = format!("{error:#}");
    let mentioned = counterparts.iter().filter(|(option, _)| message.contains(option));
    let notes = String::from_iter(mentioned.map(|(option, flag)| format!("\nnote: {option} is {flag}")));
    anyhow!("{message}{notes}")
}

const NO_FLEX: &str = "-emit-select-tf-ops cannot help, since flatling writes no Flex operators";

/// Dumps the stages that the flags ask for, and keeps the text of the last.
struct Printer<'a> {
    flags: &'a Flags,
    style: Style,
    text: Option<String>,
}

impl Progress for Printer<'_> {
    fn report(&mut self, _: &'static str, _: usize, _: usize) {}

    fn stage(&mut self, name: &'static str, model: &Model) {
        if self.flags.mlir_print_ir_after_all || self.flags.mlir_print_ir_before_all {
            flatling::dump(name, model, &self.style);
        }
        if self.flags.output_mlir && name == "finish" {
            self.text = Some(mlir(model, &self.style));
        }
    }
}
