//! The branches of TensorFlow 1. `Switch` sends a tensor one way, and `Merge` takes whichever input arrives.
//!
//! If the predicate is known, the other side is dead. If not, both sides run, and `Merge` selects.

use super::super::MOST_DEPTH;
use super::super::body::Step;
use super::super::walk::{Binding, Slot, Walker};
use super::branches::known_truth;
use crate::Result;
use crate::import::{invalid, refusal, require};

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
        return merge(walker, inputs.iter().cloned().zip(guards));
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
    require(guard.len() <= MOST_DEPTH, "its branches are nested too deeply")?;
    let earlier = walker.scope.contents.clone();
    let slot = translate(walker)?;
    // What it assigned only holds if it runs.
    for (variable, mut contents) in std::mem::replace(&mut walker.scope.contents, earlier) {
        let old = walker.read(variable);
        for (predicate, holds) in guard.iter().rev() {
            contents = select(walker, predicate, *holds, contents, old.clone())?;
        }
        walker.scope.contents.insert(variable, contents);
    }
    Ok(Slot { guard, ..slot })
}

fn merge(walker: &mut Walker, inputs: impl Iterator<Item = (Binding, Guard)>) -> Result<Slot> {
    let mut live: Vec<_> = inputs.enumerate().filter(|(_, (input, _))| *input != Binding::Dead).collect();
    let Some((position, (input, mut guard))) = live.pop() else { return Ok(Slot::all(Binding::Dead)) };
    let mut outputs = vec![input, Binding::Tensor(walker.scope.graph.scalar(position as i32))];
    if let Some((position, (other, other_guard))) = live.pop() {
        let Some((predicate, holds)) = guard.pop().filter(|(predicate, holds)| {
            live.is_empty() && other_guard.last() == Some(&(predicate.clone(), !holds))
        }) else {
            return Err(refusal(
                "its inputs are not the two sides of one Switch: write the branch with tf.cond",
            ));
        };
        let others = [other, Binding::Tensor(walker.scope.graph.scalar(position as i32))];
        let select = |(output, other)| select(walker, &predicate, holds, output, other);
        outputs = outputs.into_iter().zip(others).map(select).collect::<Result<_>>()?;
    }
    Ok(Slot { guard, ..Slot::new(outputs) })
}

/// `taken` if `predicate` is as `holds` says, and else `other`.
fn select(
    walker: &mut Walker,
    predicate: &Binding,
    holds: bool,
    taken: Binding,
    other: Binding,
) -> Result<Binding> {
    if taken == other {
        return Ok(taken);
    }
    let sides = if holds { [taken, other] } else { [other, taken] }.map(|side| walker.dereference(side));
    if let Some(fault) =
        walker.faults.join(sides.iter().chain([predicate]).filter_map(Binding::fault).collect())
    {
        return Ok(Binding::Refused(fault));
    }
    let graph = &mut walker.scope.graph;
    let values = [super::trace::flatten(graph, &sides[0])?, super::trace::flatten(graph, &sides[1])?];
    match (predicate.tensor(), values) {
        (Some(predicate), [Some(first), Some(second)]) if graph[first].shape == graph[second].shape => {
            let predicate = graph.reshape(predicate, &[])?;
            let selected = graph.select(predicate, first, second)?;
            super::trace::like(graph, &sides[0], selected)
        }
        _ => Err(super::branches::uneven()),
    }
}
