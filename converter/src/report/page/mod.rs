//! A report as one HTML page, which has no scripts and loads nothing.

mod arena;
mod chart;
mod errors;
mod layers;

use flatling_runtime::Backend;
use maud::{DOCTYPE, Html, html};

use super::{OperatorReport, Report, TensorReport};
use crate::Result;
use crate::compare::Comparison;

/// What a page shows.
pub struct Page<'a> {
    /// What the model is called.
    pub title: &'a str,
    /// The `.tflite` file.
    pub model: &'a [u8],
    /// What the processor that the memory is for is called.
    pub core: &'a str,
    /// That processor's back end.
    pub backend: Backend,
    /// How far the model is from a reference, if that was measured.
    pub comparison: Option<&'a Comparison>,
}

impl Page<'_> {
    /// The page. Every name in it is escaped.
    pub fn to_html(&self) -> Result<String> {
        let report = Report::new(self.model, self.backend)?;
        let arena = report.memory.as_ref().map(|_| arena::section(self, &report)).transpose()?;
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (self.title) " – flatling report" }
                    style { (Html::from_already_escaped_const(include_str!("style.css"))) }
                }
                body {
                    header { p.brand { "flatling report" } h1 { (self.title) } (ports(&report)) }
                    (self.figures(&report))
                    @if let Some(problem) = &report.problem {
                        p.alert { "flatling cannot run it: " (problem) }
                    }
                    @if let Some(comparison) = self.comparison { (errors::section(comparison, &report)) }
                    @if let Some(arena) = arena { (arena) }
                    (layers::kinds(&report))
                    (layers::section(&report, self.comparison))
                }
            }
        };
        Ok(page.into_string())
    }

    fn figures(&self, report: &Report) -> Html {
        let figure = |name: &str, value: String, detail: String| html! { div { dt { (name) } dd { b { (value) } (detail) } } };
        let outputs = self.comparison.iter().flat_map(|comparison| &comparison.outputs);
        let worst = outputs.min_by(|a, b| a.deviation.sqnr_db().total_cmp(&b.deviation.sqnr_db()));
        html! {
            dl.figures {
                (figure("Work", rounded(report.macs, "MAC"), format!("in {} operators", exact(report.operators.len()))))
                (figure("File", bytes(report.file_bytes), format!("{} of weights", bytes(report.weight_bytes))))
                @if let Some(memory) = &report.memory {
                    (figure(&format!("Arena on {}, built in", self.core), bytes(memory.arena), format!("{} bytes", exact(memory.arena))))
                    (figure(&format!("Arena on {}, loaded", self.core), bytes(memory.loaded_arena), format!("{} bytes", exact(memory.loaded_arena))))
                }
                @if let Some(output) = worst {
                    @let agreement = output.agreement.map(|share| format!("{} top-1 agreement", percent(share)));
                    (figure("Signal to error", errors::decibels(output.deviation.sqnr_db()), agreement.unwrap_or("at the worst output".into())))
                }
            }
        }
    }
}

fn ports(report: &Report) -> Html {
    html! {
        table.ports {
            @for (kind, tensors) in [("input", &report.inputs), ("output", &report.outputs)] {
                @for tensor in tensors {
                    tr {
                        th { (kind) }
                        td { code { (tensor.name) } }
                        td {
                            (tensor.dtype.to_lowercase()) " " (shape(tensor))
                            @if let Some((scale, zero)) = tensor.scale.zip(tensor.zero_point) {
                                span.quiet { ", scale " (scale) ", zero point " (zero) }
                            }
                        }
                    }
                }
            }
        }
    }
}

impl OperatorReport {
    /// The name of its first result.
    fn name(&self) -> &str {
        self.outputs.first().map_or("", |output| &output.name)
    }

    /// A link to its row of the table.
    fn link(&self) -> String {
        format!("#layer-{}", self.number())
    }

    /// The class that gives it its colour.
    fn family(&self) -> &'static str {
        match &self.operator[..] {
            "CONV_2D" | "TRANSPOSE_CONV" | "CONV_3D" => "convolution",
            "DEPTHWISE_CONV_2D" => "depthwise",
            _ if self.macs > 0 => "dense",
            _ => "other",
        }
    }
}

fn shape(tensor: &TensorReport) -> String {
    if tensor.shape.is_empty() {
        "scalar".into()
    } else {
        Vec::from_iter(tensor.shape.iter().map(usize::to_string)).join("×")
    }
}

/// With its digits in groups.
fn exact(count: impl ToString) -> String {
    let digits = count.to_string();
    Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy)).join(",")
}

/// With three digits and a metric prefix.
fn rounded(count: u64, unit: &str) -> String {
    let (mut value, mut prefixes) = (count as f64, &["", "k", "M", "G", "T", "P", "E"][..]);
    while value >= 999.5 {
        (value, prefixes) = (value / 1000.0, &prefixes[1..]);
    }
    let decimals = if count < 1000 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}{unit}", prefixes[0])
}

fn bytes(count: usize) -> String {
    rounded(count as u64, "B")
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_rounded_to_three_digits() {
        let found = [7, 999, 1000, 9996, 123_456, 999_600].map(bytes);
        assert_eq!(found, ["7 B", "999 B", "1.00 kB", "10.0 kB", "123 kB", "1.00 MB"]);
        assert_eq!([exact(123), exact(1_234_567)], ["123", "1,234,567"]);
    }
}
