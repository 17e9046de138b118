//! `flatling run`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use flatling::protect;
use flatling_converter::audio::FrontEnd;
use flatling_converter::{plan_for_host, read_file};
use flatling_runtime::Interpreter;

use crate::convert::Bar;
use crate::data::{DataArguments, warn};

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
    #[command(flatten)]
    data: DataArguments,
}

pub fn main(arguments: &Arguments) -> Result<String> {
    let Arguments { model: path, input, output, .. } = arguments;
    protect(output, [path, input].into_iter().chain(arguments.data.files()))?;
    let (model, mut data) = (read_file(path)?, arguments.data.open(input)?);
    data.files().try_for_each(|file| protect(output, [&file]))?;
    if let Some(front_end) = FrontEnd::of_model(&model) {
        data = data.or_sample_rate(front_end.sample_rate);
    }
    let plan = plan_for_host(&model).with_context(|| path.display().to_string())?;
    let mut arena = plan.arena();
    let mut interpreter = Interpreter::new(plan.program(), &mut arena)?;
    let samples = data.samples_for(interpreter.inputs())?;
    warn(&samples, &model)?;
    let results = samples.run(&mut interpreter, arguments.raw, &mut Bar::default())?;
    let lines = results
        .outputs()
        .map(|(name, dtype, shape)| format!("\n  {}: {dtype} {shape:?}", name.escape_debug()));
    let summary = format!("wrote {}{}", output.display(), lines.collect::<String>());
    results.write(output)?;
    Ok(summary)
}
