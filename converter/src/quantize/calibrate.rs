//! Measures the range of every float tensor, by running the float model on the calibration data.
//!
//! Samples run in order on one interpreter, so a stateful model is measured with its state carried.

use std::collections::HashMap;

use flatling_runtime::{Config, Interpreter, Plan, Preserve};

use super::range::Range;
use super::tails::Tails;
use crate::data::Dataset;
use crate::export::{TensorIndices, export_with_indices};
use crate::graph::{Control, Graph, Model, Operator, TensorType, ValueId};
use crate::{Error, Progress, Result, host_config};

/// What was seen of one graph.
pub(super) struct Measured {
    /// For each value.
    pub ranges: Vec<Range>,
    /// For each value.
    pub tails: Vec<Tails>,
    /// For the input of each softmax, the least of its rows' greatest elements.
    pub lowest_peaks: HashMap<ValueId, f32>,
}

pub(super) fn measure(model: &Model, data: &Dataset, progress: &mut dyn Progress) -> Result<Vec<Measured>> {
    let mut measurements = model.graphs.iter().map(Measured::of_constants).collect::<Result<Vec<_>>>()?;
    // The runtime shows only the main graph's tensors, so each callee runs again as a model of its own.
    let controls = model.graphs.iter().flat_map(Graph::nodes).filter_map(|node| node.control());
    let mut entries: Vec<_> = controls.flat_map(Control::callees).chain([0]).collect();
    entries.sort_unstable();
    entries.dedup();
    let models = entries.iter().map(|&entry| entered_at(model, entry)).collect::<Result<Vec<_>>>()?;
    let files = models.iter().map(export_with_indices).collect::<Result<Vec<_>>>()?;
    let config = Config { preserve: Preserve::Everything, ..host_config() };
    let plans = files.iter().zip(&models).map(|((bytes, _), model)| {
        Plan::new(bytes, config).map_err(|error| Error::from(error).named_by(model))
    });
    let plans = plans.collect::<Result<Vec<_>>>()?;
    let mut arenas: Vec<_> = plans.iter().map(Plan::arena).collect();

    let mut probes = HashMap::new();
    for (((&entry, (_, indices)), plan), arena) in entries.iter().zip(&files).zip(&plans).zip(&mut arenas) {
        let interpreter = Interpreter::new(plan.program(), arena)?;
        probes.insert(entry, Probe::new(&model.graphs[entry], &indices[0], interpreter));
    }
    let mut main = probes.remove(&0).ok_or_else(|| Error::Source("the model has no graph".into()))?;
    let samples = data.samples_for(main.interpreter.inputs())?;
    let mut calibrator = Calibrator { probes, measurements: &mut measurements, sample: 0 };
    for sample in 0..samples.len() {
        samples.feed(sample, &mut main.interpreter)?;
        calibrator.sample = sample;
        calibrator.run(0, &mut main)?;
        progress.report("calibrating", sample + 1, samples.len());
    }
    Ok(measurements)
}

/// `model` with the graph at `entry` as its only signature.
fn entered_at(model: &Model, entry: usize) -> Result<Model> {
    let mut graphs = model.graphs.clone();
    if entry != 0 {
        graphs[0] = graphs[entry].clone();
        let uses_variable = graphs[0].nodes().find(|node| graphs[0].touches_state(node));
        if let Some(node) = uses_variable {
            let reason = "state inside a loop or a branch cannot be calibrated; convert without --quantize";
            return Err(Error::unsupported(graphs[0].describe(node), reason));
        }
    }
    Ok(Model { graphs, ..Model::default() })
}

impl Measured {
    fn of_constants(graph: &Graph) -> Result<Self> {
        let range = |id: ValueId| {
            let not_finite = || Error::Source(format!("the constant '{}' holds NaN", graph[id].name));
            Range::of(graph[id].elements().unwrap_or_default()).ok_or_else(not_finite)
        };
        Ok(Self {
            ranges: graph.value_ids().map(range).collect::<Result<_>>()?,
            tails: vec![Tails::default(); graph.value_ids().len()],
            lowest_peaks: HashMap::new(),
        })
    }
}

