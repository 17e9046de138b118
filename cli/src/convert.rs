//! `flatling convert`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{self, PathBuf};

use anyhow::{Result, ensure};
use flatling_converter::report::Core;
use flatling_converter::{Options, Target, Unsupported, convert, write_atomically};

use crate::describe::{Processor, page, totals};
use crate::output::{Bar, Warn, protect};
use crate::quantization::QuantizationArguments;
use crate::source::SourceArguments;

/// Convert a trained model to a .tflite file
#[derive(clap::Args)]
#[command(mut_group("DataArguments", |group| group.requires("calibration")))]
pub struct Arguments {
    /// A SavedModel's folder, or a GraphDef, MLIR, Keras (.h5, .keras), ONNX or TFLite file
    source: PathBuf,
    /// The .tflite file to write
    #[arg(short, long)]
    output: PathBuf,
    /// The runtime that must be able to run the file, besides flatling's
    #[arg(long, default_value = "litert", value_name = "RUNTIME")]
    target: Runtime,
    /// The longest sequence that a GRU or simple RNN is unrolled for; a longer one becomes a loop
    #[arg(long, default_value_t = Options::LONGEST_UNROLLED, value_name = "STEPS")]
    unroll: usize,
    /// Print the graph to stderr after each stage, as MLIR in the tfl dialect
    #[arg(long)]
    dump_mlir: bool,
    /// Write a page with each layer's cost and error, and a picture of the arena
    #[arg(long, value_name = "HTML")]
    report: Option<PathBuf>,
    #[command(flatten)]
    reading: SourceArguments,
    #[command(flatten)]
    quantization: QuantizationArguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Runtime {
    /// LiteRT (TensorFlow Lite)
    Litert,
    /// TensorFlow Lite Micro as well
    Tflm,
}

pub fn main(arguments: Arguments, warn: Warn) -> Result<String> {
    let Arguments { source, output, quantization, .. } = arguments;
    let read = Vec::from_iter(quantization.files().chain(arguments.reading.files()).chain([&source]));
    protect(&output, &read)?;
    if let Some(report) = &arguments.report {
        protect(report, &read)?;
        ensure!(
            path::absolute(report)? != path::absolute(&output)?,
            "--report and --output are the same file"
        );
    }
    let options = Options {
        quantization: quantization.open()?,
        compare_layers: arguments.report.is_some(),
        target: match arguments.target {
            Runtime::Litert => Target::LiteRt,
            Runtime::Tflm => Target::Tflm,
        },
        unroll: Some(arguments.unroll),
        ..arguments.reading.into()
    };
    let converted = convert(&source, &options, &mut Bar::new(arguments.dump_mlir))?;
    warn(&converted.warnings);
    if let Some(report) = &arguments.report {
        let page = page(&output, &converted.bytes, Processor(Some(Core::M4)), converted.comparison.as_ref())?;
        write_atomically(report, page.as_bytes())?;
    }
    if !converted.foreign_operators.is_empty() {
        write_atomically(&output, &converted.bytes)?;
        let names = Vec::from_iter(converted.foreign_operators).join(", ");
        return Ok(format!(
            "wrote {}\nruns where these custom operators are supplied: {names}",
            output.display()
        ));
    }
    let report = &converted.report;
    ensure!(report.problem.is_none(), "{}", report.problem.as_deref().unwrap_or_default());
    write_atomically(&output, &converted.bytes)?;

    let mut text = format!("wrote {}\n", output.display());
    for (rule, count) in &converted.rewrites {
        writeln!(text, "{count:>5} x {rule}")?;
    }
    let outcome = quantization.outcome(&converted)?;
    if !converted.left_in_float.is_empty() {
        writeln!(text, "left in float: {}", Vec::from_iter(converted.left_in_float).join(", "))?;
    }
    Ok(format!("{text}{}\n{}{outcome}", totals(report, Core::M4), runtimes(&converted.tflm_obstacles)))
}

fn runtimes(tflm_obstacles: &[Unsupported]) -> String {
    let reasons: BTreeSet<_> = tflm_obstacles.iter().map(|obstacle| obstacle.reason.as_str()).collect();
    if reasons.is_empty() {
        return "runs on flatling, LiteRT and TFLM".into();
    }
    format!("runs on flatling and LiteRT; {} (try --target tflm)", Vec::from_iter(reasons).join("; "))
}
