//! Pairs the operators of two models, and follows the differences between their results.

use std::collections::HashMap;

use flatling_runtime::{Interpreter, ModelGraph, TensorType};
use flatling_schema::{BuiltinOperator as Code, view};

use super::deviation::Fit;
use super::pair::{Pair, reals};
use super::{Deviation, LayerError};
use crate::Result;
use crate::quantize::equalize::RESCALED;

/// An operator of a main subgraph whose first result is a tensor of real numbers.
struct Site {
    index: usize,
    code: Code,
    /// The indices of its result and of its operands.
    tensor: usize,
    operands: Vec<i32>,
    /// The name of its result, without any mark of rescaling.
    name: String,
    is_rescaled: bool,
    elements: usize,
    channels: usize,
}

impl Site {
    /// Its operator, with both spellings of a square as one.
    fn kind(&self) -> Code {
        match (self.code, &self.operands[..]) {
            (Code::Mul, [left, right]) if left == right => Code::SquaredDifference,
            (code, _) => code,
        }
    }
}

/// How a result is held against its counterpart. Quantization changes some on purpose, in ways that cancel later.
enum Tally {
    Plain(Deviation),
    /// Only activations that saturate read it, so it may be clipped to these limits.
    Clipped(Deviation, [f32; 2]),
    /// The same for a softmax, which also ignores what all logits of a row share.
    Logits(Deviation, [f32; 2]),
    /// Each channel has a factor and a shift of its own.
    Rescaled(Fit),
}

/// Running totals for the operators of the other model that have a counterpart.
pub(super) struct Layers {
    /// Each with the tensor of the reference.
    pairs: Vec<(Site, usize, Tally)>,
}

impl Layers {
    /// Pairs the operators by their results in the run that just ended.
    pub fn new(pair: &Pair, files: [&[u8]; 2]) -> Result<Self> {
        let [theirs, own] = [0, 1].map(|side| sites(files[side], &pair.interpreters[side]));
        let (theirs, own) = (theirs?, own?);
        let mut readers: HashMap<i32, Vec<Code>> = HashMap::new();
        for site in &own {
            site.operands.iter().for_each(|&operand| readers.entry(operand).or_default().push(site.code));
        }
        let mut pairs = Vec::new();
        for site in own {
            let Some(counterpart) = counterpart(pair, &site, &theirs)? else { continue };
            let tensor = pair.interpreters[1].tensor(site.tensor)?;
            let affine = tensor.quantization().filter(|_| tensor.dtype() == TensorType::Int8);
            let limits = affine
                .map_or([f32::MIN, f32::MAX], |affine| [i8::MIN, i8::MAX].map(|end| affine.dequantize(end)));
            let saturates = |code: &Code| {
                matches!(code, Code::Tanh | Code::Logistic | Code::Relu | Code::HardSwish | Code::Gelu)
            };
            let tally = match readers.get(&(site.tensor as i32)).map_or(&[][..], |codes| codes) {
                [Code::Softmax] => Tally::Logits(Deviation::default(), limits),
                _ if site.is_rescaled || counterpart.is_rescaled => Tally::Rescaled(Fit::new(site.channels)),
                codes @ [_, ..] if codes.iter().all(saturates) => {
                    Tally::Clipped(Deviation::default(), limits)
                }
                _ => Tally::Plain(Deviation::default()),
            };
            pairs.push((site, counterpart.tensor, tally));
        }
        Ok(Self { pairs })
    }

