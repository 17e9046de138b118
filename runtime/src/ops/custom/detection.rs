//! The last stage of an SSD detector: decodes boxes, and keeps the best of those that overlap.

use core::iter;

use super::{further_output, option, require_size};
use crate::ops::prelude::*;
use crate::piece::elements;

/// The least y and x, then the greatest.
type Corners = [f32; 4];

plan_data! {
    pub struct Params {
        /// The boxes' encodings, their scores, and their anchors.
        inputs: [Span; 3],
        quantization: [Affine; 3],
        /// The detections' boxes, classes and scores, and their number.
        outputs: [Span; 4],
        /// What the four numbers of an encoding were multiplied by.
        scales: [f32; 4],
        least_score: f32,
        most_overlap: f32,
        classes: u32,
        most_detections: u32,
        /// If each class is treated separately, how many detections it may have. Otherwise 0.
        most_per_class: u32,
        /// If classes are not treated separately, how many of them a detection lists.
        classes_per_detection: u32,
    }

    /// What is kept of each anchor in scratch memory.
    struct Candidate {
        /// NaN until they are decoded.
        corners: Corners,
        /// NaN once it is out of the running.
        score: f32,
    }
}

pub fn lower<T: Element>(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    node.require_operands(3, 4)?;
    let options = node.custom_options()?;
    let inputs = [node.input(0)?, node.input(1)?, node.input(2)?];
    let [_, anchors, encoding_len] = inputs[0].shape.dims()?;
    let columns = inputs[1].shape.innermost();
    require(anchors > 0 && encoding_len >= 4, "there are no boxes of at least four numbers")?;
    for (input, len) in inputs.iter().zip([encoding_len, columns, 4]) {
        require_size(input, &[anchors, len])?;
    }
    // The scores may start with a column for the background.
    let classes = option(node, "num_classes", (columns as u32).max(2) - 1..=columns as u32)?;
    let most_detections = option(node, "max_detections", 1..1 << 20)?;
    let by_class = options.optional("use_regular_nms")?.unwrap_or(false);
    let most_per_class = if by_class { options.optional("detections_per_class")?.unwrap_or(100) } else { 0 };
    require(!by_class || most_per_class > 0, "no class may have a detection")?;
    let classes_per_detection =
        if by_class { 1 } else { option(node, "max_classes_per_detection", 1..1 << 10)? };
    let most_overlap: f32 = options.get("nms_iou_threshold")?;
    require(most_overlap > 0.0 && most_overlap <= 1.0, "the threshold of overlap is outside (0, 1]")?;

    let room = node.output(1)?.elements();
    let needed = (most_detections * classes_per_detection) as usize;
    refuse(room < needed, "a detector whose outputs are not declared with room for `max_detections`")?;
    let mut params = Params {
        inputs: Default::default(),
        quantization: [Affine { scale: 1.0, zero_point: 0 }; 3],
        outputs: Default::default(),
        scales: [
            options.get("y_scale")?,
            options.get("x_scale")?,
            options.get("h_scale")?,
            options.get("w_scale")?,
        ],
        least_score: options.get("nms_score_threshold")?,
        most_overlap,
        classes,
        most_detections,
        most_per_class,
        classes_per_detection,
    };
    for (index, input) in inputs.iter().enumerate() {
        params.inputs[index] = plan.read(input)?;
        if T::TYPE != TensorType::Float32 {
            params.quantization[index] = input.affine()?;
        }
    }
    for (index, len) in [4 * room, room, room, 1].into_iter().enumerate() {
        params.outputs[index] = further_output(node, index, TensorType::Float32, len, plan)?;
    }
    // A row is one round of suppression.
    let rows = Rows::new(if by_class { classes as usize } else { 1 }, anchors.saturating_mul(100));
    let scratch = anchors.saturating_mul(size_of::<Candidate>()).min(1 << 30);
    plan.emit::<PostProcess<T>>(
        params,
        StepSpec { scratch, ..StepSpec::new(Value::EMPTY, Value::EMPTY, rows) },
    )
}

/// The inputs, as real numbers.
struct Predictions<'a, T> {
    params: &'a Params,
    inputs: [&'a [T]; 3],
    /// The numbers that each input has for an anchor.
    widths: [usize; 3],
}

