//! The variables that the signatures assign, which keep their contents from one invocation to the next.
//!
//! Which those are only shows when walking. So the walk starts with all variables frozen, and is repeated while it
//! finds others.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::Source;
use super::binding::Binding;
use super::body::{Body, node_of};
use super::entries::Pruned;
use super::variables::Variable;
use super::walk::{Scope, Walker};
use crate::Result;
use crate::graph::{Control, Graph, Model, Op, Value, ValueId};
use crate::import::refusal;
use crate::limits::{Budget, Work};

/// The position of a recurrent node's first initial state.
const FIRST_STATE: usize = 6;

/// One signature's graph, before its variables are written.
struct Walked {
    graph: Graph,
    /// For each variable that it may change, what that holds at the start and at the end.
    contents: BTreeMap<Variable, [Binding; 2]>,
}

/// The graphs of `entries`, and those that they call.
pub(super) fn translate<'m>(
    mut walker: Walker<'m>,
    source: &'m Source,
    entries: &'m [Pruned<'m>],
) -> Result<Model> {
    let (mut state, mut is_fixed) = (BTreeSet::new(), false);
    let mut walked = loop {
        walker.callees.clear();
        let (mut walked, mut faults) = (Vec::new(), Vec::new());
        for entry in entries {
            let start = begin(&mut walker, &state)?;
            let own = entry.walk(&mut walker)?;
            if entries.len() > 1 && !own.is_empty() {
                let advice = refusal("it needs the nodes above: choose others with --signatures");
                let subject = format!("the signature '{}'", walker.scope.graph.name);
                faults.push(walker.faults.add(subject, advice, own.clone()));
            }
            faults.extend(own);
            walked.push(end(&mut walker, start));
        }
        if !is_fixed && revise(&mut walker, source, &mut state, &walked)? {
            continue;
        }
        walker.faults.report(faults)?;
        walker.check_ranges(source)?;
        if !walker.options.stateless || state.is_empty() {
            break walked;
        }
        // Without state, every invocation starts as the first, and a recurrent layer from zero.
        for walked in &walked {
            for (_, variables) in layer_states(walked) {
                for variable in variables {
                    walker.variables[variable]
                        .initial
                        .iter_mut()
                        .for_each(|value| *value = zeros(value, walker.budget));
                }
            }
        }
        (state, is_fixed) = (BTreeSet::new(), true);
    };
    if let [only] = &mut walked[..] {
        adopt_layer_states(&walker, only)?;
    }
    if !entries.iter().any(Pruned::has_effects) {
        state = &state & &observed(&walked);
    }
    finish(walker, &state, walked, entries)
}

fn zeros(like: &Value, budget: &Budget) -> Value {
    Value { data: like.info(0).bytes().ok().map(|len| budget.hold(vec![0; len].into())), ..like.clone() }
}

/// Starts a graph that reads the variables in `state`, and returns what they hold.
fn begin(walker: &mut Walker, state: &BTreeSet<Variable>) -> Result<BTreeMap<Variable, Binding>> {
    walker.scope = Scope::new(walker.budget);
    walker.scope.graph.has_pure_calls = true;
    for &variable in state {
        let (graph, record) = (&mut walker.scope.graph, &walker.variables[variable]);
        let Ok(initial) = &record.initial else { continue };
        graph.scope.clone_from(&record.name);
        let handle = graph.handle(&record.name)?;
        let contents = graph.control(Control::Read, &[handle], vec![(initial.dtype, initial.shape)])?;
        walker.scope.contents.insert(variable, Binding::Tensor(contents[0]));
    }
    Ok(walker.scope.contents.clone())
}

fn end(walker: &mut Walker, start: BTreeMap<Variable, Binding>) -> Walked {
    let last = std::mem::replace(&mut walker.scope.contents, start);
    let contents =
        last.into_iter().map(|(variable, last)| (variable, [walker.read(variable), last])).collect();
    Walked { graph: std::mem::take(&mut walker.scope.graph), contents }
}

