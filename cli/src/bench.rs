//! `flatling bench`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use flatling_converter::data::Data;
use flatling_runtime::Interpreter;

use crate::data::DataArguments;
use crate::host::Hosted;

/// Time one invocation on this machine
#[derive(clap::Args)]
#[command(mut_group("DataArguments", |group| group.requires("input")))]
pub struct Arguments {
    /// A .tflite file
    model: PathBuf,
    /// Samples in any format that run takes, of which the first is used [default: zero bytes]
    #[arg(long, value_name = "DATA")]
    input: Option<PathBuf>,
    /// How many threads may work on an invocation
    #[arg(long, default_value = "1")]
    threads: NonZeroUsize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: DataArguments,
}

const LEAST_TIME: Duration = Duration::from_millis(300);
const LEAST_RUNS: usize = 10;

pub fn main(arguments: &Arguments) -> Result<String> {
    let data = arguments.input.as_deref().map(|path| arguments.data.open(path)).transpose()?;
    let start = Instant::now();
    let mut hosted = Hosted::open(&arguments.model, arguments.threads)?;
    let (mut interpreter, load) = (hosted.interpreter()?, start.elapsed().as_secs_f64() * 1e6);
    let (mut times, backend) = (time(&mut interpreter, data.as_ref())?, interpreter.backend());
    times.sort_by(f64::total_cmp);
    let (median, least, runs) = (times[times.len() / 2], times[0], times.len());
    Ok(if arguments.json {
        serde_json::json!({ "median_us": median, "min_us": least, "runs": runs, "load_us": load, "backend": backend.name() })
            .to_string()
    } else {
        format!(
            "median {median:.1} us, fastest {least:.1} us, over {runs} runs on the {backend} back end\n\
             loading took {load:.0} us"
        )
    })
}

/// The microseconds of each run. Setting the inputs is not counted.
fn time(interpreter: &mut Interpreter, data: Option<&Data>) -> Result<Vec<f64>> {
    if let Some(data) = data {
        data.samples_for(interpreter.inputs())?.feed(0, interpreter)?;
    }
    let inputs =
        (0..interpreter.inputs().len()).map(|index| Ok(interpreter.input(index)?.into_bytes().to_vec()));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let (mut times, start) = (Vec::new(), Instant::now());
    while times.len() < LEAST_RUNS || start.elapsed() < LEAST_TIME {
        for (index, bytes) in inputs.iter().enumerate() {
            interpreter.input(index)?.into_bytes().copy_from_slice(bytes);
        }
        let run = Instant::now();
        interpreter.invoke()?;
        times.push(run.elapsed().as_secs_f64() * 1e6);
    }
    Ok(times)
}
