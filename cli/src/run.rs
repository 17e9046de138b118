//! `flatling run`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flatling_converter::data::{Dataset, to_npz};
use flatling_converter::{plan_for_host, read_file, write_atomically};
use flatling_runtime::Interpreter;

/// Run a model on samples, in order and with its state carried along
#[derive(clap::Args)]
pub struct Arguments {
    /// A .tflite file
    model: PathBuf,
    /// The samples, as .npy or .npz
    #[arg(long, value_name = "DATA")]
    input: PathBuf,
    /// The .npz file to write the outputs to
    #[arg(short, long)]
    output: PathBuf,
    /// Keep quantized outputs as integers
    #[arg(long)]
    raw: bool,
}

pub fn main(arguments: &Arguments) -> Result<String> {
    protect(&arguments.output, [&arguments.model, &arguments.input])?;
    let data = Dataset::open(&arguments.input)?;
    let outputs =
        with_interpreter(&arguments.model, |interpreter| Ok(data.run(interpreter, arguments.raw)?))?;
    write_atomically(&arguments.output, &to_npz(&outputs)?)?;
    let lines = outputs.iter().map(|array| format!("\n  {}: {} {:?}", array.name, array.dtype, array.shape));
    Ok(format!("wrote {}{}", arguments.output.display(), lines.collect::<String>()))
}

/// Loads the model at `path` for `work`.
pub fn with_interpreter<T>(path: &Path, work: impl FnOnce(&mut Interpreter) -> Result<T>) -> Result<T> {
    let model = read_file(path)?;
    let plan = plan_for_host(&model).with_context(|| path.display().to_string())?;
    work(&mut Interpreter::new(plan.program(), &mut plan.arena())?)
}

/// Refuses to write over a file that the command reads.
pub fn protect<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let Ok(target) = fs::canonicalize(output) else { return Ok(()) };
    let is_read = inputs.into_iter().any(|input| fs::canonicalize(input).is_ok_and(|input| input == target));
    ensure!(!is_read, "{} is an input of this command: choose another output file", output.display());
    Ok(())
}
