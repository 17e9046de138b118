//! A random graph means the same before and after each rule and each pass, and every one of those is exercised.
//!
//! `FLATLING_SEEDS=100` tries a hundred times as many graphs.

mod growth;
mod spellings;

use std::collections::BTreeSet;

use flatling_runtime::Affine;

use crate::data::Dataset;
use crate::export::export;
use crate::graph::{Cell, Function, Graph, Model, Operator, Recurrent, TensorType, ValueId};
use crate::passes::{self, Counts, LAST_RESORTS, NECESSITIES, PASSES, Rule, SIMPLIFICATIONS, tflm, unfold};
use crate::quantize::{PortType, Precision, Quantization, equalize, prepare};
use crate::tests::support::*;
use crate::{Options, Result, Target, convert_model};

/// Float results differ only by the order of their roundings.
const SAME_DB: f64 = 80.0;

/// The graph of `seed`, in which `step` gives each of up to `most_steps` values from those before.
fn random_graph(
    seed: u64,
    most_steps: usize,
    mut step: impl FnMut(&mut Graph, &[ValueId], &mut Dice) -> Result<ValueId>,
) -> Graph {
    let (mut graph, mut dice) = (Graph::default(), Dice(seed));
    let mut values = vec![input(&mut graph, "x", dice.pick(&[&[1, 7, 4][..], &[1, 5, 4, 2], &[1, 4, 3, 3]]))];
    for _ in 0..=dice.below(most_steps) {
        values.push(step(&mut graph, &values, &mut dice).unwrap());
    }
    graph.add_output("y", values[values.len() - 1]);
    if dice.below(4) == 0 {
        graph.add_output("z", values[values.len() / 2]);
    }
    graph
}

/// Common layers with spellings among them. Successive seeds end in each spelling in turn.
fn spelled_graph(seed: u64) -> Graph {
    let mut graph = random_graph(seed, 6, |graph, values, dice| match values[values.len() - 1] {
        x if dice.below(4) == 0 && graph[x].shape.elements() < 100 => {
            dice.pick(spellings::ALL)(graph, dice, x)
        }
        _ => growth::grow(graph, values, dice),
    });
    let (spelling, end) = (spellings::ALL[seed as usize % spellings::ALL.len()], graph.outputs()[0].value);
    let mut outputs = graph.outputs().to_vec();
    outputs[0].value = spelling(&mut graph, &mut Dice(!seed), end).unwrap();
    graph.set_ports(graph.inputs().to_vec(), outputs);
    graph
}

/// Common layers, each rounded as a source with its own scales has them.
fn rounded_graph(seed: u64) -> Graph {
    let round = |graph: &mut Graph, x| {
        let steps = graph.quantize(x, TensorType::Int8, Affine { scale: 1.0 / 16.0, zero_point: 5 })?;
        graph.add(Operator::Dequantize, &[steps])
    };
    random_graph(seed, 2, |graph, values, dice| {
        let rounded = round(graph, values[values.len() - 1])?;
        growth::grow(graph, &[rounded], dice).and_then(|result| round(graph, result))
    })
}

/// What a graph computes.
struct Meaning {
    data: Dataset,
    results: Vec<Vec<f32>>,
}

impl Meaning {
    fn of(graph: &Graph, samples: Dataset) -> Self {
        Self { results: Self::results(&Self::file(graph), &samples), data: samples }
    }

    /// The file of a graph at any stage. The last of the necessities lowers erf, which no file can hold.
    fn file(graph: &Graph) -> Vec<u8> {
        let (mut graph, erf) = (graph.clone(), &NECESSITIES[NECESSITIES.len() - 1..]);
        passes::apply(&mut graph, &[erf], &mut Counts::new()).unwrap();
        unoptimized(&graph)
    }

    /// Each ends in a 1, so that the rounding of what should be zero does not count.
    fn results(file: &[u8], data: &Dataset) -> Vec<Vec<f32>> {
        run(file, data).into_iter().map(|output| [output, vec![1.0]].concat()).collect()
    }