/// One graph, ready to run.
struct Probe<'a> {
    graph: &'a Graph,
    indices: &'a TensorIndices,
    interpreter: Interpreter<'a>,
    /// The float tensors that are not constants.
    measured: Vec<ValueId>,
}

impl<'a> Probe<'a> {
    fn new(graph: &'a Graph, indices: &'a TensorIndices, interpreter: Interpreter<'a>) -> Self {
        let mut measured: Vec<_> = indices.keys().copied().collect();
        measured.retain(|&id| graph[id].dtype == TensorType::Float32 && graph[id].data.is_none());
        measured.retain(|&id| graph[id].shape.elements() > 0);
        // In the order that they run, so that an error names the first tensor to go wrong.
        measured.sort_unstable_by_key(|id| indices[id]);
        Self { graph, indices, interpreter, measured }
    }

    fn floats(&self, id: ValueId) -> Result<&[f32]> {
        Ok(self.interpreter.tensor(self.indices[&id] as usize)?.as_slice()?)
    }

    fn bytes(&self, id: ValueId) -> Result<Vec<u8>> {
        match &self.graph[id].data {
            Some(data) => Ok(data.to_vec()),
            None => Ok(self.interpreter.tensor(self.indices[&id] as usize)?.as_bytes().to_vec()),
        }
    }
}

struct Calibrator<'a, 'm> {
    /// The callees that are not running.
    probes: HashMap<usize, Probe<'a>>,
    measurements: &'m mut [Measured],
    sample: usize,
}

impl Calibrator<'_, '_> {
    /// Runs a graph whose inputs are set, and notes what it and its callees compute.
    fn run(&mut self, index: usize, probe: &mut Probe) -> Result<()> {
        /// A row that lies this low is all masked, and comes out flat however it is stored.
        const MASKED: f32 = -1e4;

        probe.interpreter.invoke()?;
        let (graph, measured, sample) = (probe.graph, &mut self.measurements[index], self.sample);
        for &id in &probe.measured {
            let not_finite = || {
                Error::Data(format!("calibration sample {sample} makes '{}' NaN or infinite", graph[id].name))
            };
            let range = Range::of(probe.floats(id)?).ok_or_else(not_finite)?;
            measured.ranges[id.index()] = measured.ranges[id.index()].union(range);
            measured.tails[id.index()].add(range);
        }
        for node in graph.nodes().filter(|node| matches!(node.builtin(), Some(Operator::Softmax(_)))) {
            let logits = node.input(0);
            if graph[logits].dtype == TensorType::Float32 && graph[logits].data.is_none() {
                let rows = probe.floats(logits)?.chunks(graph[logits].shape.innermost().max(1));
                let peaks = rows.map(|row| row.iter().copied().fold(f32::MIN, f32::max));
                let lowest = measured.lowest_peaks.entry(logits).or_insert(0.0);
                *lowest = peaks.filter(|&peak| peak > MASKED).fold(*lowest, f32::min);
            }
        }
        for node in graph.nodes() {
            let operands = || node.operands().map(|id| probe.bytes(id)).collect::<Result<Vec<_>>>();
            let is_true =
                |values: &[Vec<u8>]| values.first().is_some_and(|flag| flag.iter().any(|&byte| byte != 0));
            match node.control() {
                Some(&Control::While { condition, body }) => {
                    let mut carried = operands()?;
                    while is_true(&self.call(condition, &carried)?) {
                        carried = self.call(body, &carried)?;
                    }
                }
                Some(&Control::If { then, otherwise }) => {
                    let operands = operands()?;
                    self.call(if is_true(&operands) { then } else { otherwise }, &operands[1..])?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn call(&mut self, index: usize, inputs: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
        let mut probe =
            self.probes.remove(&index).ok_or_else(|| Error::Source("a graph calls itself".into()))?;
        for (position, bytes) in inputs.iter().enumerate() {
            probe.interpreter.input(position)?.into_bytes().copy_from_slice(bytes);
        }
        self.run(index, &mut probe)?;
        let outputs = probe.graph.outputs().iter().map(|port| probe.bytes(port.value)).collect();
        self.probes.insert(index, probe);
        outputs
    }
}
