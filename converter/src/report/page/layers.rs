//! What each operator, and each kind of operator, costs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use maud::{Html, html};

use super::errors::decibels;
use super::{exact, percent, shape};
use crate::compare::Comparison;
use crate::report::{OperatorReport, Report};

/// MACs, the bytes of weights, and the bytes of results.
type Costs = [u64; 3];

fn costs(operator: &OperatorReport) -> Costs {
    [
        operator.macs,
        operator.weight_bytes as u64,
        operator.outputs.iter().map(|output| output.bytes as u64).sum(),
    ]
}

fn combine(all: impl Iterator<Item = Costs>, join: fn(u64, u64) -> u64) -> Costs {
    all.fold([0; 3], |a, b| std::array::from_fn(|index| join(a[index], b[index])))
}

/// A cell with `text` beside a bar that is `share` of the longest.
fn bar(text: &str, share: f64, family: &str) -> Html {
    let width = format!("width:{}", percent(share.clamp(0.0, 1.0)));
    html! { td.number { (text) } td.bar { @if share > 0.0 { i class=(family) style=(width) {} } } }
}

fn bars(costs: Costs, longest: Costs, family: &str) -> Html {
    html! {
        @for (cost, longest) in costs.into_iter().zip(longest) {
            (bar(&if cost == 0 { String::new() } else { exact(cost) }, cost as f64 / longest as f64, family))
        }
    }
}

fn cost_headings() -> Html {
    html! { @for heading in ["MACs", "Weight bytes", "Result bytes"] { th.number { (heading) } th {} } }
}

pub(super) fn kinds(report: &Report) -> Html {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    report.operators.iter().for_each(|operator| kinds.entry(&operator.operator).or_default().push(operator));
    let sum =
        |operators: &[&OperatorReport]| combine(operators.iter().copied().map(costs), u64::saturating_add);
    let mut kinds: Vec<_> = kinds.into_values().map(|operators| (sum(&operators), operators)).collect();
    kinds.sort_by_key(|(costs, _)| Reverse(*costs));
    let total = combine(kinds.iter().map(|(costs, _)| *costs), u64::saturating_add);
    html! {
        section {
            h2 { "Operators" }
            div.scroll {
                table {
                    thead { tr { th { "Operator" } th.number { "Count" } (cost_headings()) } }
                    @for (costs, operators) in &kinds {
                        tr { td { (operators[0].operator) } td.number { (operators.len()) } (bars(*costs, total, operators[0].family())) }
                    }
                }
            }
        }
    }
}

pub(super) fn section(report: &Report, comparison: Option<&Comparison>) -> Html {
    let longest = combine(report.operators.iter().map(costs), u64::max);
    let layers = comparison.iter().flat_map(|comparison| &comparison.layers);
    let errors: HashMap<_, _> = layers.map(|layer| ((0, layer.index), layer.deviation.sqnr_db())).collect();
    let best = errors.values().copied().filter(|db| db.is_finite()).fold(1.0, f64::max);
    html! {
        section {
            h2 { "Layers" }
            div.scroll {
                table.layers {
                    thead { tr {
                        th.number { "#" } th { "Operator" } th { "Result" } (cost_headings())
                        @if !errors.is_empty() { th.number { "Signal to error" } th {} }
                    } }
                    @for operator in &report.operators {
                        tr id=(&operator.link()[1..]) {
                            td.number.quiet { (operator.number()) }
                            td { (operator.operator) small title=(operator.name()) { (operator.name()) } }
                            td {
                                @if let Some(output) = operator.outputs.first() {
                                    (shape(output))
                                    small {
                                        (output.dtype.to_lowercase())
                                        @if operator.outputs.len() > 1 { ", and " (operator.outputs.len() - 1) " more" }
                                    }
                                }
                            }
                            (bars(costs(operator), longest, operator.family()))
                            @match errors.get(&(operator.subgraph, operator.index)) {
                                Some(&db) => (bar(&decibels(db), db / best, operator.family())),
                                None if !errors.is_empty() => td colspan="2" {},
                                None => {},
                            }
                        }
                    }
                }
            }
        }
    }
}
