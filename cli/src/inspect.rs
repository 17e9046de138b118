//! `flatling inspect`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use flatling_converter::compare::{self, Depth};
use flatling_converter::report::Report;
use flatling_converter::{Options, read_file, write_atomically};
use flatling_runtime::{Config, Plan, kernels};
use indicatif::HumanCount;

use crate::data::{DataArguments, LabelArguments};
use crate::describe::{Processor, page, port, table, totals};
use crate::host;
use crate::output::{Bar, Warn, protect};

/// Show a model's operators, their cost, and the exact memory that it needs
#[derive(clap::Args)]
#[command(mut_group("DataArguments", |group| group.requires("input")))]
#[command(mut_group("LabelArguments", |group| group.requires("input")))]
pub struct Arguments {
    /// A .tflite file
    model: PathBuf,
    /// The processor that the memory is for. m0 stands for the M0+ and M3 too, m4 for the M7 and M33, m55 for the M85
    #[arg(long, default_value = "m4", value_parser = Processor::parser())]
    core: Processor,
    /// Fail unless the model loads with only these kernels, as a firmware that has them would
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    kernels: Vec<String>,
    /// Fail unless the model loads in an arena of this size
    #[arg(long, value_name = "BYTES")]
    arena: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write a page with each layer's cost and a picture of the arena
    #[arg(long, value_name = "HTML")]
    report: Option<PathBuf>,
    /// Show on that page each layer's error against this model, in any format that convert takes
    #[arg(long, requires_all = ["report", "input"], value_name = "MODEL")]
    reference: Option<PathBuf>,
    /// The samples to measure that error on
    #[arg(long, requires = "reference", value_name = "DATA")]
    input: Option<PathBuf>,
    #[command(flatten)]
    data: DataArguments,
    #[command(flatten)]
    labels: LabelArguments,
}

pub fn main(arguments: &Arguments, warn: Warn) -> Result<String> {
    let bytes = read_file(&arguments.model)?;
    let report = Report::new(&bytes, arguments.core.backend())
        .with_context(|| arguments.model.display().to_string())?;
    let verdict =
        check_fit(&bytes, &report, arguments).with_context(|| arguments.model.display().to_string())?;
    if let Some(path) = &arguments.report {
        write_page(path, &bytes, arguments, warn)?;
    }
    if arguments.json {
        return Ok(serde_json::to_string_pretty(&report)?);
    }
    let advice = if report.problem.is_some() { host::advice(bytes) } else { "" };
    let ports = [("input ", &report.inputs), ("output", &report.outputs)];
    let ports = ports.iter().flat_map(|(kind, tensors)| tensors.iter().map(move |tensor| port(kind, tensor)));
    Ok(format!(
        "{}\n{}\n\n{}{verdict}{advice}",
        ports.collect::<String>(),
        table(&report.operators),
        totals(&report, arguments.core.name())
    ))
}

fn write_page(path: &Path, model: &[u8], arguments: &Arguments, warn: Warn) -> Result<()> {
    let Arguments { reference, input, data, labels, core, .. } = arguments;
    let read = [&arguments.model]
        .into_iter()
        .chain(reference)
        .chain(input)
        .chain(data.files())
        .chain(labels.files());
    protect(path, read)?;
    let measure = |(reference, input): (&Path, &Path)| -> Result<_> {
        let (reference, data) =
            (crate::compare::load(reference, &Options::default())?, data.open_labelled(input, labels)?);
        let comparison = compare::compare(&reference, model, &data, Depth::Layers, &mut Bar::default())?;
        warn(&comparison.warnings);
        Ok(comparison)
    };
    let comparison = reference.as_deref().zip(input.as_deref()).map(measure).transpose()?;
    Ok(write_atomically(path, page(&arguments.model, model, *core, comparison.as_ref())?.as_bytes())?)
}

/// A last line that says that the model loads in the firmware described, if one is.
fn check_fit(model: &[u8], report: &Report, arguments: &Arguments) -> Result<String> {
    let Arguments { kernels: names, arena, core, .. } = arguments;
    if names.is_empty() && arena.is_none() {
        return Ok(String::new());
    }
    let needed = || {
        report
            .memory
            .as_ref()
            .map_or(String::new(), |memory| format!("; it uses {}", memory.kernels.join(",")))
    };
    let find = |name: &String| {
        let kernel = kernels::ALL.iter().find(|kernel| kernel.name().eq_ignore_ascii_case(name.trim()));
        kernel.copied().with_context(|| format!("there is no kernel '{name}'{}", needed()))
    };
    let chosen = if names.is_empty() {
        kernels::ALL.to_vec()
    } else {
        names.iter().map(find).collect::<Result<_>>()?
    };
    let plan = Plan::new(model, Config { backend: core.backend(), ..Config::new(&chosen) });
    let size = plan.map_err(|error| anyhow!("{error}{}", needed()))?.sizes().loaded_arena();
    if let Some(arena) = arena {
        ensure!(size <= *arena, "it needs an arena of {size} bytes, which is more than {arena}");
    }
    Ok(format!("\nit loads in that firmware, in {} bytes", HumanCount(size as u64)))
}