    #[track_caller]
    fn assert_kept(&self, file: &[u8], least_db: f64, by: &str) {
        let db = closeness(&self.results, &Self::results(file, &self.data));
        assert!(db > least_db, "{db:.1} dB after {by}, in {:?}", operators(file));
    }
}

#[test]
fn each_rule_applies_and_keeps_the_meaning() {
    let lists: [(&str, &[Rule]); 8] = [
        ("SIMPLIFICATIONS", SIMPLIFICATIONS),
        ("LAST_RESORTS", LAST_RESORTS),
        ("NECESSITIES", NECESSITIES),
        ("unfold::RULES", unfold::RULES),
        ("equalize::RULES", equalize::RULES),
        ("prepare::RULES", prepare::RULES),
        ("prepare::WIDE_RULES", prepare::WIDE_RULES),
        ("tflm::RULES", tflm::RULES),
    ];
    let named = |(list, rules): (&str, &'static [Rule])| {
        Vec::from_iter(rules.chunks(1).enumerate().map(|(index, rule)| (format!("{list}[{index}]"), rule)))
    };
    let lists = lists.map(named);
    let mut idle = BTreeSet::from_iter(lists.iter().flatten().map(|(name, _)| name));
    for_seeds(3 * spellings::ALL.len() as u64, |seed| {
        let mut graph = spelled_graph(seed);
        let meaning = Meaning::of(&graph, few_samples(&graph));
        // A second round finds what the later rules of the first have laid bare.
        for (name, rule) in lists[..1].iter().chain(&lists).flatten() {
            let mut counts = Counts::new();
            passes::apply(&mut graph, &[rule], &mut counts).unwrap();
            if !counts.is_empty() {
                idle.remove(name);
                meaning.assert_kept(&Meaning::file(&graph), SAME_DB, name);
            }
        }
    });
    assert!(idle.is_empty(), "no graph has what these rules look for: {idle:?}");
}

#[test]
fn each_pass_applies_and_keeps_the_meaning() {
    let mut idle = BTreeSet::from_iter(0..PASSES.len());
    for_seeds(6 * spellings::ALL.len() as u64, |seed| {
        // Making a rounded layer integer rounds its weights too.
        let (mut graph, least_db) =
            if seed % 4 == 0 { (rounded_graph(seed), 20.0) } else { (spelled_graph(seed), SAME_DB) };
        let meaning = Meaning::of(&graph, few_samples(&graph));
        for (index, pass) in PASSES.iter().enumerate() {
            let (mut counts, values) = (Counts::new(), graph.value_ids().len());
            pass(&mut graph, &mut counts).unwrap();
            graph.verify().unwrap();
            if !counts.is_empty() || graph.value_ids().len() > values {
                idle.retain(|&other| other != index || counts.is_empty());
                meaning.assert_kept(&Meaning::file(&graph), least_db, &format!("PASSES[{index}]"));
            }
        }
        let (mut model, target) = (Model::from(graph), Dice(seed).pick(&[Target::LiteRt, Target::Tflm]));
        passes::finish(&mut model, &Options { target, ..Options::default() }, &mut Counts::new()).unwrap();
        meaning.assert_kept(&export(&model).unwrap(), least_db, "finishing");
    });
    assert!(idle.is_empty(), "no graph has what these passes look for: {idle:?}");
}

