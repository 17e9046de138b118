//! Where accuracy goes.

use maud::{Html, html};

use super::chart::{Chart, legend};
use super::{exact, percent};
use crate::compare::{Comparison, LayerError};
use crate::report::{OperatorReport, Report};

pub(super) fn section(comparison: &Comparison, report: &Report) -> Html {
    let main = &report.operators[..report.operators.partition_point(|operator| operator.subgraph == 0)];
    let layers: Vec<_> =
        comparison.layers.iter().filter_map(|layer| Some((layer, main.get(layer.index)?))).collect();
    let has = |figure: fn(&crate::compare::OutputError) -> bool| comparison.outputs.iter().any(figure);
    let (has_agreement, has_accuracy) =
        (has(|output| output.agreement.is_some()), has(|output| output.accuracy.is_some()));
    html! {
        section {
            h2 { "Error" }
            p {
                "The ratio of signal to error against the reference, on " (exact(comparison.samples)) " samples. "
                "Higher is better: 20 dB is an error of 10%, and 40 dB one of 1%."
            }
            div.scroll {
                table.brief {
                    thead { tr {
                        th { "Output" } th.number { "Signal to error" } th.number { "Error" }
                        @if has_agreement { th.number { "Top-1 agreement" } }
                        @if has_accuracy { th.number { "Accuracy" } th.number { "Reference's accuracy" } }
                    } }
                    @for output in &comparison.outputs {
                        tr {
                            td { code { (output.name) } }
                            td.number { (decibels(output.deviation.sqnr_db())) }
                            td.number { (format!("{:.2}%", 100.0 * output.deviation.relative())) }
                            @if has_agreement { td.number { (output.agreement.map(percent).unwrap_or_default()) } }
                            @if has_accuracy {
                                @for side in [1, 0] { td.number { (output.accuracy.map(|both| percent(both[side])).unwrap_or_default()) } }
                            }
                        }
                    }
                }
            }
            @if !layers.is_empty() {
                h3 { "After each layer" }
                p { "A layer's error includes that of the layers before it, so look for the drops." (drops(&layers)) }
                (picture(&layers, main))
                (legend(layers.iter().map(|(_, operator)| operator.family())))
            }
        }
    }
}

/// Names the layers that lose the most.
fn drops(layers: &[(&LayerError, &OperatorReport)]) -> Html {
    const LEAST_DB: f64 = 1.0;
    let losses = layers
        .iter()
        .filter_map(|(layer, operator)| Some((layer.loss_db.filter(|&db| db >= LEAST_DB)?, operator)));
    let mut losses = Vec::from_iter(losses);
    losses.sort_by(|a, b| b.0.total_cmp(&a.0));
    html! {
        @for (rank, (db, operator)) in losses.iter().take(3).enumerate() {
            (if rank == 0 { " The largest: " } else { ", " })
            a href=(operator.link()) { "#" (operator.number()) " " (operator.operator) }
            " loses " (decibels(*db))
        }
        @if !losses.is_empty() { "." }
    }
}

fn picture(layers: &[(&LayerError, &OperatorReport)], operators: &[OperatorReport]) -> Html {
    let finite = layers.iter().map(|(layer, _)| layer.deviation.sqnr_db()).filter(|db| db.is_finite());
    let most = (finite.fold(10.0, f64::max) / 10.0).ceil() * 10.0;
    let chart =
        Chart { height: 240.0, columns: operators.iter().map(OperatorReport::number).collect(), most };
    let marks = html! {
        @for (layer, operator) in layers {
            @let (column, db) = (layer.index as f64, layer.deviation.sqnr_db());
            @let tip = format!("#{} {}\n{}\n{}", operator.number(), operator.operator, layer.name, decibels(db));
            (chart.mark(column + 0.12..column + 0.88, 0.0..db.max(0.0).min(most), operator.family(), &tip, Some(operator.link())))
        }
    };
    chart.draw("Signal to error after each layer", |db| format!("{db} dB"), marks)
}

pub(super) fn decibels(db: f64) -> String {
    if db == f64::INFINITY { "exact".into() } else { format!("{db:.1} dB") }
}
