//! `flatling inspect`.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use flatling_converter::compare::{self, Comparison, Depth};
use flatling_converter::report::{Core, OperatorReport, Page, Report, TensorReport};
use flatling_converter::{Options, read_file, write_atomically};
use flatling_runtime::{Backend, Config, Plan, kernels};
use indicatif::HumanCount;

use crate::data::{DataArguments, LabelArguments};
use crate::output::{self, Bar, Warn, protect};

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

/// A core, or else this machine.
#[derive(Clone, Copy)]
pub struct Processor(pub Option<Core>);

impl Processor {
    const HOST: &str = "host";

    fn parser() -> impl TypedValueParser<Value = Self> {
        let names = Core::ALL.map(Core::name).into_iter().chain([Self::HOST]);
        PossibleValuesParser::new(names).map(|name| Self(name.parse().ok()))
    }

    fn name(self) -> &'static str {
        self.0.map_or(Self::HOST, Core::name)
    }

    fn backend(self) -> Backend {
        self.0.map_or_else(Backend::native, Core::backend)
    }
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
    let ports = [("input ", &report.inputs), ("output", &report.outputs)];
    let ports = ports.iter().flat_map(|(kind, tensors)| tensors.iter().map(move |tensor| port(kind, tensor)));
    Ok(format!(
        "{}\n{}\n\n{}{verdict}",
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

/// The HTML report on `model`, which is the file at `path`.
pub fn page(path: &Path, model: &[u8], core: Processor, comparison: Option<&Comparison>) -> Result<String> {
    let title = &path.file_name().unwrap_or_default().to_string_lossy();
    Ok(Page { title, model, core: core.name(), backend: core.backend(), comparison }.to_html()?)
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

fn port(kind: &str, tensor: &TensorReport) -> String {
    let quantization = tensor
        .scale
        .zip(tensor.zero_point)
        .map(|(scale, zero)| format!(", scale {scale}, zero point {zero}"));
    format!(
        "{kind} {}: {} {:?}{}\n",
        tensor.name.escape_debug(),
        tensor.dtype,
        tensor.shape,
        quantization.unwrap_or_default()
    )
}

fn table(operators: &[OperatorReport]) -> String {
    let shapes = |tensors: &[TensorReport]| {
        const MOST_SHOWN: usize = 3;
        let shown: Vec<_> =
            tensors.iter().take(MOST_SHOWN).map(|tensor| format!("{:?}", tensor.shape)).collect();
        shown.join(" ") + if tensors.len() > MOST_SHOWN { " ..." } else { "" }
    };
    let count = |count: u64| if count == 0 { String::new() } else { HumanCount(count).to_string() };
    let rows = operators.iter().map(|operator| {
        [
            operator.number(),
            operator.operator.escape_debug().to_string(),
            operator.outputs.first().map_or("", |output| output.dtype).into(),
            shapes(&operator.inputs),
            shapes(&operator.outputs),
            count(operator.macs),
            count(operator.weight_bytes as u64),
        ]
    });
    let titles = ["#", "operator", "type", "inputs", "outputs", "MACs", "weight bytes"];
    output::table(titles, &["operator", "type", "inputs", "outputs"], rows)
}

/// The model's size and cost, and the memory that it needs on `core`.
pub fn totals(report: &Report, core: impl Display) -> String {
    let count = |count: usize| HumanCount(count as u64);
    let memory = report.memory.as_ref().map(|memory| {
        let (arena, loaded) = (count(memory.arena), count(memory.loaded_arena));
        format!("arena on {core}: {arena} bytes built in, {loaded} bytes loaded")
    });
    format!(
        "{} operators, {} MACs, {} bytes of weights in a file of {}\n{}",
        report.operators.len(),
        HumanCount(report.macs),
        count(report.weight_bytes),
        count(report.file_bytes),
        memory.unwrap_or_else(|| format!(
            "flatling cannot run it: {}",
            report.problem.as_deref().unwrap_or_default()
        )),
    )
}
