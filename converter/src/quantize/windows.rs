//! Adjusts measured ranges: out to where unseen samples may reach, and in to what a tensor's users can tell apart.

use flatling_schema::{Activation, BuiltinOperator as Code};

use super::lattice::Lattice;
use super::measure::{Measured, Seen};
use super::range::Range;
use super::roles::Role;
use super::{Precision, tails};
use crate::graph::{Graph, Node, TensorType, ValueId, activation_of, has_activation};

/// The range that each value gets if it is stored with `precision`.
pub(super) fn ranges(graph: &Graph, roles: &[Role], measured: &Measured, precision: Precision) -> Vec<Range> {
    let mut ranges = Vec::from_iter(measured.values.iter().map(|seen| seen.range));
    let is_wide = precision != Precision::Int8;
    // One bit of 16 is a small price for never clipping.
    let extended = |id: ValueId| match &measured.values[id.index()] {
        seen if is_wide => seen.range.times(2.0),
        seen => with_margins(graph, id, seen),
    };
    widen(graph, roles, &mut ranges, extended);
    for reader in measured.readers.values() {
        ranges[reader.input.index()] = ranges[reader.input.index()].union(reader.least_range());
    }
    let mut narrowed = Narrower { graph, measured, is_wide, ranges: ranges.clone() }.narrow(roles);
    // Losing a mere margin is not worth steps that no longer fall on the values.
    for ((seen, narrow), wide) in measured.values.iter().zip(&mut narrowed).zip(ranges) {
        if seen.lattice.as_ref().is_some_and(Lattice::is_settled) && narrow.union(seen.range) == *narrow {
            *narrow = wide;
        }
    }
    narrowed
}

/// The int8 range of a value by itself.
fn with_margins(graph: &Graph, id: ValueId, seen: &Seen) -> Range {
    // About half of what a rectifier gives is zero, which is not rounded.
    let is_rectified = graph.producer(id).and_then(Node::builtin).is_some_and(has_activation);
    let elements = graph[id].shape.elements().div_ceil(if is_rectified { 2 } else { 1 });
    let mut range = seen.tails.extend(seen.range, elements);
    if let Some(extremes) = &seen.extremes {
        let other = tails::extend_by_channels(extremes, seen.range, elements);
        range = Range { min: range.min.midpoint(other.min), max: range.max.midpoint(other.max) };
    }
    let lattice = seen.lattice.as_ref().filter(|lattice| graph[id].data.is_some() || lattice.is_settled());
    lattice.map_or(range, |lattice| lattice.fit(seen.range, range))
}

/// Gives each range that is free to grow its `extended` one.
fn widen(graph: &Graph, roles: &[Role], ranges: &mut [Range], extended: impl Fn(ValueId) -> Range) {
    let operands = graph.nodes().filter(|node| node.is_pointwise()).flat_map(Node::operands);
    for id in operands.filter(|&id| graph[id].data.is_some()) {
        ranges[id.index()] = extended(id);
    }
    for port in graph.inputs().iter().filter(|_| !graph.name.is_empty()) {
        ranges[port.value.index()] = extended(port.value);
    }
    for (node, role) in graph.nodes().zip(roles) {
        let bounds = match role {
            Role::Fixed(_) | Role::Passing | Role::Conversion => continue,
            Role::Preserving => {
                node.operands().map(|id| ranges[id.index()]).fold(Range::default(), Range::union)
            }
            Role::Lstm => Range { min: -1.0, max: 1.0 },
            _ if node.builtin().is_some_and(|operator| activation_of(operator) == Activation::Relu6) => {
                Range { min: 0.0, max: 6.0 }
            }
            _ => Range::ALL,
        };
        for &output in &node.outputs {
            let seen = ranges[output.index()];
            ranges[output.index()] = extended(output).within(bounds).union(seen);
        }
    }
}

/// Cuts off the part of each range in which the tensor may saturate at no cost, or at less than it gains.
struct Narrower<'a> {
    graph: &'a Graph,
    measured: &'a Measured,
    is_wide: bool,
    ranges: Vec<Range>,
}

impl Narrower<'_> {
    fn narrow(mut self, roles: &[Role]) -> Vec<Range> {
        let graph = self.graph;
        let mut windows: Vec<Option<Range>> = vec![None; self.ranges.len()];
        let admit = |slot: &mut Option<Range>, window: Range| {
            *slot = Some(slot.map_or(window, |old| old.union(window)))
        };
        graph.outputs().iter().for_each(|port| windows[port.value.index()] = Some(Range::ALL));
        let nodes: Vec<_> = graph.nodes().zip(roles).collect();
        for &(node, role) in nodes.iter().rev() {
            // An LSTM feeds its output back to itself.
            for output in
                node.outputs.iter().filter(|_| !matches!(role, Role::Lstm)).map(|output| output.index())
            {
                self.ranges[output] = self.ranges[output].within(windows[output].unwrap_or_default());
            }
            if let Role::Lookup(source) = role {
                admit(&mut windows[source.index()], Range::ALL);
                continue;
            }
            for (position, input) in node.inputs.iter().enumerate() {
                if let Some(input) = input {
                    admit(&mut windows[input.index()], self.window(node, role, position));
                }
            }
        }
        for id in graph.value_ids().filter(|&id| graph.producer(id).is_none()) {
            let range = &mut self.ranges[id.index()];
            *range = range.within(windows[id.index()].unwrap_or(Range::ALL));
        }
        self.ranges
    }

    /// The values of one operand that make a difference to the quantized result of `node`.
    fn window(&self, node: &Node, role: &Role, position: usize) -> Range {
        let Self { graph, ranges, .. } = self;
        let Some(operator) = node.builtin().filter(|_| !matches!(role, Role::Float)) else {
            return Range::ALL;
        };
        let from = |min| Range { min, ..Range::ALL };
        let results = node.outputs.iter().map(|id| ranges[id.index()]).fold(Range::default(), Range::union);
        if let Some(reader) = self.measured.readers.get(&node.outputs[0]) {
            let shared = if matches!(role, Role::Preserving) { results } else { Range::default() };
            return reader.window(ranges[node.input(0).index()], self.is_wide).union(shared);
        }
        match operator.code() {
            Code::Quantize if graph[node.outputs[0]].dtype == TensorType::Int8 => {
                graph[node.outputs[0]].affine().map_or(Range::ALL, Range::reached_by)
            }
            Code::Relu => from(0.0),
            Code::HardSwish => from(-3.0),
            Code::Gelu => from(-4.5),
            Code::Add => {
                let other = ranges[node.input(1 - position).index()];
                Range { min: results.min - other.max, max: results.max - other.min }
            }
            // A mask's factor need only be large enough to saturate. A larger one would overflow the kernel.
            Code::Mul if graph[node.input(position)].data.is_some() => {
                let bound = 2.0 * results.span() / ranges[node.input(1 - position).index()].spanning().scale;
                Range { min: -bound, max: bound }
            }
            Code::ResizeBilinear | Code::TopkV2 => Range::ALL,
            // The samples need not have picked every row, and a variable is read again later.
            Code::Gather | Code::GatherNd => Range::ALL,
            _ if graph.touches_state(node) => Range::ALL,
            // Saturating before elements are picked out is the same as saturating after.
            _ if matches!(role, Role::Preserving) => results,
            _ => Range::ALL,
        }
    }
}
