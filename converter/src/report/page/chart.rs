//! The frame that the pictures share: columns in the order of execution, over a scale from zero.

use std::ops::Range;

use maud::{Html, html};

const WIDTH: f64 = 1080.0;
/// The room for the labels of each axis.
const LEFT: f64 = 64.0;
const BOTTOM: f64 = 26.0;
const TOP: f64 = 10.0;

pub(super) struct Chart {
    pub height: f64,
    /// The label of each.
    pub columns: Vec<String>,
    /// The value at the top.
    pub most: f64,
}

impl Chart {
    fn x(&self, column: f64) -> f64 {
        LEFT + (WIDTH - LEFT) * column / self.columns.len() as f64
    }

    fn y(&self, value: f64) -> f64 {
        TOP + (self.height - TOP - BOTTOM) * (1.0 - value / self.most)
    }

    /// A box that stays visible however small it is, and says `tip` under the pointer.
    pub fn mark(
        &self,
        columns: Range<f64>,
        values: Range<f64>,
        class: &str,
        tip: &str,
        link: Option<String>,
    ) -> Html {
        let width = (self.x(columns.end) - self.x(columns.start)).max(0.5);
        let height = (self.y(values.start) - self.y(values.end)).max(1.5);
        let [x, y, width, height] = [self.x(columns.start), self.y(values.start) - height, width, height]
            .map(|length| format!("{length:.1}"));
        html! { a href=[link] { rect class=(class) x=(x) y=(y) width=(width) height=(height) { title { (tip) } } } }
    }

    /// The picture of `marks`, with `label` at the lines of its scale.
    pub fn draw(&self, description: &str, label: impl Fn(f64) -> String, marks: Html) -> Html {
        let step = round_step(self.most / 8.0);
        let values = (0..=(self.most / step) as usize).map(|line| line as f64 * step);
        let every = round_step(self.columns.len() as f64 / 24.0) as usize;
        html! {
            div.scroll {
                svg viewBox={ "0 0 " (WIDTH) " " (self.height) } role="img" aria-label=(description) {
                    @for value in values {
                        @let y = self.y(value).round();
                        line x1=(LEFT) x2=(WIDTH) y1=(y) y2=(y) {}
                        text x=(LEFT - 8.0) y=(y + 4.0) text-anchor="end" { (label(value)) }
                    }
                    @for (column, label) in self.columns.iter().enumerate().step_by(every) {
                        text x=(self.x(column as f64 + 0.5).round()) y=(self.height - 8.0) text-anchor="middle" { (label) }
                    }
                    (marks)
                }
            }
        }
    }
}

/// The least of 1, 2, 5, 10, 20 and so on that reaches `least`.
fn round_step(least: f64) -> f64 {
    let decade = 10f64.powf(least.max(1.0).log10().floor());
    [1.0, 2.0, 5.0].map(|step| step * decade).into_iter().find(|&step| step >= least).unwrap_or(10.0 * decade)
}

/// Names the colours among `classes`.
pub(super) fn legend<'a>(classes: impl Iterator<Item = &'a str> + Clone) -> Html {
    let all = [
        ("input", "input"),
        ("convolution", "convolution"),
        ("depthwise", "depthwise convolution"),
        ("dense", "dense or recurrent"),
        ("other", "other operator"),
        ("working", "working memory"),
    ];
    html! {
        ul.legend {
            @for (class, name) in all {
                @if classes.clone().any(|used| used == class) { li { i class=(class) {} (name) } }
            }
        }
    }
}
