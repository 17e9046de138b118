//! `flatling run`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatling_converter::audio::FrontEnd;
use flatling_runtime::TensorType;

use crate::data::DataArguments;
use crate::host::Hosted;
use crate::output::{Bar, Warn, protect};

/// Run a model on samples, in order and with its state carried along
#[derive(clap::Args)]
pub struct Arguments {
    /// A .tflite file
    model: PathBuf,
    /// The samples: an .npy, .npz, PNG, JPEG, WAV or CSV file, or a folder of them
    #[arg(long, value_name = "DATA")]
    input: PathBuf,
    /// The .npz, .npy or .csv file to write the outputs to
    #[arg(short, long)]
    output: PathBuf,
    /// Keep quantized outputs as integers
    #[arg(long)]
    raw: bool,
    /// How many threads may work on an invocation. Results do not depend on it
    #[arg(long, default_value = "1")]
    threads: NonZeroUsize,
    #[command(flatten)]
    data: DataArguments,
}

pub fn main(arguments: &Arguments, warn: Warn) -> Result<String> {
    let Arguments { model: path, input, output, threads, .. } = arguments;
    protect(output, [path, input].into_iter().chain(arguments.data.files()))?;
    let (mut hosted, mut data) = (Hosted::open(path, *threads)?, arguments.data.open(input)?);
    protect(output, data.files())?;
    let model = hosted.model();
    if let Some(front_end) = FrontEnd::of_model(model.as_bytes()) {
        data = data.or_sample_rate(front_end.sample_rate);
    }
    let mut interpreter = hosted.interpreter()?;
    let samples = data.samples_for(interpreter.inputs())?;
    warn(&samples.warnings(model.as_bytes())?);
    let results = samples.run(&mut interpreter, arguments.raw, &mut Bar::default())?;
    let summary = summary(output, results.outputs());
    results.write(output)?;
    Ok(summary)
}

/// Lists the name, the type and the shape of each array in the file at `path`.
pub fn summary<'a>(path: &Path, arrays: impl Iterator<Item = (&'a str, TensorType, &'a [usize])>) -> String {
    let lines = arrays.map(|(name, dtype, shape)| format!("\n  {}: {dtype} {shape:?}", name.escape_debug()));
    format!("wrote {}{}", path.display(), lines.collect::<String>())
}
