//! The branches of TensorFlow 1. `Switch` sends a tensor one way, and `Merge` takes whichever input arrives.
//!
//! If the predicate is known, the other side is dead. If not, the walk adds both sides to the graph, and each `Merge`
//! copies what it needs of them into the branches of an IF. Nothing then reads the originals.

use super::super::binding::{Binding, Slot};
use super::super::body::Step;
use super::super::walk::{Scope, Walker};
use super::branches::{known_truth, truth, uneven};
use super::trace::{flatten, like};
use crate::Result;
use crate::graph::Control;
use crate::import::{check_depth, invalid, refusal};
use crate::limits::Work;

/// The predicates that decide whether a node runs, outermost first, each with the value that it must have.
pub type Guard = Vec<(Binding, bool)>;

pub fn switch(walker: &mut Walker, inputs: Vec<Binding>) -> Result<Slot> {
    let [data, predicate] = inputs.try_into().map_err(|_| invalid("it needs two inputs"))?;
    let predicate = walker.dereference(predicate);
    Ok(match known_truth(&mut walker.scope.graph, &predicate)? {
        Some(false) => Slot::new(vec![data, Binding::Dead]),
        Some(true) => Slot::new(vec![Binding::Dead, data]),
        None => Slot { switch: Some(predicate), ..Slot::new(vec![data.clone(), data]) },
    })
}

/// The outputs of a `step` that `translate` gives, as far as the switches before it let it run.
pub fn guarded<'m>(
    walker: &mut Walker<'m>,
    step: &Step,
    slots: &[Slot],
    inputs: &[Binding],
    translate: impl FnOnce(&mut Walker<'m>) -> Result<Slot>,
) -> Result<Slot> {
    let guard_of = |place: Option<(usize, usize)>| {
        let Some((slot, output)) = place.and_then(|(slot, output)| Some((slots.get(slot)?, output))) else {
            return Guard::new();
        };
        slot.guard
            .iter()
            .cloned()
            .chain(slot.switch.clone().map(|predicate| (predicate, output == 1)))
            .collect()
    };
    let guards = step.inputs.iter().map(|tap| guard_of(tap.place));
    if matches!(step.node.operator.as_str(), "Merge" | "RefMerge") {
        return merge(walker, inputs.iter().cloned().zip(guards), step.wanted.contains(&1));
    }
    let before = step.after.iter().filter_map(|&slot| slots.get(slot));
    let is_dead = inputs.contains(&Binding::Dead) || before.clone().any(|slot| slot.rest == Binding::Dead);
    if is_dead && step.node.operator != "ControlTrigger" {
        return Ok(Slot::all(Binding::Dead));
    }
    let guard = guards.chain(before.map(|slot| slot.guard.clone())).max_by_key(Vec::len).unwrap_or_default();
    if guard.is_empty() {
        return translate(walker);
    }
    check_depth(guard.len())?;
    walker.budget.spend(Work::Items(guard.len() * (1 + walker.scope.contents.len())))?;
    let earlier = walker.scope.contents.clone();
    let first = walker.scope.graph.value_ids().len();
    let slot = translate(walker)?;
    mark(walker, first, &guard);
    // What it assigned only holds if it runs.
    for (variable, mut contents) in std::mem::replace(&mut walker.scope.contents, earlier) {
        let old = walker.read(variable);
        for depth in (1..=guard.len()).rev() {
            contents = select(walker, &guard[..depth], contents, old.clone())?;
        }
        walker.scope.contents.insert(variable, contents);
    }
    Ok(Slot { guard, ..slot })
}

/// Notes that the values after the `first` ones are only needed under `guard`.
fn mark(walker: &mut Walker, first: usize, guard: &[(Binding, bool)]) {
    let Scope { graph, guarded, .. } = &mut walker.scope;
    for predicate in guard.iter().filter_map(|(predicate, _)| predicate.tensor()) {
        graph.budget.note(Work::Items(graph.value_ids_from(first).len()));
        guarded.extend(graph.value_ids_from(first).map(|value| (value, predicate)));
    }
}

fn merge(
    walker: &mut Walker,
    inputs: impl Iterator<Item = (Binding, Guard)>,
    wants_position: bool,
) -> Result<Slot> {
    let outputs_of = |walker: &mut Walker, position: usize, input| {
        let position = wants_position.then(|| Binding::Tensor(walker.scope.graph.scalar(position as i32)));
        Vec::from_iter([input].into_iter().chain(position))
    };
    let mut live: Vec<_> = inputs.enumerate().filter(|(_, (input, _))| *input != Binding::Dead).collect();
    // A node that failed has lost its guard.
    if let Some(fault) = walker.faults.join(live.iter().filter_map(|(_, (input, _))| input.fault()).collect())
    {
        return Ok(Slot::all(Binding::Refused(fault)));
    }
    let Some((position, (input, mut guard))) = live.pop() else { return Ok(Slot::all(Binding::Dead)) };
    let mut outputs = outputs_of(walker, position, input);
    if let Some((position, (other, other_guard))) = live.pop() {
        let sides = guard.last().zip(other_guard.last());
        if !live.is_empty() || !sides.is_some_and(|(one, other)| one.0 == other.0 && one.1 != other.1) {
            return Err(refusal(
                "its inputs are not the two sides of one Switch: write the branch with tf.cond",
            ));
        }
        let pairs = outputs.into_iter().zip(outputs_of(walker, position, other));
        outputs =
            pairs.map(|(output, other)| select(walker, &guard, output, other)).collect::<Result<_>>()?;
        guard.pop();
    }
    Ok(Slot { guard, ..Slot::new(outputs) })
}

/// `taken` if the innermost predicate of `guard` is as that says, and else `other`.
fn select(walker: &mut Walker, guard: &[(Binding, bool)], taken: Binding, other: Binding) -> Result<Binding> {
    let Some(((predicate, holds), outer)) = guard.split_last().filter(|_| taken != other) else {
        return Ok(taken);
    };
    let sides = if *holds { [taken, other] } else { [other, taken] }.map(|side| walker.dereference(side));
    if let Some(fault) =
        walker.faults.join(sides.iter().chain([predicate]).filter_map(Binding::fault).collect())
    {
        return Ok(Binding::Refused(fault));
    }
    let graph = &mut walker.scope.graph;
    let first = graph.value_ids().len();
    let values = flatten(graph, &sides[0])?.zip(flatten(graph, &sides[1])?).map(<[_; 2]>::from);
    let values =
        values.filter(|&[a, b]| (graph[a].dtype, graph[a].shape) == (graph[b].dtype, graph[b].shape));
    let (predicate, values) = predicate.tensor().zip(values).ok_or_else(uneven)?;
    mark(walker, first, guard);

    let Scope { graph, guarded, .. } = &walker.scope;
    let cones = values.map(|value| graph.cone(value, |value| guarded.contains(&(value, predicate))));
    walker.budget.spend(Work::Nodes(cones[0].0.len() + cones[1].0.len()))?;
    let read: Vec<_> = cones[0].1.union(&cones[1].1).copied().collect();
    let branches = [0, 1].map(|side| graph.outline(&cones[side].0, &read, &[values[side]]));
    let [then, otherwise] = branches.map(|branch| walker.add_callee(branch));

    let graph = &mut walker.scope.graph;
    let (first, result) = (graph.value_ids().len(), (graph[values[0]].dtype, graph[values[0]].shape));
    let operands = [vec![truth(graph, predicate)?], read].concat();
    let selected = graph.control(Control::If { then, otherwise }, &operands, vec![result])?[0];
    mark(walker, first, outer);
    like(&walker.scope.graph, &sides[0], selected)
}