    pub fn add(&mut self, pair: &Pair) -> Result<()> {
        /// A value this low masks a logit, for which one that saturates does as well.
        const MASK: f32 = -1e9;

        for (site, counterpart, tally) in &mut self.pairs {
            let mut expected = reals(&pair.interpreters[0].tensor(*counterpart)?)?;
            let found = reals(&pair.interpreters[1].tensor(site.tensor)?)?;
            if let Tally::Logits(..) = tally {
                for (expected, found) in expected.chunks_mut(site.channels).zip(found.chunks(site.channels)) {
                    let shift = peak(found) - peak(expected);
                    expected.iter_mut().for_each(|logit| *logit += shift);
                }
            }
            for (expected, &found) in expected.iter_mut().zip(&found) {
                if *expected <= MASK && found < 0.0 {
                    *expected = found;
                }
            }
            match tally {
                Tally::Plain(deviation) => deviation.add(&expected, &found),
                Tally::Clipped(deviation, [min, max]) | Tally::Logits(deviation, [min, max]) => {
                    expected.iter_mut().for_each(|value| *value = value.max(*min).min(*max));
                    deviation.add(&expected, &found);
                }
                Tally::Rescaled(fit) => fit.add(&expected, &found),
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<LayerError> {
        let (mut errors, mut ratios) = (Vec::new(), HashMap::new());
        for (site, _, tally) in self.pairs {
            let deviation = match tally {
                Tally::Plain(deviation) | Tally::Clipped(deviation, _) | Tally::Logits(deviation, _) => {
                    Some(deviation)
                }
                Tally::Rescaled(fit) => fit.deviation(),
            };
            let Some(deviation) = deviation else { continue };
            let before =
                site.operands.iter().filter_map(|operand| ratios.get(operand).copied()).reduce(f64::min);
            let loss_db = before.map(|before| before - deviation.sqnr_db()).filter(|loss| loss.is_finite());
            ratios.insert(site.tensor as i32, deviation.sqnr_db());
            errors.push(LayerError {
                name: site.name,
                operator: site.code.name().into(),
                index: site.index,
                deviation,
                loss_db,
            });
        }
        errors.sort_by(|a, b| a.deviation.sqnr_db().total_cmp(&b.deviation.sqnr_db()));
        errors
    }
}

/// The greatest of a row of logits.
pub(crate) fn peak(row: &[f32]) -> f32 {
    row.iter().copied().fold(f32::MIN, f32::max)
}

fn sites(file: &[u8], interpreter: &Interpreter) -> Result<Vec<Site>> {
    let (graph, mut sites) = (ModelGraph::new(view::Model::read(file)?, 0)?, Vec::new());
    for index in 0..graph.node_count()? {
        let node = graph.node(index)?;
        let Some(tensor) = node.output_indices().next() else { continue };
        let Ok(result) = interpreter.tensor(tensor as usize) else { continue };
        let is_constant = |operand: i32| graph.tensor(operand).is_ok_and(|operand| operand.data.is_some());
        let is_real = result.dtype() == TensorType::Float32 || result.quantization().is_some();
        if is_real && !result.as_bytes().is_empty() && !node.input_indices().all(is_constant) {
            let name = graph.tensor_view(tensor)?.name()?;
            sites.push(Site {
                index,
                code: node.code(),
                tensor: tensor as usize,
                operands: node.input_indices().collect(),
                name: name.trim_end_matches(RESCALED).into(),
                is_rescaled: name.ends_with(RESCALED),
                elements: result.shape().elements(),
                channels: result.shape().innermost(),
            });
        }
    }
    Ok(sites)
}

/// The operator of the reference with the most similar result, among those that share most with `site`.
///
/// Names alone would not do: one layer of the source can be many operators, and other converters name them anew.
fn counterpart<'s>(pair: &Pair, site: &Site, theirs: &'s [Site]) -> Result<Option<&'s Site>> {
    /// Without a common name, results that are less alike than this are taken to be unrelated.
    const LEAST_COSINE: f64 = 0.7;

    let kinship = |other: &Site| match other.name == site.name {
        // A rectifier may be fused in only one of the models.
        true => 1 + u8::from([site.kind(), Code::Relu, Code::Relu6].contains(&other.kind())),
        false => 0,
    };
    let same_size = || theirs.iter().filter(|other| other.elements == site.elements);
    let Some(closest) = same_size().map(kinship).max() else { return Ok(None) };
    let found = reals(&pair.interpreters[1].tensor(site.tensor)?)?;
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>();
    let mut scored = Vec::new();
    for other in
        same_size().filter(|other| kinship(other) == closest && (closest > 0 || other.code == site.code))
    {
        let expected = reals(&pair.interpreters[0].tensor(other.tensor)?)?;
        let cosine = dot(&expected, &found) / (dot(&expected, &expected) * dot(&found, &found)).sqrt();
        scored.push((if cosine.is_nan() { 0.0 } else { cosine }, other));
    }
    let distance = |other: &Site| other.index.abs_diff(site.index);
    let best = scored.into_iter().max_by(|a, b| a.0.total_cmp(&b.0).then(distance(b.1).cmp(&distance(a.1))));
    let is_rescaled = |other: &Site| site.is_rescaled || other.is_rescaled;
    Ok(best
        .filter(|&(cosine, other)| closest > 0 || cosine >= LEAST_COSINE && !is_rescaled(other))
        .map(|(_, other)| other))
}
