//! The counters of a loop, and how many passes they allow.

use super::loops::Loop;
use crate::graph::{Graph, Operator, ValueId};

/// A slot that starts at a known integer, and to which each pass adds another.
#[derive(Clone, Copy)]
pub struct Counter {
    pub start: i64,
    pub step: i64,
}

/// The one element of a constant of integers.
pub fn integer(graph: &Graph, value: ValueId) -> Option<i64> {
    graph[value].integers().filter(|_| graph[value].shape.elements() == 1)?.pop()
}

/// The value that `value` is a reshaping of.
pub fn unreshaped(graph: &Graph, mut value: ValueId) -> ValueId {
    while let Some(node) = graph.producer(value)
        && let Some(Operator::Reshape(_) | Operator::Squeeze(_) | Operator::ExpandDims) = node.builtin()
    {
        value = node.input(0);
    }
    value
}

impl Loop {
    /// The counter in `slot`, if it has one. The loop is in the graph `outer`.
    pub fn counter(&self, outer: &Graph, slot: usize) -> Option<Counter> {
        let (body, input) = (&self.body.graph, self.body.inputs[slot]?);
        let sum = body
            .producer(self.next(slot).value?)
            .filter(|node| matches!(node.builtin(), Some(Operator::Add(_))))?;
        let step = (0..2)
            .find(|&side| sum.input(side) == input)
            .and_then(|side| integer(body, sum.input(1 - side)))?;
        Some(Counter { start: integer(outer, self.slots[slot].value?)?, step })
    }

    /// How many passes it makes, if its condition only compares counters with constants.
    pub fn passes(&self, outer: &Graph) -> Option<usize> {
        const MOST_TERMS: usize = 16;

        let graph = &self.condition.graph;
        let (mut open, mut passes) = (vec![self.condition.results[0].value?], None::<i128>);
        for _ in 0..MOST_TERMS {
            let Some(term) = open.pop() else { return passes?.try_into().ok() };
            if graph[term].data.as_deref() == Some(&[1]) {
                continue;
            }
            let node = graph.producer(unreshaped(graph, term))?;
            let (side, slack) = match node.builtin()? {
                Operator::LogicalAnd => {
                    open.extend(node.operands());
                    continue;
                }
                Operator::Less => (0, 0),
                Operator::LessEqual => (0, 1),
                Operator::Greater => (1, 0),
                Operator::GreaterEqual => (1, 1),
                _ => return None,
            };
            let slot = self.condition.inputs.iter().position(|&input| input == node.optional(side))?;
            let Counter { start, step } = self.counter(outer, slot).filter(|counter| counter.step > 0)?;
            let room = (i128::from(integer(graph, node.input(1 - side))?) + slack - i128::from(start)).max(0);
            let allowed = (room + i128::from(step) - 1) / i128::from(step);
            passes = Some(passes.map_or(allowed, |passes| passes.min(allowed)));
        }
        None
    }
}
