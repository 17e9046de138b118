//! Runs a graph a few nodes at a time, on all of some samples, so that it can be changed on the way.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use flatling_runtime::Interpreter;

use crate::export::export;
use crate::graph::{Graph, Model, Node, TensorType, ValueId};
use crate::{Error, Result, plan_for_host};

/// A tensor's bytes in each sample.
pub(super) type Column = Vec<Vec<u8>>;

/// A run of a model's main graph that has got as far as some node.
pub(super) struct Stages {
    nodes: Vec<Node>,
    /// The position of the first node that has not run.
    next: usize,
    /// For each value, the position of the last node that reads it.
    last_reads: HashMap<ValueId, usize>,
    live: HashMap<ValueId, Column>,
    samples: usize,
}

/// For each position up to the number of nodes, whether a run can pause there: no state may be in use across it.
pub(super) fn pauses(graph: &Graph) -> Vec<bool> {
    let mut pauses = vec![true; graph.nodes().count() + 1];
    // Resource variables all go by `None`, since handles of one variable can differ.
    let mut last_uses: HashMap<Option<ValueId>, usize> = HashMap::new();
    for (position, node) in graph.nodes().enumerate() {
        let values = || node.operands().chain(node.outputs.iter().copied());
        let has_resource =
            node.outputs.is_empty() || values().any(|id| graph[id].dtype == TensorType::Resource);
        for state in
            values().filter(|&id| graph[id].is_variable).map(Some).chain(has_resource.then_some(None))
        {
            if let Some(last) = last_uses.insert(state, position) {
                pauses[last + 1..position + 1].fill(false);
            }
        }
    }
    pauses
}

impl Stages {
    /// `inputs` has a column for each of the graph's inputs, with that many samples.
    pub fn new(graph: &Graph, inputs: Vec<Column>, samples: usize) -> Self {
        let reads = graph.nodes().enumerate().flat_map(|(at, node)| node.operands().map(move |id| (id, at)));
        Self {
            nodes: graph.nodes().cloned().collect(),
            next: 0,
            last_reads: reads.collect(),
            live: graph.inputs().iter().map(|port| port.value).zip(inputs).collect(),
            samples,
        }
    }

    /// Runs the nodes before `end`. Returns the result of the last if it is `wanted`, even if nothing reads it.
    pub fn advance(&mut self, model: &Model, end: usize, wanted: Option<ValueId>) -> Result<Option<&Column>> {
        let is_needed =
            |id: &ValueId| self.last_reads.get(id).is_some_and(|&at| at >= end) || Some(*id) == wanted;
        let results = self.nodes[self.next..end].iter().flat_map(|node| node.outputs.iter().copied());
        let results = Vec::from_iter(results.filter(is_needed));
        let columns = self.evaluate(model, self.next..end, &results)?;
        self.live.retain(|id, _| is_needed(id));
        self.live.extend(results.into_iter().zip(columns));
        self.next = end;
        Ok(wanted.and_then(|id| self.live.get(&id)))
    }

    /// The first result of the next node, which still counts as not run.
    pub fn preview(&self, model: &Model) -> Result<Column> {
        Ok(self.evaluate(model, self.next..self.next + 1, &self.nodes[self.next].outputs[..1])?.remove(0))
    }

    fn evaluate(&self, model: &Model, nodes: Range<usize>, results: &[ValueId]) -> Result<Vec<Column>> {
        let mut columns = vec![Vec::with_capacity(self.samples); results.len()];
        if results.is_empty() {
            return Ok(columns);
        }
        let nodes = Vec::from_iter(&self.nodes[nodes]);
        let read = nodes.iter().flat_map(|node| node.operands()).filter(|id| self.live.contains_key(id));
        let inputs = Vec::from_iter(BTreeSet::from_iter(read));
        let stage = model.graphs[0].outline(&nodes, &inputs, results);
        let graphs = [stage].into_iter().chain(model.graphs[1..].iter().cloned()).collect();
        let stage = Model { graphs, ..Model::default() };

        let file = export(&stage)?;
        let plan = plan_for_host(&file).map_err(|error| error.named_by(&stage))?;
        let mut arena = plan.arena();
        let mut interpreter = Interpreter::new(plan.program(), &mut arena)?;
        for sample in 0..self.samples {
            for (position, column) in inputs.iter().map(|id| &self.live[id]).enumerate() {
                interpreter.input(position)?.into_bytes().copy_from_slice(&column[sample]);
            }
            interpreter.invoke().map_err(|error| Error::from(error).named_by(&stage))?;
            for (position, column) in columns.iter_mut().enumerate() {
                column.push(interpreter.output(position)?.as_bytes().to_vec());
            }
        }
        Ok(columns)
    }
}
