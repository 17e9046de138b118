//! The scratch arena as a picture: where each tensor lies, and for how long.

use std::collections::HashMap;

use flatling_runtime::{ArenaBuffer, Config, Mode, Plan, StepInfo, kernels};
use flatling_schema::view;
use maud::{Html, html};

use super::chart::{Chart, legend};
use super::{Page, bytes, exact, shape};
use crate::Result;
use crate::report::{OperatorReport, Report};

/// A step of the plan, with its operator.
type Step<'a> = (StepInfo<'a>, Option<&'a OperatorReport>);

pub(super) fn section(page: &Page, report: &Report) -> Result<Html> {
    let config = Config { backend: page.backend, mode: Mode::BuiltIn, ..Config::new(kernels::ALL) };
    let plan = Plan::new(page.model, config)?;
    let signatures = view::Model::read(page.model)?.signatures()?;
    let others: Vec<_> = signatures
        .iter()
        .filter_map(|signature| signature.ok()?.subgraph().ok())
        .filter(|&index| index != 0)
        .collect();
    let operators: HashMap<_, _> =
        report.operators.iter().map(|operator| ((operator.subgraph, operator.index), operator)).collect();
    let steps = plan.program().steps().take_while(|step| !others.contains(&(step.subgraph as u32)));
    let steps: Vec<Step> =
        steps.map(|step| (step.clone(), operators.get(&(step.subgraph, step.operator)).copied())).collect();

    let numbers = steps.iter().map(|(_, operator)| operator.map(OperatorReport::number).unwrap_or_default());
    let columns = ["in".into()].into_iter().chain(numbers).chain(["out".into()]).collect();
    let chart = Chart { height: 380.0, columns, most: plan.sizes().scratch.max(1) as f64 };
    let mut buffers = ArenaBuffer::all(page.model, config)?;
    buffers.retain(|buffer| !buffer.bytes.is_empty() && buffer.life.start < chart.columns.len());
    let marks: Vec<_> = buffers.iter().map(|buffer| mark(buffer, &steps, &chart)).collect();
    let fullest = fullest(&buffers, chart.columns.len()).checked_sub(1).and_then(|step| steps.get(step)?.1);
    Ok(html! {
        section {
            h2 { "Arena over time" }
            p {
                "Each box is a tensor: its place in the arena, from the operator that writes it to the last that reads it. "
                "Where two overlap, the result replaces the rows that are done with. Built in on " (page.core) ", they span "
                b { (exact(plan.sizes().scratch)) " bytes" }
                @if plan.sizes().state > 0 { ", beside " (exact(plan.sizes().state)) " bytes of state" }
                "."
                @if let Some(operator) = fullest {
                    " The arena is fullest during " a href=(operator.link()) { "#" (operator.number()) " " (operator.operator) } "."
                }
                @if !others.is_empty() { " The picture shows the first signature." }
            }
            (chart.draw("Tensors in the arena over time", |value| bytes(value as usize), html! { @for (_, mark) in &marks { (mark) } }))
            (legend(marks.iter().map(|(class, _)| *class)))
        }
    })
}

/// A buffer's colour and its box.
fn mark(buffer: &ArenaBuffer, steps: &[Step], chart: &Chart) -> (&'static str, Html) {
    /// Of a column. It keeps an operator's input and its result apart, even where they share their bytes.
    const INSET: f64 = 0.35;
    let ArenaBuffer { bytes, life } = buffer;
    let writer = life.start.checked_sub(1).and_then(|step| steps.get(step));
    let (class, what) = match writer {
        Some((step, Some(operator))) => {
            let by = format!("#{} {}", operator.number(), operator.operator);
            let is_result = step.output.as_ref().is_some_and(|output| bytes.contains(&output.start));
            match operator.outputs.first() {
                Some(output) if is_result && output.bytes == bytes.len() => {
                    (operator.family(), format!("{by}\n{}, {}", output.name, shape(output)))
                }
                _ if life.len() > 1 => {
                    (operator.family(), format!("{by}\nan intermediate or further result"))
                }
                _ => ("working", format!("{by}\nworking memory")),
            }
        }
        _ if life.start == 0 => ("input", "input".into()),
        _ => ("working", "working memory".into()),
    };
    let tip = format!("{what}\n{} bytes at {}", exact(bytes.len()), exact(bytes.start));
    let (columns, link) = (
        life.start as f64 + INSET..life.end.min(chart.columns.len()) as f64 - INSET,
        writer.and_then(|(_, operator)| Some((*operator)?.link())),
    );
    (class, chart.mark(columns, bytes.start as f64..bytes.end as f64, class, &tip, link))
}

/// The first of `moments` at which the most bytes are in use.
fn fullest(buffers: &[ArenaBuffer], moments: usize) -> usize {
    let (mut alive, mut waiting, mut best) = (Vec::<&ArenaBuffer>::new(), buffers.iter().peekable(), (0, 0));
    for moment in 0..moments {
        alive.retain(|buffer| buffer.life.end > moment);
        alive.extend(std::iter::from_fn(|| waiting.next_if(|buffer| buffer.life.start <= moment)));
        alive.sort_by_key(|buffer| buffer.bytes.start);
        let (used, _) = alive.iter().fold((0, 0), |(used, covered), ArenaBuffer { bytes, .. }| {
            (used + bytes.end.saturating_sub(bytes.start.max(covered)), bytes.end.max(covered))
        });
        if used > best.0 {
            best = (used, moment);
        }
    }
    best.1
}
