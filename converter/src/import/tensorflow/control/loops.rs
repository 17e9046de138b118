//! `While`. It becomes recurrent layers if that is what it computes, is unrolled if it is short, and is else a WHILE.

use std::rc::Rc;

use super::super::binding::{Binding, Slot};
use super::super::calls::Callee;
use super::super::walk::Walker;
use super::super::{Node, recurrent};
use super::branches::{known_truth, truth};
use super::trace::{Passed, Traced, like};
use crate::graph::{Control, ValueId};
use crate::import::{invalid, refusal, require};
use crate::limits::PASSES;
use crate::{Result, Target};

/// A loop whose condition and body are graphs. Its slots are its arguments, then the tracked variables.
pub struct Loop {
    /// What each slot holds before the first pass.
    pub slots: Vec<Passed>,
    /// Whether the body changes it.
    pub varies: Vec<bool>,
    pub condition: Traced,
    pub body: Traced,
}

impl Loop {
    /// What the body makes of a slot.
    pub fn next(&self, slot: usize) -> &Passed {
        next(&self.body, slot)
    }

    /// The slot that a value of the body stands for.
    pub fn slot_of(&self, value: ValueId) -> Option<usize> {
        self.body.inputs.iter().position(|&input| input == Some(value))
    }
}

fn next(body: &Traced, slot: usize) -> &Passed {
    body.results.get(slot).unwrap_or_else(|| &body.contents[slot - body.results.len()])
}

struct Functions<'m> {
    condition: Callee<'m>,
    body: Callee<'m>,
}

impl<'m> Functions<'m> {
    /// Gives one result: a boolean scalar, unless it is refused.
    fn test(&self, walker: &mut Walker<'m>, arguments: Vec<Binding>) -> Result<Vec<Binding>> {
        match walker.call(&self.condition, arguments, "")?[..] {
            [Binding::Tensor(value)] => Ok(vec![Binding::Tensor(truth(&mut walker.scope.graph, value)?)]),
            [Binding::Refused(fault)] => Ok(vec![Binding::Refused(fault)]),
            _ => Err(invalid("its condition does not give one tensor")),
        }
    }

    fn advance(&self, walker: &mut Walker<'m>, arguments: Vec<Binding>) -> Result<Vec<Binding>> {
        let count = arguments.len();
        let results = walker.call(&self.body, arguments, "")?;
        require(results.len() == count, "its body does not give one result for each input").map(|()| results)
    }
}

pub fn repeat(walker: &mut Walker, node: &Node, arguments: Vec<Binding>) -> Result<Slot> {
    let functions = Functions {
        condition: walker.callee(node.callee("cond")?)?,
        body: walker.callee(node.callee("body")?)?,
    };
    let traced = trace(walker, &functions, &arguments)?;
    let is_needed = |slot: usize| slot >= arguments.len() || node.wants(slot);
    let passes = traced.passes(&walker.scope.graph);
    if let Some(passes) = passes
        && let Some(results) = recurrent::recognize(&mut walker.scope.graph, &traced, passes, is_needed)?
    {
        return Ok(Slot::new(walker.settle(results)));
    }
    // A slot may have been refused only because the body needs to know which pass it is in.
    let is_lost = |slot: usize| {
        traced.slots[slot].binding.fault().is_some()
            && arguments.get(slot).is_none_or(|it| it.fault().is_none())
    };
    let must_unroll = walker.options.target == Target::Tflm
        || traced.condition.results[0].value.is_none()
        || (0..traced.slots.len()).any(|slot| is_needed(slot) && is_lost(slot));
    let most = walker.options.longest_unrolled().max(if must_unroll { PASSES } else { 0 });
    if passes.is_none_or(|passes| passes <= most) {
        let contents = walker.scope.contents.clone();
        match walker.repeatedly(|walker| unroll(walker, &functions, arguments.clone(), most))? {
            Some(results) => return Ok(Slot::new(results)),
            None => walker.scope.contents = contents,
        }
    }
    let results = keep(walker, traced)?;
    Ok(Slot::new(walker.settle(results)))
}

/// The results, if the loop is known to end within `most` passes.
fn unroll<'m>(
    walker: &mut Walker<'m>,
    functions: &Functions<'m>,
    mut arguments: Vec<Binding>,
    most: usize,
) -> Result<Option<Vec<Binding>>> {
    for _ in 0..=most {
        let goes_on = functions.test(walker, arguments.clone())?;
        match known_truth(&mut walker.scope.graph, &goes_on[0])? {
            Some(true) => arguments = functions.advance(walker, arguments)?,
            Some(false) => return Ok(Some(arguments)),
            None => break,
        }
    }
    Ok(None)
}

