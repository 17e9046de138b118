//! The differences at the outputs, and in the decisions that those stand for.

use flatling_runtime::{ModelGraph, Port, TensorType};
use flatling_schema::{BuiltinOperator as Code, view};

use super::pair::{Pair, reals};
use super::{Deviation, OutputError};
use crate::Result;

/// How an output tells classes apart.
#[derive(Clone, Copy)]
enum Decision {
    /// The greatest in each row of this many scores.
    Greatest(usize),
    /// Whether a probability is above a half.
    Likely,
    /// Each element is the number of a class.
    Number,
}

struct Tally {
    name: String,
    deviation: Deviation,
    decision: Option<Decision>,
    /// How many decisions there were, and on how many both models agreed.
    decisions: usize,
    agreements: usize,
    /// How many samples each model got right, if the labels fit this output.
    hits: Option<[usize; 2]>,
}

/// Running totals for all outputs.
pub(super) struct Outputs {
    tallies: Vec<Tally>,
    is_labelled: bool,
}

impl Outputs {
    pub fn new(pair: &Pair, reference: &[u8], labels: Option<&[usize]>) -> Result<Self> {
        let graph = ModelGraph::new(view::Model::read(reference)?, 0)?;
        let interpreter = &pair.interpreters[0];
        let mut tallies = Vec::new();
        for (port, index) in interpreter.outputs().zip(graph.view().outputs()?) {
            // What has the size of an input is more likely a reconstruction of it.
            let is_echo =
                interpreter.inputs().any(|input| input.shape().elements() == port.shape().elements());
            let decision =
                Decision::of(&port, last_operator(&graph, index.get())?, is_echo && labels.is_none());
            let classes = match (decision, port.shape().elements()) {
                (Some(Decision::Greatest(classes)), elements) if elements == classes => classes,
                (Some(Decision::Likely), 1) => 2,
                (Some(Decision::Number), 1) => usize::MAX,
                _ => 0,
            };
            let hits = labels.filter(|labels| labels.iter().all(|&label| label < classes)).map(|_| [0; 2]);
            let (name, deviation) = (port.name().into(), Deviation::default());
            tallies.push(Tally { name, deviation, decision, decisions: 0, agreements: 0, hits });
        }
        Ok(Self { tallies, is_labelled: labels.is_some() })
    }

    pub fn add(&mut self, pair: &Pair, label: Option<usize>) -> Result<()> {
        for (position, tally) in self.tallies.iter_mut().enumerate() {
            let expected = reals(&pair.interpreters[0].output(position)?)?;
            let found = reals(&pair.interpreters[1].output(pair.outputs[position])?)?;
            tally.deviation.add(&expected, &found);
            let Some(decision) = tally.decision else { continue };
            let classes = [expected, found].map(|scores| decision.classes(&scores));
            tally.decisions += classes[0].len();
            tally.agreements += classes[0].iter().zip(&classes[1]).filter(|(a, b)| a == b).count();
            for (hits, classes) in tally.hits.iter_mut().flatten().zip(&classes) {
                *hits += usize::from(classes.first().copied() == label);
            }
        }
        Ok(())
    }

    /// The results, and a warning if no output could be scored with the labels.
    pub fn finish(self) -> (Vec<OutputError>, Vec<String>) {
        let is_unscored = self.is_labelled && self.tallies.iter().all(|tally| tally.hits.is_none());
        let warning =
            "no accuracy: no output is one row of scores with a place for each of the labels' classes";
        let error = |Tally { name, deviation, decisions, agreements, hits, .. }| {
            let share = |count: usize| count as f64 / decisions as f64;
            let agreement = (decisions > 0).then(|| share(agreements));
            OutputError { name, deviation, agreement, accuracy: hits.map(|hits: [usize; 2]| hits.map(share)) }
        };
        (
            self.tallies.into_iter().map(error).collect(),
            is_unscored.then(|| warning.into()).into_iter().collect(),
        )
    }
}

impl Decision {
    fn of(port: &Port, operator: Option<Code>, is_echo: bool) -> Option<Self> {
        let (width, elements) = (port.shape().innermost(), port.shape().elements());
        let is_real = port.dtype() == TensorType::Float32 || port.quantization().is_some();
        match operator {
            Some(Code::ArgMax | Code::ArgMin) => Some(Self::Number),
            Some(Code::Logistic) if width == 1 && is_real => Some(Self::Likely),
            Some(Code::Softmax | Code::LogSoftmax) if width > 1 => Some(Self::Greatest(width)),
            _ => (is_real && width > 1 && width == elements && !is_echo).then_some(Self::Greatest(width)),
        }
    }

    fn classes(self, scores: &[f32]) -> Vec<usize> {
        // The first of equal scores, as ARG_MAX has it.
        let greatest =
            |row: &[f32]| (0..row.len()).rev().max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(0);
        match self {
            Self::Greatest(width) => scores.chunks(width).map(greatest).collect(),
            Self::Likely => scores.iter().map(|&score| usize::from(score > 0.5)).collect(),
            Self::Number => scores.iter().map(|&class| class as usize).collect(),
        }
    }
}

/// The operator that computes a tensor, not counting those that only change its type or shape.
fn last_operator(graph: &ModelGraph, mut tensor: i32) -> Result<Option<Code>> {
    for index in (0..graph.node_count()?).rev() {
        let node = graph.node(index)?;
        if node.output_indices().any(|output| output == tensor) {
            let is_light =
                matches!(node.code(), Code::Quantize | Code::Dequantize | Code::Reshape | Code::Cast);
            match node.input_indices().next().filter(|_| is_light) {
                Some(input) => tensor = input,
                None => return Ok(Some(node.code())),
            }
        }
    }
    Ok(None)
}
