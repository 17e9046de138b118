//! Runs the float model on the calibration data, and shows an observer every tensor of every graph.
//!
//! Samples run in order on one interpreter, so a stateful model is seen with its state carried.

use std::collections::HashMap;

use flatling_runtime::{Config, Interpreter, Plan, Preserve};

use super::Calibration;
use crate::export::{TensorIndices, export_with_indices};
use crate::graph::{Control, Graph, Model, TensorType, ValueId};
use crate::{Error, Progress, Result, host_config};

/// One invocation of one graph.
pub(super) struct Run<'a> {
    /// The graph's position in the model.
    pub graph: usize,
    /// The sample's position in the data, and what to call it.
    pub sample: usize,
    pub label: &'a str,
    /// For each value, its elements. They are empty unless it is a float tensor that is not a constant.
    pub floats: Vec<&'a [f32]>,
}

/// Calls `observe` after each invocation of each graph.
pub(super) fn run(
    model: &Model,
    calibration: &Calibration,
    task: &'static str,
    progress: &mut dyn Progress,
    observe: &mut dyn FnMut(&Run) -> Result<()>,
) -> Result<()> {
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
        probes.insert(entry, Probe { graph: &model.graphs[entry], indices: &indices[0], interpreter });
    }
    let mut main = probes.remove(&0).ok_or_else(|| Error::Source("the model has no graph".into()))?;
    let mut calibrator = Calibrator { probes, observe, sample: 0, label: String::new() };
    for index in 0..calibration.len() {
        let sample = calibration.read(index)?;
        sample.feed(&mut main.interpreter)?;
        (calibrator.sample, calibrator.label) = (index, sample.label.clone());
        calibrator.run(0, &mut main)?;
        progress.report(task, index + 1, calibration.len());
    }
    Ok(())
}

/// `model` with the graph at `entry` as its only signature.
fn entered_at(model: &Model, entry: usize) -> Result<Model> {
    let mut graphs = model.graphs.clone();
    if entry != 0 {
        graphs[0] = graphs[entry].clone();
        let uses_variable = graphs[0].nodes().find(|node| graphs[0].touches_state(node));
        if let Some(node) = uses_variable {
            let reason = "state inside a loop or a branch cannot be calibrated; use --quantize dynamic";
            return Err(Error::unsupported(graphs[0].describe(node), reason));
        }
    }
    Ok(Model { graphs, ..Model::default() })
}

/// One graph, ready to run.
struct Probe<'a> {
    graph: &'a Graph,
    indices: &'a TensorIndices,
    interpreter: Interpreter<'a>,
}

impl Probe<'_> {
    fn floats(&self, id: ValueId) -> Result<&[f32]> {
        let value = &self.graph[id];
        let varies = value.dtype == TensorType::Float32 && value.data.is_none() && value.shape.elements() > 0;
        match self.indices.get(&id).filter(|_| varies) {
            Some(&index) => Ok(self.interpreter.tensor(index as usize)?.as_slice()?),
            None => Ok(&[]),
        }
    }

    fn bytes(&self, id: ValueId) -> Result<Vec<u8>> {
        match &self.graph[id].data {
            Some(data) => Ok(data.to_vec()),
            None => Ok(self.interpreter.tensor(self.indices[&id] as usize)?.as_bytes().to_vec()),
        }
    }
}

struct Calibrator<'a, 'o> {
    /// The callees that are not running.
    probes: HashMap<usize, Probe<'a>>,
    observe: &'o mut dyn FnMut(&Run) -> Result<()>,
    sample: usize,
    label: String,
}

impl Calibrator<'_, '_> {
    /// Runs a graph whose inputs are set, and shows what it and its callees compute.
    fn run(&mut self, index: usize, probe: &mut Probe) -> Result<()> {
        probe.interpreter.invoke().map_err(|error| Error::Data(format!("{}: {error}", self.label)))?;
        let floats = probe.graph.value_ids().map(|id| probe.floats(id)).collect::<Result<_>>()?;
        (self.observe)(&Run { graph: index, sample: self.sample, label: &self.label, floats })?;
        for node in probe.graph.nodes() {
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
