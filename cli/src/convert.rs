//! `flatling convert`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{self, PathBuf};

use anyhow::{Result, ensure};
use flatling_converter::report::Core;
use flatling_converter::tensorflow::TensorFlowOptions;
use flatling_converter::{Options, Target, Unsupported, convert, write_atomically};

use crate::inspect::{Processor, page, totals};
use crate::output::{Bar, Warn, protect};
use crate::quantization::QuantizationArguments;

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

/// How to read a source.
#[derive(clap::Args)]
pub struct SourceArguments {
    /// The inputs to keep, in this order
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    inputs: Vec<String>,
    /// The outputs to keep, in this order
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    outputs: Vec<String>,
    /// The shape of an input, such as image=1,28,28,1 [default: the source's, with a batch of 1]
    #[arg(long, value_parser = named_shape, value_name = "NAME=DIMS")]
    input_shape: Vec<(String, Vec<usize>)>,
    /// Give a channels-first source NHWC inputs and outputs
    #[arg(long)]
    channels_last: bool,
    /// Start recurrent layers from zero on each invocation, even if the source's carry their state
    #[arg(long)]
    stateless: bool,
    #[command(flatten)]
    tensorflow: TensorFlow,
}

impl From<SourceArguments> for Options {
    fn from(arguments: SourceArguments) -> Self {
        Self {
            inputs: arguments.inputs,
            outputs: arguments.outputs,
            input_shapes: arguments.input_shape,
            channels_last: arguments.channels_last,
            stateless: arguments.stateless,
            tensorflow: arguments.tensorflow.into(),
            ..Self::default()
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "TensorFlow sources")]
struct TensorFlow {
    /// The tags of the SavedModel's graph [default: its only graph, or else serve]
    #[arg(long, value_delimiter = ',', value_name = "TAGS")]
    tags: Vec<String>,
    /// The signatures to convert [default: all]
    #[arg(long, alias = "signature", value_delimiter = ',', value_name = "NAMES")]
    signatures: Vec<String>,
    /// Nodes to run on each invocation though no output needs them, such as assignments
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    control_outputs: Vec<String>,
    /// An MLIR or GraphDef file whose functions decompose the operators of their names
    #[arg(long, value_name = "FILE")]
    composites: Vec<PathBuf>,
    /// Write unknown operators as custom ones, for the runtime's user to supply
    #[arg(long)]
    custom_operators: bool,
}

impl From<TensorFlow> for TensorFlowOptions {
    fn from(
        TensorFlow { tags, signatures, control_outputs, composites, custom_operators }: TensorFlow,
    ) -> Self {
        Self { tags, signatures, control_outputs, composites, custom_operators, ..Self::default() }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Runtime {
    /// LiteRT (TensorFlow Lite)
    Litert,
    /// TensorFlow Lite Micro as well
    Tflm,
}

fn named_shape(text: &str) -> Result<(String, Vec<usize>), String> {
    let (name, dims) = text.rsplit_once('=').ok_or("expected NAME=DIMS, such as image=1,28,28,1")?;
    let size = |dim: &str| dim.trim().parse().map_err(|_| format!("'{dim}' is not a size"));
    Ok((name.into(), dims.split_terminator(',').map(size).collect::<Result<_, _>>()?))
}

pub fn main(arguments: Arguments, warn: Warn) -> Result<String> {
    let Arguments { source, output, quantization, .. } = arguments;
    protect(&output, quantization.files().chain([&source]))?;
    if let Some(report) = &arguments.report {
        protect(report, quantization.files().chain([&source]))?;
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
