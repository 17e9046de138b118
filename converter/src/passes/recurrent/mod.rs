//! Lowers recurrent layers: an LSTM to the fused operator where that can express it, and the rest step by step.

mod fused;
mod looped;
mod step;

use step::Stepper;

use super::Counts;
use crate::graph::{Control, Graph, Model, Node, Op, Recurrence, TensorType, Value, ValueId};
use crate::{Options, Result, Target};

/// A recurrent node, with its operands by name.
#[derive(Clone)]
struct Layer {
    recurrence: Recurrence,
    input: ValueId,
    weights: ValueId,
    recurrent_weights: ValueId,
    bias: Option<ValueId>,
    recurrent_bias: Option<ValueId>,
    peepholes: Option<ValueId>,
    initial_states: Vec<Option<ValueId>>,
    batch: usize,
    time: usize,
    units: usize,
    /// Whether anything reads the sequence, and each of the last states.
    is_used: Vec<bool>,
}

impl Layer {
    fn new(graph: &Graph, node: &Node, recurrence: Recurrence) -> Result<Self> {
        let [batch, time, units] = graph[node.outputs[0]].shape.dims()?;
        Ok(Self {
            recurrence,
            input: node.input(0),
            weights: node.input(1),
            recurrent_weights: node.input(2),
            bias: node.optional(3),
            recurrent_bias: node.optional(4),
            peepholes: node.optional(5),
            initial_states: (0..recurrence.cell.states()).map(|state| node.optional(6 + state)).collect(),
            batch,
            time,
            units,
            is_used: node.outputs.iter().map(|&output| graph.uses(output) > 0).collect(),
        })
    }

    fn has_constant_weights(&self, graph: &Graph) -> bool {
        let operands = [
            Some(self.weights),
            Some(self.recurrent_weights),
            self.bias,
            self.recurrent_bias,
            self.peepholes,
        ];
        operands.into_iter().flatten().all(|operand| graph[operand].elements::<f32>().is_some())
    }

    /// The sum of both biases.
    fn whole_bias(&self, graph: &mut Graph) -> Result<Option<ValueId>> {
        match (self.bias, self.recurrent_bias) {
            (Some(first), Some(second)) => graph.plus(first, second).map(Some),
            (first, second) => Ok(first.or(second)),
        }
    }
}

/// The graphs that lowering adds to a model.
struct Callees {
    /// How many graphs come before them.
    offset: usize,
    graphs: Vec<Graph>,
}

impl Callees {
    fn next_index(&self) -> usize {
        self.offset + self.graphs.len()
    }

    fn add(&mut self, graph: Graph) -> usize {
        self.graphs.push(graph);
        self.next_index() - 1
    }
}

pub(crate) fn lower(model: &mut Model, options: &Options, counts: &mut Counts) -> Result<()> {
    // TensorFlow Lite Micro miscomputes some loops.
    let longest = if options.target == Target::Tflm { usize::MAX } else { options.longest_unrolled() };
    let mut callees = Callees { offset: model.graphs.len(), graphs: Vec::new() };
    for graph in &mut model.graphs {
        graph.sweep(|graph, node| {
            let Op::Recurrent(mut recurrence) = node.op else { return Ok(None) };
            recurrence.stateful &= !options.stateless;
            let layer = Layer::new(graph, node, recurrence)?;
            let (name, results) = if fused::can_express(graph, &layer) {
                ("LSTM fused", fused::lower(graph, &layer)?)
            } else if layer.time > longest && layer.has_constant_weights(graph) {
                ("recurrent layer kept as a loop", lower_steps(graph, &layer, &mut callees, looped::run)?)
            } else {
                ("recurrent layer unrolled", lower_steps(graph, &layer, &mut callees, unroll)?)
            };
            *counts.entry(name).or_default() += 1;
            Ok(Some(results))
        })?;
    }
    model.graphs.append(&mut callees.graphs);
    Ok(())
}

/// Takes a layer's projected inputs and first states to its sequence and last states.
type Run = fn(&mut Graph, &Layer, &[ValueId], Vec<ValueId>, &mut Callees) -> Result<Vec<ValueId>>;

fn lower_steps(graph: &mut Graph, layer: &Layer, callees: &mut Callees, run: Run) -> Result<Vec<ValueId>> {
    let projections = step::project(graph, layer)?;
    let zeros = graph.zeros(&[layer.batch, layer.units])?;
    let mut states: Vec<_> = layer.initial_states.iter().map(|state| state.unwrap_or(zeros)).collect();
    let mut handles = Vec::new();
    if layer.recurrence.stateful {
        handles = add_variables(graph, graph[zeros].clone(), states.len(), callees)?;
        let result = (TensorType::Float32, graph[zeros].shape);
        let read = |&handle: &ValueId| Ok(graph.control(Control::Read, &[handle], vec![result])?[0]);
        states = handles.iter().map(read).collect::<Result<_>>()?;
    }
    let results = run(graph, layer, &projections, states, callees)?;
    for (&handle, &state) in handles.iter().zip(&results[1..]) {
        graph.control(Control::Assign, &[handle, state], Vec::new())?;
    }
    Ok(results)
}

/// The handles of new variables that start as `initial`.
fn add_variables(
    graph: &mut Graph,
    initial: Value,
    count: usize,
    callees: &mut Callees,
) -> Result<Vec<ValueId>> {
    let names: Vec<_> =
        (0..count).map(|state| format!("{}/state_{}_{state}", graph.scope, callees.next_index())).collect();
    let mut start = Graph::callee();
    let initial = start.add_value(initial);
    for name in &names {
        let handle = start.handle(name)?;
        start.control(Control::Assign, &[handle, initial], Vec::new())?;
    }
    graph.control(Control::CallOnce(callees.add(start)), &[], Vec::new())?;
    names.iter().map(|name| graph.handle(name)).collect()
}

fn unroll(
    graph: &mut Graph,
    layer: &Layer,
    projections: &[ValueId],
    mut states: Vec<ValueId>,
    _: &mut Callees,
) -> Result<Vec<ValueId>> {
    let stepper = Stepper::new(graph, layer)?;
    let steps =
        projections.iter().map(|&projection| graph.unstack(projection, 1)).collect::<Result<Vec<_>>>()?;
    let mut outputs = Vec::new();
    for time in 0..layer.time {
        let projected: Vec<_> = steps.iter().map(|steps| steps[time]).collect();
        states = stepper.step(graph, &projected, &states)?;
        outputs.push(states[0]);
    }
    states.insert(0, graph.stack(&outputs, 1)?);
    Ok(states)
}
