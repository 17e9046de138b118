//! Follows a model's connections back from its outputs, and translates each call on the way.

use std::collections::{HashMap, HashSet};

use super::call::Call;
use super::file::KerasFile;
use super::model::{Layer, Source};
use super::{damaged, json, table};
use crate::graph::{Graph, Shape, Value, ValueId};
use crate::limits::Work;
use crate::{Error, Refusals, Result};

/// What lasts for a whole import.
pub struct Context {
    pub file: KerasFile,
    /// The arrays that were read, by path and order of axes, so that a shared layer's are there once.
    pub weights: HashMap<(String, Vec<usize>), ValueId>,
    /// The input weights of each stateful layer that was called.
    pub stateful: HashSet<ValueId>,
    refusals: Refusals,
    first_fault: Option<Error>,
}

impl Context {
    pub fn new(file: KerasFile) -> Self {
        let (weights, stateful, refusals, first_fault) = Default::default();
        Self { file, weights, stateful, refusals, first_fault }
    }

    /// Notes an error and lets the walk go on, so that all unsupported layers are found at once.
    fn note(&mut self, error: Error) {
        if let Err(fault) = self.refusals.attempt::<()>(Err(error)) {
            self.first_fault.get_or_insert(fault);
        }
    }

    /// The outputs, unless an error was noted. Unsupported layers come first, since they may explain the rest.
    pub fn finish(mut self, outputs: Result<Vec<ValueId>>) -> Result<Vec<ValueId>> {
        self.file.budget.check()?;
        let outputs = outputs.map_err(|error| self.note(error)).unwrap_or_default();
        self.refusals.finish()?;
        self.first_fault.map_or(Ok(outputs), Err)
    }

    /// Notes what is wrong with the classes of a layer that cannot be called, for want of inputs.
    fn survey(&mut self, layer: &Layer) {
        if self.file.budget.spend(Work::Nodes(1)).is_err() {
            return;
        }
        if let Err(error) = table::find(layer) {
            self.note(error);
        }
        layer.children.iter().for_each(|(_, child)| self.survey(child));
    }
}

enum State {
    /// Its sources are being translated.
    Waiting,
    Done(Vec<ValueId>),
    Failed,
}

/// The outputs of `model` for `inputs`. The stack is explicit because chains of layers can be very long.
pub fn run_network(
    graph: &mut Graph,
    context: &mut Context,
    model: &Layer,
    inputs: &[ValueId],
) -> Result<Vec<ValueId>> {
    let network = model.network.as_ref().filter(|network| network.inputs.len() == inputs.len());
    let network =
        network.ok_or_else(|| damaged(format!("{} is given {} inputs", model.title(), inputs.len())))?;
    let key = |source: &Source| (source.layer, source.node);
    let given = network.inputs.iter().zip(inputs);
    let mut states: HashMap<_, _> =
        given.map(|((_, source), &input)| (key(source), State::Done(vec![input]))).collect();
    let mut stack: Vec<_> = network.outputs.iter().rev().map(|(_, source)| (key(source), false)).collect();
    while let Some((call @ (layer, node), has_sources)) = stack.pop() {
        graph.budget.spend(Work::Items(1))?;
        let (nodes, layer) = (&network.nodes[layer], &model.children[layer].1);
        match (states.get(&call), nodes.get(node)) {
            (Some(State::Done(_) | State::Failed), _) => {}
            (_, None) => return Err(damaged(format!("nothing is connected to {}", layer.title()))),
            (None, Some(node)) => {
                states.insert(call, State::Waiting);
                stack.push((call, true));
                stack.extend(node.sources.iter().rev().map(|source| (key(source), false)));
            }
            (Some(State::Waiting), _) if !has_sources => {
                return Err(damaged(format!("{} depends on its own result", layer.title())));
            }
            (Some(State::Waiting), Some(node)) => {
                graph.budget.note(Work::Letters(layer.name.len()));
                let outer = std::mem::replace(&mut graph.scope, layer.name.clone());
                let results = gather(graph, model, &states, node.sources.iter()).and_then(|tensors| {
                    Call::new(graph, context, layer, &node.arguments, &tensors).translate()
                });
                graph.scope = outer;
                let state = results.map(State::Done).unwrap_or_else(|error| {
                    context.note(error);
                    context.survey(layer);
                    State::Failed
                });
                states.insert(call, state);
            }
        }
    }
    gather(graph, model, &states, network.outputs.iter().map(|(_, source)| source))
}

/// The tensors that `sources` name.
fn gather<'a>(
    graph: &mut Graph,
    model: &Layer,
    states: &HashMap<(usize, usize), State>,
    sources: impl Iterator<Item = &'a Source>,
) -> Result<Vec<ValueId>> {
    let tensor = |source: &Source| {
        let title = || model.children[source.layer].1.title();
        match (states.get(&(source.layer, source.node)), source.result) {
            (Some(State::Done(results)), None) if results.len() > 1 => Err(Error::unsupported(
                title(),
                "a layer of a Sequential model gives several results; build a functional model",
            )),
            (Some(State::Done(results)), result) => (results.get(result.unwrap_or(0)).copied())
                .ok_or_else(|| damaged(format!("{} has too few results", title()))),
            // The cause is already noted.
            _ => stand_in(graph, source).ok_or(Error::Unsupported(Vec::new())),
        }
    };
    sources.map(tensor).collect()
}

/// A tensor like the one that a failed layer would have given, so that the layers after it can be checked.
fn stand_in(graph: &mut Graph, source: &Source) -> Option<ValueId> {
    let dims = source.description["shape"].as_array()?.iter().map(|dim| dim.as_u64().unwrap_or(1) as usize);
    let dtype = json::tensor_type(source.description["dtype"].as_str()?)?;
    Some(graph.add_value(Value::new(dtype, Shape::new(dims).ok()?)))
}
