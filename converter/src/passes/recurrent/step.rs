//! The arithmetic of one time step, in plain operators.

use std::ops::Range;

use super::Layer;
use crate::Result;
use crate::graph::{Cell, Function, Graph, ValueId};

/// The rows of the weights that are multiplied together. A GRU's candidate is apart from its gates.
fn blocks(layer: &Layer) -> Vec<Range<usize>> {
    let (cell, units) = (layer.recurrence.cell, layer.units);
    let ends: &[usize] = if matches!(cell, Cell::Gru { .. }) { &[0, 2, 3] } else { &[0, cell.gates()] };
    ends.windows(2).map(|pair| pair[0] * units..pair[1] * units).collect()
}

/// Whether the recurrent bias of a block is scaled by the reset gate, so that it cannot join the input's.
fn keeps_recurrent_bias(layer: &Layer, block: &Range<usize>) -> bool {
    block.start > 0 && matches!(layer.recurrence.cell, Cell::Gru { reset_after: true, .. })
}

fn rows(graph: &mut Graph, bias: Option<ValueId>, block: &Range<usize>) -> Result<Option<ValueId>> {
    bias.map(|bias| graph.slice(bias, 0, block.clone())).transpose()
}

/// The input's share of each block, for all steps at once.
pub(super) fn project(graph: &mut Graph, layer: &Layer) -> Result<Vec<ValueId>> {
    let project = |block: Range<usize>| {
        let bias = if keeps_recurrent_bias(layer, &block) { layer.bias } else { layer.whole_bias(graph)? };
        let (bias, weights) = (rows(graph, bias, &block)?, graph.slice(layer.weights, 0, block)?);
        graph.dense(layer.input, weights, bias)
    };
    blocks(layer).into_iter().map(project).collect()
}

/// What all steps share.
pub(super) struct Stepper {
    cell: Cell,
    clip: f32,
    units: usize,
    /// The recurrent weights and bias of each block.
    blocks: Vec<(ValueId, Option<ValueId>)>,
    peepholes: Vec<ValueId>,
}

impl Stepper {
    pub fn new(graph: &mut Graph, layer: &Layer) -> Result<Self> {
        let peepholes = layer.peepholes.map(|all| graph.split(all, 0, &[layer.units; 3])).transpose()?;
        let block = |block: Range<usize>| {
            let bias = layer.recurrent_bias.filter(|_| keeps_recurrent_bias(layer, &block));
            Ok((graph.slice(layer.recurrent_weights, 0, block.clone())?, rows(graph, bias, &block)?))
        };
        Ok(Self {
            cell: layer.recurrence.cell,
            clip: layer.recurrence.clip.unwrap_or(f32::INFINITY),
            units: layer.units,
            blocks: blocks(layer).into_iter().map(block).collect::<Result<_>>()?,
            peepholes: peepholes.unwrap_or_default(),
        })
    }

    /// The states after a step, given that step of each projection.
    pub fn step(&self, graph: &mut Graph, projected: &[ValueId], states: &[ValueId]) -> Result<Vec<ValueId>> {
        let hidden = states[0];
        let product = self.product(graph, 0, hidden)?;
        let sum = graph.plus(projected[0], product)?;
        match self.cell {
            Cell::Simple { activation } => Ok(vec![self.activate(graph, sum, activation)?]),
            Cell::Gru { gate, activation, reset_after } => {
                let gates = self.activate(graph, sum, gate)?;
                let gates = graph.split(gates, 1, &[self.units; 2])?;
                let (update, reset) = (gates[0], gates[1]);
                let recalled = if reset_after {
                    let product = self.product(graph, 1, hidden)?;
                    graph.times(reset, product)?
                } else {
                    let kept = graph.times(reset, hidden)?;
                    self.product(graph, 1, kept)?
                };
                let sum = graph.plus(projected[1], recalled)?;
                let candidate = self.activate(graph, sum, activation)?;
                let difference = graph.minus(hidden, candidate)?;
                let kept = graph.times(update, difference)?;
                Ok(vec![graph.plus(candidate, kept)?])
            }
            Cell::Lstm { gate, activation, output } => {
                let sums = graph.split(sum, 1, &[self.units; 4])?;
                let gated = |graph: &mut Graph, index: usize, mut sum, cell, value| {
                    if let Some(&peephole) = self.peepholes.get(index) {
                        let seen = graph.times(cell, peephole)?;
                        sum = graph.plus(sum, seen)?;
                    }
                    let gate = self.activate(graph, sum, gate)?;
                    graph.times(gate, value)
                };
                let candidate = self.activate(graph, sums[2], activation)?;
                let added = gated(graph, 0, sums[0], states[1], candidate)?;
                let kept = gated(graph, 1, sums[1], states[1], states[1])?;
                let cell = graph.plus(kept, added)?;
                let squashed = graph.activate(cell, output)?;
                Ok(vec![gated(graph, 2, sums[3], cell, squashed)?, cell])
            }
        }
    }

    fn product(&self, graph: &mut Graph, block: usize, state: ValueId) -> Result<ValueId> {
        let (weights, bias) = self.blocks[block];
        graph.dense(state, weights, bias)
    }

    fn activate(&self, graph: &mut Graph, sum: ValueId, function: Function) -> Result<ValueId> {
        let clipped = graph.clip(sum, -self.clip, self.clip)?;
        graph.activate(clipped, function)
    }
}
