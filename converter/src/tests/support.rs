//! Building, converting and running small models.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::data::{Array, Dataset};
use crate::export::export;
use crate::graph::{Border, Graph, Model, Shape, Sliding, TensorType, Value, ValueId};
use crate::quantize::Quantization;
use crate::report::Report;
use crate::{Options, Result, convert_model, plan_for_host};
use flatling_runtime::{Backend, Interpreter};

/// Repeatable numbers.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    pub fn flip(&mut self) -> bool {
        self.below(2) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Numbers between `-size` and `size`.
    pub fn reals(&mut self, count: usize, size: f32) -> Vec<f32> {
        (0..count).map(|_| (self.below(20_000) as f32 + 0.5 - 10_000.0) * size / 10_000.0).collect()
    }

    pub fn constant(&mut self, graph: &mut Graph, dims: &[usize], size: f32) -> ValueId {
        graph.constant(dims, self.reals(dims.iter().product(), size)).unwrap()
    }
}

/// Calls `check` with that many seeds, or as many times more as `FLATLING_SEEDS` says, and names one that fails.
pub fn for_seeds(count: u64, mut check: impl FnMut(u64)) {
    let times = std::env::var("FLATLING_SEEDS").map_or(1, |times| times.parse().unwrap());
    let fails = |&seed: &u64| catch_unwind(AssertUnwindSafe(|| check(seed))).is_err();
    assert_eq!(Vec::from_iter((0..count * times).filter(fails)), [0; 0], "these seeds fail");
}

pub fn input(graph: &mut Graph, name: &str, dims: &[usize]) -> ValueId {
    graph.add_input(name, Value::new(TensorType::Float32, Shape::new(dims.iter().copied()).unwrap()))
}

/// A graph from `x` to `y`.
pub fn graph(dims: &[usize], build: impl FnOnce(&mut Graph, ValueId) -> Result<ValueId>) -> Graph {
    let mut graph = Graph::default();
    let x = input(&mut graph, "x", dims);
    let y = build(&mut graph, x).unwrap();
    graph.add_output("y", y);
    graph
}

pub fn sliding(axes: usize, stride: usize, border: Border) -> Sliding {
    Sliding { strides: vec![stride; axes], dilations: vec![1; axes], border }
}

/// Samples between -3 and 3 for each input.
pub fn samples(graph: &Graph) -> Dataset {
    some_samples(graph, 12)
}

/// Enough to show a change of meaning, and that state is carried.
pub fn few_samples(graph: &Graph) -> Dataset {
    some_samples(graph, 2)
}

fn some_samples(graph: &Graph, count: usize) -> Dataset {
    let mut dice = Dice(7);
    let array = |port: &crate::graph::Port| {
        let shape = graph[port.value].shape;
        Array::of_floats(
            &port.name,
            &[&[count], &shape[..]].concat(),
            &dice.reals(count * shape.elements(), 3.0),
        )
    };
    Dataset { label: "samples".into(), arrays: graph.inputs().iter().map(array).collect() }
}

pub fn reals(array: &Array) -> Vec<f32> {
    array.floats().unwrap()
}

/// Each output, of all samples in turn.
pub fn run(file: &[u8], data: &Dataset) -> Vec<Vec<f32>> {
    let plan = plan_for_host(file).unwrap();
    let mut arena = plan.arena();
    let outputs = data.run(&mut Interpreter::new(plan.program(), &mut arena).unwrap(), false).unwrap();
    outputs.iter().map(reals).collect()
}

/// The file of `graph` as it stands.
pub fn unoptimized(graph: &Graph) -> Vec<u8> {
    export(&graph.clone().into()).unwrap()
}

pub fn convert(model: impl Into<Model>, options: &Options) -> Vec<u8> {
    convert_model(model.into(), options, &mut ()).unwrap().bytes
}

pub fn int8(calibration: Dataset) -> Options {
    Options { quantization: Some(Quantization::int8(calibration)), ..Options::default() }
}

/// The signal to noise ratio of the worst output, in dB.
pub fn closeness(expected: &[Vec<f32>], found: &[Vec<f32>]) -> f64 {
    assert_eq!(Vec::from_iter(expected.iter().map(Vec::len)), Vec::from_iter(found.iter().map(Vec::len)));
    let of_output = |(expected, found): (&Vec<f32>, &Vec<f32>)| {
        let signal: f64 = expected.iter().map(|&x| f64::from(x).powi(2)).sum();
        let noise: f64 = expected.iter().zip(found).map(|(&x, &y)| f64::from(x - y).powi(2)).sum();
        assert!(noise.is_finite());
        if noise == 0.0 { f64::INFINITY } else { 10.0 * (signal / noise).log10() }
    };
    expected.iter().zip(found).map(of_output).fold(f64::INFINITY, f64::min)
}

#[track_caller]
pub fn assert_close(expected: &[Vec<f32>], found: &[Vec<f32>], least_db: f64) {
    let db = closeness(expected, found);
    assert!(db >= least_db, "{db:.1} dB, below {least_db}");
}

pub fn report(file: &[u8]) -> Report {
    Report::new(file, Backend::Portable).unwrap()
}

pub fn operators(file: &[u8]) -> Vec<String> {
    report(file).operators.into_iter().map(|operator| operator.operator).collect()
}

pub fn count(file: &[u8], operator: &str) -> usize {
    operators(file).iter().filter(|name| *name == operator).count()
}

pub fn has_floats(file: &[u8]) -> bool {
    let mut tensors =
        report(file).operators.into_iter().flat_map(|operator| [operator.inputs, operator.outputs]);
    tensors.any(|tensors| tensors.iter().any(|tensor| tensor.dtype == "FLOAT32"))
}