impl<T: Element> Predictions<'_, T> {
    fn real(&self, input: usize, anchor: usize, column: usize) -> f32 {
        let value = self.inputs[input][anchor * self.widths[input] + column];
        if T::TYPE == TensorType::Float32 {
            value.to_f32()
        } else {
            self.params.quantization[input].dequantize(value)
        }
    }

    fn score(&self, anchor: usize, class: usize) -> f32 {
        self.real(1, anchor, self.widths[1] - self.params.classes as usize + class)
    }

    /// An anchor's classes with their scores, from the best down. Ties go to the earlier class.
    fn ranking(&self, anchor: usize) -> impl Iterator<Item = (usize, f32)> {
        let mut last = None;
        iter::from_fn(move || {
            let all = (0..self.params.classes as usize).map(|class| (class, self.score(anchor, class)));
            let is_left =
                |&(class, score): &_| last.is_none_or(|(before, above)| (score, before) < (above, class));
            last = Some(best(all.filter(is_left))?);
            last
        })
    }

    fn decode(&self, anchor: usize) -> Corners {
        let encoded =
            |column| f64::from(self.real(0, anchor, column)) / f64::from(self.params.scales[column]);
        let prior = |column| f64::from(self.real(2, anchor, column));
        let [(y, half_height), (x, half_width)] = [0, 1].map(|axis| {
            let centre = encoded(axis) * prior(axis + 2) + prior(axis);
            (centre as f32, (0.5 * libm::exp(encoded(axis + 2)) * prior(axis + 2)) as f32)
        });
        [y - half_height, x - half_width, y + half_height, x + half_width]
    }

    /// Scores the candidates. Then gives the best, the best that does not overlap it too much, and so on.
    fn suppress(
        &self,
        candidates: &mut [Candidate],
        score: &dyn Fn(usize) -> f32,
    ) -> impl Iterator<Item = (usize, Candidate)> {
        for (anchor, candidate) in candidates.iter_mut().enumerate() {
            candidate.score =
                Some(score(anchor)).filter(|&score| score >= self.params.least_score).unwrap_or(f32::NAN);
            if !candidate.score.is_nan() && candidate.corners[0].is_nan() {
                candidate.corners = self.decode(anchor);
            }
        }
        iter::from_fn(move || {
            let (anchor, _) = best(candidates.iter().map(|candidate| candidate.score).enumerate())?;
            let chosen = candidates[anchor];
            candidates[anchor].score = f32::NAN;
            for other in candidates.iter_mut().filter(|other| !other.score.is_nan()) {
                if overlap(chosen.corners, other.corners) > self.params.most_overlap {
                    other.score = f32::NAN;
                }
            }
            Some((anchor, chosen))
        })
    }
}

/// The first of the highest scores, leaving out NaN.
fn best(scores: impl Iterator<Item = (usize, f32)>) -> Option<(usize, f32)> {
    scores.filter(|(_, score)| !score.is_nan()).reduce(|best, next| if next.1 > best.1 { next } else { best })
}

/// Intersection over union.
fn overlap(a: Corners, b: Corners) -> f32 {
    let area = |[top, left, bottom, right]: Corners| (bottom - top) * (right - left);
    if area(a) <= 0.0 || area(b) <= 0.0 {
        return 0.0;
    }
    let shared = |axis: usize| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0);
    let intersection = shared(0) * shared(1);
    intersection / (area(a) + area(b) - intersection)
}

/// Puts `value` at `position`, and lets the last element drop out.
fn insert<T: Copy>(list: &mut [T], position: usize, value: T) {
    list.copy_within(position..list.len() - 1, position + 1);
    list[position] = value;
}

/// Non-maximum suppression: once by each anchor's best score, or once for each class.
pub struct PostProcess<T>(PhantomData<T>);

impl<T: Element> Routine for PostProcess<T> {
    type Params = Params;

    fn run(params: &Params, piece: &mut Piece) -> Result<()> {
        let (rounds, is_first, most) = (piece.rows.clone(), piece.is_first, params.most_detections as usize);
        piece.open_with::<u8, u8, 4>(params.outputs, |Operands { scratch, reader, .. }, mut outputs| {
            let candidates = elements::<Candidate>(plain::bytes_mut(scratch))?;
            if is_first {
                candidates.iter_mut().for_each(|candidate| candidate.corners[0] = f32::NAN);
                outputs.iter_mut().for_each(|output| output.fill(0));
            }
            let [encodings, scores, anchors] = params.inputs.map(|input| reader.get::<T>(input));
            let inputs = [encodings?, scores?, anchors?];
            let model =
                Predictions { params, inputs, widths: inputs.map(|input| input.len() / candidates.len()) };
            let [boxes, classes, scores, count] = outputs;
            let (boxes, classes) = (elements::<Corners>(boxes)?, elements::<f32>(classes)?);
            let (scores, count) = (elements::<f32>(scores)?, &mut elements::<f32>(count)?[0]);

            if params.most_per_class == 0 {
                let listed = params.classes_per_detection as usize;
                let best_score = |anchor| model.ranking(anchor).next().map_or(f32::NAN, |(_, score)| score);
                for (index, (anchor, chosen)) in
                    model.suppress(candidates, &best_score).take(most).enumerate()
                {
                    for (at, (class, score)) in scaled(index..index + 1, listed).zip(model.ranking(anchor)) {
                        (boxes[at], classes[at], scores[at]) = (chosen.corners, class as f32, score);
                    }
                    *count += 1.0;
                }
                return Ok(());
            }
            for class in rounds {
                let score = |anchor| model.score(anchor, class);
                for (_, chosen) in model.suppress(candidates, &score).take(params.most_per_class as usize) {
                    let position = scores[..*count as usize].partition_point(|&score| score >= chosen.score);
                    if position == most {
                        break;
                    }
                    insert(&mut boxes[..most], position, chosen.corners);
                    insert(&mut classes[..most], position, class as f32);
                    insert(&mut scores[..most], position, chosen.score);
                    *count = (*count + 1.0).min(most as f32);
                }
            }
            Ok(())
        })
    }
}
