//! `flatling compare`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flatling_converter::Options;
use flatling_converter::compare::{self, Comparison, Depth, LayerError, OutputError};

use crate::data::{DataArguments, LabelArguments};
use crate::host;
use crate::output::{self, Bar, Warn};
use crate::source::SourceArguments;

/// Run two models on the same samples, and show where their results differ
#[derive(clap::Args)]
pub struct Arguments {
    /// The model that counts as right: a .tflite file, or any source that convert takes
    reference: PathBuf,
    /// The model to hold against it, in any of those formats
    other: PathBuf,
    /// The samples: arrays, images, recordings or a table
    #[arg(long, value_name = "DATA")]
    input: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: SourceArguments,
    #[command(flatten)]
    data: DataArguments,
    #[command(flatten)]
    labels: LabelArguments,
}

pub fn main(arguments: Arguments, warn: Warn) -> Result<String> {
    let options = Options::from(arguments.source);
    let (reference, other) = (load(&arguments.reference, &options)?, load(&arguments.other, &options)?);
    let data = arguments.data.open_labelled(&arguments.input, &arguments.labels)?;
    let comparison = compare::compare(&reference, &other, &data, Depth::Layers, &mut Bar::default())?;
    warn(&comparison.warnings);
    if arguments.json {
        return Ok(serde_json::to_string_pretty(&comparison)?);
    }
    let layers = match &comparison.layers[..] {
        [] => "no layer has a counterpart in the reference".into(),
        layers => format!("layers, worst first:\n{}", table(layers)),
    };
    Ok(format!("{layers}\n\noutputs, on {} samples:{}", comparison.samples, summary(&comparison)))
}

/// A file that runs, from any source.
pub fn load(path: &Path, options: &Options) -> Result<Vec<u8>> {
    host::with_shapes(compare::load(path, options)?).with_context(|| path.display().to_string())
}

/// A line for each output, worst first. Each starts with a line break.
pub fn summary(comparison: &Comparison) -> String {
    let mut outputs = Vec::from_iter(&comparison.outputs);
    outputs.sort_by(|a, b| a.deviation.sqnr_db().total_cmp(&b.deviation.sqnr_db()));
    let line = |OutputError { name, deviation, agreement, accuracy }: &OutputError| {
        let mut parts = vec![match deviation.sqnr_db() {
            f64::INFINITY => "no error".into(),
            db => format!(
                "error {} ({db:.1} dB), at most {}",
                percent(deviation.relative()),
                size(deviation.largest)
            ),
        }];
        parts.extend(agreement.map(|share| format!("top-1 agreement {:.1}%", 100.0 * share)));
        parts.extend(accuracy.map(|[before, after]| {
            format!("accuracy {:.1}% against the reference's {:.1}%", 100.0 * after, 100.0 * before)
        }));
        format!("\n  {}: {}", name.escape_debug(), parts.join(", "))
    };
    outputs.into_iter().map(line).collect()
}

fn table(layers: &[LayerError]) -> String {
    let rows = layers.iter().map(|LayerError { name, operator, index, deviation, loss_db }| {
        [
            index.to_string(),
            operator.clone(),
            percent(deviation.relative()),
            format!("{:.1}", deviation.sqnr_db()),
            loss_db.map(|db| format!("{db:.1}")).unwrap_or_default(),
            size(deviation.largest),
            name.escape_debug().to_string(),
        ]
    });
    let titles = ["#", "operator", "error", "dB", "lost here", "largest", "name"];
    output::table(titles, &["operator", "name"], rows)
}

fn percent(share: f64) -> String {
    format!("{}%", significant(100.0 * share))
}

fn size(difference: Option<f32>) -> String {
    difference.map(|difference| significant(difference.into())).unwrap_or_default()
}

/// With at least two digits that count.
fn significant(number: f64) -> String {
    match number {
        0.0 => "0".into(),
        ..1e-4 => format!("{number:.1e}"),
        _ => format!("{number:.*}", (1.0 - number.log10().floor()).max(0.0) as usize),
    }
}
