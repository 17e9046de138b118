//! Recognizes the loops that are recurrent layers, by what their bodies compute.
//!
//! Names and tags play no part, so Keras 2 and 3, the cells of TensorFlow 1 and hand-written loops are all alike.

mod affine;
mod cells;

use std::collections::HashMap;

use affine::Matrix;
use cells::{Found, Matcher};

use super::binding::Binding;
use super::control::counting::{Counter, integer, unreshaped};
use super::control::loops::Loop;
use super::control::trace::like;
use super::faults::Fault;
use crate::Result;
use crate::graph::{Graph, Operator, Recurrent, ValueId};
use crate::passes::or_decline;

/// A loop with more states is no stack of layers.
const MOST_STATES: usize = 64;

struct Recognizer<'a> {
    traced: &'a Loop,
    body: &'a Graph,
    passes: usize,
    /// How many the body multiplies by. A layer with more would spell out what the loop does without any.
    weights: usize,
    /// For values of the body, what they are in all passes, as `[batch, time, width]` outside.
    sequences: HashMap<ValueId, ValueId>,
    /// For values of the body, what they are in the last pass.
    last: HashMap<ValueId, ValueId>,
}

/// The results of all slots, if those that are needed come from recurrent layers, which are added to `outer`.
pub(super) fn recognize(
    outer: &mut Graph,
    traced: &Loop,
    passes: usize,
    is_needed: impl Fn(usize) -> bool,
) -> Result<Option<Vec<Binding>>> {
    let body = &traced.body.graph;
    let state = |slot: usize| {
        let input = traced.body.inputs[slot]
            .filter(|&input| traced.varies[slot] && affine::width(body, input).is_some());
        input.zip(traced.next(slot).value)
    };
    let states: Vec<_> = (0..traced.slots.len()).filter_map(state).collect();
    let products = body.nodes().filter(|node| matches!(node.builtin(), Some(Operator::FullyConnected(_))));
    let weights = products.filter_map(|node| body[node.input(1)].elements::<f32>()).map(<[f32]>::len).sum();
    if passes == 0 || weights == 0 || states.len() > MOST_STATES {
        return Ok(None);
    }
    let mut recognizer =
        Recognizer { traced, body, passes, weights, sequences: HashMap::new(), last: HashMap::new() };
    // In a stack of cells, each can be found once the one below it is.
    while recognizer.add_layer(outer, &states)? {}
    if recognizer.last.is_empty() {
        return Ok(None);
    }
    let mut results = Vec::new();
    for slot in 0..traced.slots.len() {
        results.push(match recognizer.result(outer, slot)? {
            Some(result) => result,
            None if is_needed(slot) => return Ok(None),
            None => Binding::Refused(Fault::UNREAD),
        });
    }
    Ok(Some(results))
}