/// Traces the body until each slot goes out as it came in. One that cannot is refused.
fn trace<'m>(walker: &mut Walker<'m>, functions: &Functions<'m>, arguments: &[Binding]) -> Result<Loop> {
    let advance = |walker: &mut Walker<'m>, arguments| functions.advance(walker, arguments);
    'tracking: loop {
        let mut slots = walker.pass_all(arguments);
        // With nothing taken for constant, a slot that comes out unchanged is so in every pass.
        let probe = walker.trace(&slots, |_| true, advance)?;
        let changes = |slot: usize| match (probe.inputs[slot], next(&probe, slot)) {
            (Some(input), next) => next.value != Some(input),
            (None, next) => next.value.is_some() || next.binding != slots[slot].binding,
        };
        let varies: Vec<_> = (0..slots.len()).map(changes).collect();
        loop {
            let body = walker.trace(&slots, |slot| varies[slot], advance)?;
            let condition =
                walker.trace(&slots, |slot| varies[slot], |walker, it| functions.test(walker, it))?;
            if !body.untracked.is_empty() {
                body.untracked.iter().for_each(|&variable| walker.track(variable));
                continue 'tracking;
            }
            let mut is_settled = true;
            for slot in (0..slots.len()).filter(|&slot| varies[slot]) {
                if let Some(binding) = adjusted(walker, &slots[slot], &body, slot) {
                    (slots[slot], is_settled) = (walker.pass(binding), false);
                }
            }
            if is_settled {
                return Ok(Loop { slots, varies, condition, body });
            }
        }
    }
}

/// What a slot must start as instead of `first`, if that does not fit what the body makes of it.
fn adjusted(walker: &mut Walker, first: &Passed, body: &Traced, slot: usize) -> Option<Binding> {
    let (graph, next) = (&walker.scope.graph, next(body, slot));
    let made = next.value.map(|value| (body.graph[value].dtype, body.graph[value].shape));
    let held = first.value.map(|value| (graph[value].dtype, graph[value].shape));
    match (&first.binding, &next.binding) {
        (Binding::Refused(_), _) => None,
        (_, Binding::Refused(_)) => Some(next.binding.clone()),
        _ if held == made && (held.is_some() || first.binding == next.binding) => None,
        (Binding::Reference(_), _) => Some(walker.dereference(first.binding.clone())),
        (Binding::List(list), Binding::List(_))
            if let Some((_, shape)) =
                made.filter(|(_, shape)| held.is_none() && shape[0] == list.len(graph)) =>
        {
            Some(Binding::List(Rc::new(list.with_element(shape.without(0).ok()?))))
        }
        _ => {
            let reason =
                "it changes shape from pass to pass, and the loop cannot be unrolled: give it a fixed size";
            Some(walker.refuse(format!("the variable {slot} of the loop '{}'", graph.scope), refusal(reason)))
        }
    }
}

/// The results of all slots, from a WHILE.
fn keep(walker: &mut Walker, traced: Loop) -> Result<Vec<Binding>> {
    let next: Vec<_> = (0..traced.slots.len()).map(|slot| traced.next(slot).value).collect();
    let Loop { slots, varies, mut condition, mut body } = traced;
    let mut results: Vec<_> = slots.iter().map(|slot| slot.binding.clone()).collect();
    let Some(goes_on) = condition.results[0].value else {
        let refused = &condition.results[0].binding;
        (0..slots.len()).filter(|&slot| varies[slot]).for_each(|slot| results[slot] = refused.clone());
        return Ok(results);
    };
    let tracked = &condition.inputs[slots.len() - condition.contents.len()..];
    let assigns =
        condition.contents.iter().zip(tracked).any(|(end, start)| start.is_some() && end.value != *start);
    if assigns || !condition.untracked.is_empty() {
        return Err(refusal("its condition assigns to a variable: do that in its body"));
    }
    let is_changed = |slot: usize| varies[slot] && slots[slot].value.is_some();
    condition.prune([goes_on]);
    body.prune((0..slots.len()).filter(|&slot| is_changed(slot)).filter_map(|slot| next[slot]));
    let carried: Vec<_> = (0..slots.len())
        .filter(|&slot| is_changed(slot) || condition.reads(slot) || body.reads(slot))
        .collect();
    let outputs: Vec<_> = carried
        .iter()
        .filter_map(|&slot| if varies[slot] { next[slot] } else { body.inputs[slot] })
        .collect();
    let condition = walker.add_callee(condition.finish(&carried, &[goes_on]));
    let body = walker.add_callee(body.finish(&carried, &outputs));

    let graph = &mut walker.scope.graph;
    let operands: Vec<_> = carried.iter().filter_map(|&slot| slots[slot].value).collect();
    let types = operands.iter().map(|&value| (graph[value].dtype, graph[value].shape)).collect();
    let values = graph.control(Control::While { condition, body }, &operands, types)?;
    for (slot, value) in carried.into_iter().zip(values).filter(|&(slot, _)| varies[slot]) {
        results[slot] = like(graph, &results[slot], value)?;
    }
    Ok(results)
}