/// Takes the variables that were assigned into `state`, or gives up on those that cannot be kept. Says if there were any.
fn revise<'m>(
    walker: &mut Walker<'m>,
    source: &'m Source,
    state: &mut BTreeSet<Variable>,
    walked: &[Walked],
) -> Result<bool> {
    let changes =
        walked.iter().flat_map(|walked| walked.contents.iter().map(move |entry| (&walked.graph, entry)));
    let changes: Vec<_> =
        changes.filter(|(_, (_, [first, last]))| first != last || first.fault().is_some()).collect();
    let new: BTreeSet<_> =
        changes.iter().map(|(_, (variable, _))| **variable).filter(|it| !state.contains(it)).collect();
    if !new.is_empty() {
        initialize(walker, source, &new)?;
        state.extend(new);
        return Ok(true);
    }
    let mut is_revised = false;
    for (graph, (&variable, [_, last])) in changes {
        let Ok(initial) = &walker.variables[variable].initial else { continue };
        let fits =
            |value: ValueId| (graph[value].dtype, graph[value].shape) == (initial.dtype, initial.shape);
        if !last.tensor().is_some_and(fits) {
            let subject = format!("the variable '{}'", walker.variables[variable].name);
            let reason = refusal("it is assigned another shape than it has: give it a fixed size");
            walker.variables[variable].initial =
                Err(last.fault().unwrap_or_else(|| walker.faults.add(subject, reason, Vec::new())));
            is_revised = true;
        }
    }
    Ok(is_revised)
}

/// Gives those of `variables` that were not saved what their initializers assign, or zeros if they have none.
///
/// That is only right for state. Weights that were not frozen have initializers too, but no trained values.
fn initialize<'m>(walker: &mut Walker<'m>, source: &'m Source, variables: &BTreeSet<Variable>) -> Result<()> {
    const MOST_ZEROS: usize = 1 << 20;

    let initializers: HashMap<_, _> = (source.graph.nodes.iter())
        .filter(|node| node.operator.starts_with("Assign") && node.inputs.len() >= 2)
        .filter(|node| node.name.strip_suffix("/Assign") == Some(node_of(&node.inputs[0])))
        .map(|node| (node_of(&node.inputs[0]), node.inputs[1].as_str()))
        .collect();
    let (mut computed, mut tensors) = (Vec::new(), Vec::new());
    for &variable in variables {
        let record = &mut walker.variables[variable];
        match (initializers.get(&*record.node), &record.declared) {
            _ if record.is_saved => {}
            (Some(&tensor), _) => {
                computed.push(variable);
                tensors.push(tensor);
            }
            (None, Some(declared)) if declared.shape.elements() <= MOST_ZEROS => {
                record.initial = Ok(zeros(declared, walker.budget));
                walker.budget.check()?;
            }
            (None, _) => {}
        }
    }
    walker.scope = Scope::new(walker.budget);
    walker.budget.spend(Work::Items(source.graph.nodes.len()))?;
    let results = walker.run(&Body::of_graph(&source.graph, &tensors, &[], walker.library), Vec::new())?;
    for (variable, result) in computed.into_iter().zip(results) {
        if let Some(value) =
            result.tensor().map(|value| &walker.scope.graph[value]).filter(|value| value.data.is_some())
        {
            walker.variables[variable].initial = Ok(value.clone());
        }
    }
    Ok(())
}

/// The recurrent layers, by their sequences, whose states come from variables and go back to them.
fn layer_states(walked: &Walked) -> Vec<(ValueId, Vec<Variable>)> {
    let kept: HashMap<_, _> = (walked.contents.iter())
        .filter_map(|(&variable, [first, last])| Some(((first.tensor()?, last.tensor()?), variable)))
        .collect();
    let layers = walked.graph.nodes().filter(|node| matches!(node.op, Op::Recurrent(_)));
    let states = |node: &crate::graph::Node| {
        let ends = node.outputs[1..].iter().enumerate();
        let variables =
            ends.map(|(state, &last)| kept.get(&(node.optional(FIRST_STATE + state)?, last)).copied());
        Some((node.outputs[0], variables.collect::<Option<_>>()?))
    };
    layers.filter_map(states).collect()
}