impl Recognizer<'_> {
    /// Adds one more layer, if there is one.
    fn add_layer(&mut self, outer: &mut Graph, states: &[(ValueId, ValueId)]) -> Result<bool> {
        let next_of = |state| states.iter().find(|(other, _)| *other == state).map(|&(_, next)| next);
        for &(hidden, next) in states.iter().filter(|(_, next)| !self.last.contains_key(next)) {
            let is_given = |value| self.sequences.contains_key(&value);
            let found = Matcher { graph: self.body, states, is_given: &is_given, weights: self.weights }
                .find(hidden, next);
            let Some(found) = found else { continue };
            let Some((input, layer)) = self.layer(outer, &found)? else { continue };
            let outputs = outer.recurrent(input, &layer)?;
            self.sequences.insert(next, outputs.sequence);
            self.last.extend(found.states.iter().filter_map(|&state| next_of(state)).zip(outputs.states));
            return Ok(true);
        }
        Ok(false)
    }

    /// The input and the weights of a layer, if its gates depend only on its hidden state and on sequences.
    fn layer(&self, outer: &mut Graph, found: &Found) -> Result<Option<(ValueId, Recurrent)>> {
        let hidden = found.states[0];
        let [batch, units] = self.body[hidden].shape.dims()?;
        let mut inputs: Vec<_> = found.gates.iter().flat_map(|gate| gate.terms.keys().copied()).collect();
        inputs.sort_unstable();
        inputs.dedup();
        inputs.retain(|&input| input != hidden);
        let mut sequences = Vec::new();
        for &input in &inputs {
            sequences
                .push(or_decline!(self.sequence(outer, input)?.filter(|&it| outer[it].shape[0] == batch)));
        }
        let width: usize = inputs.iter().chain([&hidden]).map(|&input| self.body[input].shape[1]).sum();
        if sequences.is_empty()
            || width.saturating_mul(found.gates.len() * units) > self.weights
            || found.gates.iter().any(|gate| gate.bias.len() != units)
        {
            return Ok(None);
        }
        let mut weights = |values: &[ValueId]| {
            let mut blocks = Vec::new();
            for &value in values {
                let zeros = Matrix::zeros(units, self.body[value].shape[1]);
                let rows =
                    found.gates.iter().flat_map(|gate| &gate.terms.get(&value).unwrap_or(&zeros).elements);
                blocks.push(
                    outer.constant(&[found.gates.len() * units, zeros.width], rows.copied().collect())?,
                );
            }
            outer.concat(&blocks, 1)
        };
        let mut layer = Recurrent::new(found.cell, weights(&inputs)?, weights(&[hidden])?);
        layer.bias = Some(outer.vector(found.gates.iter().flat_map(|gate| gate.bias.clone()).collect())?);
        if let Some(bias) = &found.recurrent_bias {
            layer.recurrent_bias = Some(outer.vector([&vec![0.0; 2 * units][..], bias].concat())?);
        }
        let initial = |&state: &ValueId| self.traced.slots[self.traced.slot_of(state)?].value;
        layer.initial_states = found.states.iter().map(initial).collect();
        Ok(Some((outer.concat(&sequences, 2)?, layer)))
    }

    /// The counter that `position` is.
    fn counter(&self, outer: &Graph, position: ValueId) -> Option<Counter> {
        let mut position = unreshaped(self.body, position);
        let wrapped =
            affine::producer(self.body, position).filter(|(_, operator)| **operator == Operator::FloorMod);
        let mut end = i64::MAX;
        if let Some((node, _)) = wrapped {
            (position, end) = (unreshaped(self.body, node.input(0)), integer(self.body, node.input(1))?);
        }
        let counter = self.traced.counter(outer, self.traced.slot_of(position)?)?;
        (counter.step == 1 && counter.start >= 0 && self.passes as i64 <= end.checked_sub(counter.start)?)
            .then_some(counter)
    }

    /// What a `[batch, width]` value of the body is in all passes: a layer's output, or the steps of a tensor.
    fn sequence(&self, outer: &mut Graph, value: ValueId) -> Result<Option<ValueId>> {
        if let Some(&sequence) = self.sequences.get(&value) {
            return Ok(Some(sequence));
        }
        let read = affine::producer(self.body, unreshaped(self.body, value));
        let Some((node, Operator::Gather(options))) = read else { return Ok(None) };
        let (source, shape) = (node.input(0), self.body[node.input(0)].shape);
        let (axis, start) = (
            shape.axis(options.axis.into())?,
            or_decline!(self.counter(outer, node.input(1))).start as usize,
        );
        if axis > 1
            || options.batch_dims != 0
            || shape.without(axis)? != self.body[value].shape
            || start + self.passes > shape[axis]
        {
            return Ok(None);
        }
        let whole = match self.traced.slot_of(source) {
            Some(slot) => or_decline!(self.traced.slots[slot].value.filter(|_| !self.traced.varies[slot])),
            None if self.body[source].data.is_some() => outer.add_value(self.body[source].clone()),
            None => return Ok(None),
        };
        let steps = outer.slice(whole, axis, start..start + self.passes)?;
        outer.swap_axes(steps, axis, 1).map(Some)
    }

    /// What a slot holds after the last pass, if that is known.
    fn result(&self, outer: &mut Graph, slot: usize) -> Result<Option<Binding>> {
        let first = &self.traced.slots[slot];
        if !self.traced.varies[slot] {
            return Ok(Some(first.binding.clone()));
        }
        let next = or_decline!(self.traced.next(slot).value.filter(|_| first.value.is_some()));
        let value = if let Some(Counter { start, step }) = self.traced.counter(outer, slot) {
            let end = outer.scalar(start.wrapping_add(step.wrapping_mul(self.passes as i64)));
            outer.cast(end, self.body[next].dtype)?
        } else if let Some(&last) = self.last.get(&unreshaped(self.body, next)) {
            last
        } else {
            let item = or_decline!(self.collected(outer, slot, next));
            outer.swap_axes(*or_decline!(self.sequences.get(&item)), 0, 1)?
        };
        let value = outer.reshape(value, &self.body[next].shape)?;
        like(outer, &first.binding, value).map(Some)
    }

    /// The value that each pass puts in the next place of the list in `slot`, if the passes fill it.
    fn collected(&self, outer: &Graph, slot: usize, next: ValueId) -> Option<ValueId> {
        let (update, Operator::DynamicUpdateSlice) = affine::producer(self.body, next)? else { return None };
        let (start, Operator::Mul(_)) = affine::producer(self.body, update.input(2))? else { return None };
        let (check, Operator::Gather(_)) =
            affine::producer(self.body, unreshaped(self.body, start.input(1)))?
        else {
            return None;
        };
        let (list, item) = (self.body[next].shape, self.body[update.input(1)].shape);
        let fills = self.traced.slot_of(update.input(0)) == Some(slot)
            && (list[0], item[0], &list[1..]) == (self.passes, 1, &item[1..])
            && self.body[start.input(0)].integers()?.first() == Some(&1)
            && self.body[check.input(0)].integers()?.into_iter().eq(0..self.passes as i64)
            && self.counter(outer, check.input(1))?.start == 0;
        fills.then(|| unreshaped(self.body, update.input(1)))
    }
}