/// A recurrent layer between others. A `clip` that is never reached keeps an LSTM from being fused.
fn recurrent_graph(seed: u64, clip: Option<f32>) -> Graph {
    let (gate, activation) = (Function::Sigmoid, Function::Tanh);
    let mut is_due = true;
    random_graph(seed, 3, |graph, values, dice| {
        if !std::mem::take(&mut is_due) {
            return growth::grow(graph, values, dice);
        }
        let cell = dice.pick(&[
            Cell::Simple { activation },
            Cell::Gru { gate, activation, reset_after: seed.is_multiple_of(2) },
            Cell::Lstm { gate, activation, output: activation },
        ]);
        let (features, units) = (graph[values[0]].shape.innermost(), 1 + dice.below(4));
        let sequence = graph.reshape_open(values[0], &[1, -1, features as i64])?;
        let (rows, [stateful, backwards]) = (cell.gates() * units, [dice.flip(), dice.flip()]);
        let [weights, recurrent] =
            [features, units].map(|columns| dice.constant(graph, &[rows, columns], 0.5));
        let mut perhaps = |dims: &[usize]| dice.flip().then(|| dice.constant(graph, dims, 0.5));
        let layer = Recurrent {
            bias: perhaps(&[rows]),
            recurrent_bias: perhaps(&[rows]),
            initial_states: (0..cell.states()).map(|_| perhaps(&[1, units]).filter(|_| !stateful)).collect(),
            stateful,
            backwards,
            clip,
            ..Recurrent::new(cell, weights, recurrent)
        };
        let outputs = graph.recurrent(sequence, &layer)?;
        Ok(dice.pick(&[&[outputs.sequence][..], &outputs.states].concat()))
    })
}

#[test]
fn each_form_of_a_recurrent_layer_means_the_same() {
    let mut counts = Counts::new();
    for_seeds(24, |seed| {
        let (mut unrolled, graph) =
            (Model::from(recurrent_graph(seed, Some(1e30))), recurrent_graph(seed, None));
        passes::recurrent::lower(&mut unrolled, &Options::default(), &mut counts).unwrap();
        let data = few_samples(&graph);
        let meaning = Meaning { results: Meaning::results(&export(&unrolled).unwrap(), &data), data };
        let options = Options { unroll: (seed % 3 > 0).then_some(1), ..Options::default() };
        let converted = convert_model(graph.into(), &options, &mut ()).unwrap();
        meaning.assert_kept(&converted.bytes, SAME_DB, "lowering");
        counts.extend(converted.rewrites);
    });
    let forms = ["LSTM fused", "recurrent layer kept as a loop", "recurrent layer unrolled"];
    assert!(forms.iter().all(|form| counts.contains_key(form)), "{counts:?}");
}

#[test]
fn common_layers_have_a_fully_int8_form() {
    for_seeds(100, |seed| {
        let graph = random_graph(seed, 7, growth::grow);
        let meaning = Meaning::of(&graph, samples(&graph));
        let file = convert(graph, &Options { target: Target::Tflm, ..int8(meaning.data.clone()) });
        meaning.assert_kept(&file, 18.0, "quantizing");
        assert!(!has_floats(&file));
    });
}

#[test]
fn equalizing_and_mixing_precisions_keep_the_meaning() {
    let mut equalized = 0;
    for_seeds(100, |seed| {
        let (graph, precision, least_db) = match seed % 4 {
            0 => (random_graph(seed, 9, growth::grow), Precision::Int16, 30.0),
            1 => (spelled_graph(seed), Precision::Float32, SAME_DB),
            _ => (random_graph(seed, 12, growth::grow), Precision::Float32, SAME_DB),
        };
        let meaning = Meaning::of(&graph, samples(&graph));
        let (pins, port) = (vec![("*".into(), precision)], Some(PortType::Float32));
        let quantization = Quantization {
            pins,
            input_type: port,
            output_type: port,
            ..Quantization::int8(meaning.data.clone())
        };
        let options = Options { quantization: Some(quantization), ..Options::default() };
        let converted = convert_model(graph.into(), &options, &mut ()).unwrap();
        meaning.assert_kept(&converted.bytes, least_db, "equalizing");
        equalized += converted.rewrites.get("layer's channels equalized").unwrap_or(&0);
    });
    assert!(equalized >= 10, "only {equalized} layers were equalized");
}