/// Makes a layer stateful in place of variables that start at zero and that only it uses.
fn adopt_layer_states(walker: &Walker, walked: &mut Walked) -> Result<()> {
    let mut layers: HashMap<_, _> = layer_states(walked).into_iter().collect();
    if layers.is_empty() {
        return Ok(());
    }
    // What is to be assigned counts as an output meanwhile, so that it is kept and counted.
    let (outputs, graph) = (walked.graph.outputs().len(), &mut walked.graph);
    let ends: Vec<_> = walked
        .contents
        .iter()
        .filter_map(|(&variable, [_, last])| Some((variable, last.tensor()?)))
        .collect();
    ends.iter().for_each(|&(_, last)| graph.add_output("", last));
    graph.remove_unused();
    let is_own = |variable: &Variable| {
        let initial = walker.variables[*variable].initial.as_ref().ok().and_then(Value::elements::<f32>);
        initial.is_some_and(|all| all.iter().all(|&x| x == 0.0))
            && walked.contents[variable][0].tensor().is_some_and(|first| graph.uses(first) == 1)
    };
    layers.retain(|_, variables| variables.iter().all(is_own));
    graph.sweep(|graph, node| {
        let Op::Recurrent(mut recurrence) = node.op else { return Ok(None) };
        recurrence.stateful = true;
        let operands = node.inputs[..FIRST_STATE].to_vec();
        layers
            .contains_key(&node.outputs[0])
            .then(|| graph.add_node(Op::Recurrent(recurrence), operands))
            .transpose()
    })?;
    for ((variable, _), port) in ends.iter().zip(&graph.outputs()[outputs..]) {
        walked.contents.entry(*variable).and_modify(|[_, last]| *last = Binding::Tensor(port.value));
    }
    layers.values().flatten().for_each(|variable| drop(walked.contents.remove(variable)));
    graph.truncate_outputs(outputs);
    Ok(())
}

/// The variables that some output depends on. Others, such as counters and the seeds of dropout, need not be kept.
fn observed(walked: &[Walked]) -> BTreeSet<Variable> {
    let mut sources = HashMap::new();
    let mut open = Vec::new();
    for (index, Walked { graph, contents }) in walked.iter().enumerate() {
        sources.extend(
            contents.iter().filter_map(|(&variable, [first, _])| Some(((index, first.tensor()?), variable))),
        );
        open.extend(graph.outputs().iter().map(|port| (index, port.value)));
    }
    let (mut seen, mut observed) = (HashSet::new(), BTreeSet::new());
    while let Some(place @ (index, value)) = open.pop() {
        if !seen.insert(place) {
            continue;
        }
        open.extend(
            walked[index].graph.producer(value).iter().flat_map(|node| node.operands()).map(|it| (index, it)),
        );
        if let Some(variable) = sources.get(&place).filter(|&&variable| observed.insert(variable)) {
            let last = |(index, walked): (usize, &Walked)| {
                Some((index, walked.contents.get(variable)?[1].tensor()?))
            };
            open.extend(walked.iter().enumerate().filter_map(last));
        }
    }
    observed
}

/// Writes the variables at the end of each graph, and has the first invocation of any set them up.
fn finish(
    mut walker: Walker,
    state: &BTreeSet<Variable>,
    walked: Vec<Walked>,
    entries: &[Pruned],
) -> Result<Model> {
    let (mut setup, mut graphs, mut is_set) = (Graph::callee(), Vec::new(), BTreeSet::new());
    for (Walked { mut graph, contents }, entry) in walked.into_iter().zip(entries) {
        for (variable, ends) in contents.into_iter().filter(|(variable, _)| state.contains(variable)) {
            let record = &walker.variables[variable];
            let (Ok(initial), [Binding::Tensor(first), Binding::Tensor(last)]) = (&record.initial, ends)
            else {
                continue;
            };
            if first != last {
                graph.scope.clone_from(&record.name);
                let handle = graph.producer(first).map(|read| read.input(0));
                let handle = handle.map_or_else(|| graph.handle(&record.name), Ok)?;
                graph.control(Control::Assign, &[handle, last], Vec::new())?;
            }
            if is_set.insert(variable) {
                setup.scope.clone_from(&record.name);
                let operands = [setup.handle(&record.name)?, setup.add_value(initial.clone())];
                setup.control(Control::Assign, &operands, Vec::new())?;
            }
        }
        graph.remove_unused();
        entry.settle_inputs(&mut graph)?;
        graphs.push(graph);
    }
    if !is_set.is_empty() {
        let setup = walker.add_callee(setup);
        graphs.iter_mut().for_each(|graph| graph.start_with(setup));
    }
    Ok(Model::link(graphs, walker.callees))
}
