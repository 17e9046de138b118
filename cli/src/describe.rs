//! A model's ports, operators and cost, as text and as a page.

use std::fmt::Display;
use std::path::Path;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use flatling_converter::compare::Comparison;
use flatling_converter::report::{Core, OperatorReport, Page, Report, TensorReport};
use flatling_runtime::Backend;
use indicatif::HumanCount;

use crate::output;

/// A core, or else this machine.
#[derive(Clone, Copy)]
pub struct Processor(pub Option<Core>);

impl Processor {
    const HOST: &str = "host";

    pub fn parser() -> impl TypedValueParser<Value = Self> {
        let names = Core::ALL.map(Core::name).into_iter().chain([Self::HOST]);
        PossibleValuesParser::new(names).map(|name| Self(name.parse().ok()))
    }

    pub fn name(self) -> &'static str {
        self.0.map_or(Self::HOST, Core::name)
    }

    pub fn backend(self) -> Backend {
        self.0.map_or_else(Backend::native, Core::backend)
    }
}

/// The HTML report on `model`, which is the file at `path`.
pub fn page(path: &Path, model: &[u8], core: Processor, comparison: Option<&Comparison>) -> Result<String> {
    let title = &path.file_name().unwrap_or_default().to_string_lossy();
    Ok(Page { title, model, core: core.name(), backend: core.backend(), comparison }.to_html()?)
}

/// A line about an input or an output.
pub fn port(kind: &str, tensor: &TensorReport) -> String {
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

/// A row for each operator.
pub fn table(operators: &[OperatorReport]) -> String {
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
