//! Adjusts measured ranges: out to where unseen samples may reach, and in to what a tensor's users can tell apart.

use flatling_runtime::Affine;
use flatling_schema::{Activation, BuiltinOperator as Code};

use super::calibrate::Measured;
use super::range::Range;
use super::roles::Role;
use crate::graph::{Graph, Node, Operator, TensorType, ValueId};
use crate::passes::layer::activation_of;

/// Adds a margin to each range that is free to have one.
pub(super) fn widen(graph: &Graph, roles: &[Role], measured: &mut Measured) {
    let Measured { ranges, tails, .. } = measured;
    let extended = |id: ValueId, seen| tails[id.index()].extend(seen, graph[id].shape.elements());
    for port in graph.inputs().iter().filter(|_| !graph.name.is_empty()) {
        ranges[port.value.index()] = extended(port.value, ranges[port.value.index()]);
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
            ranges[output.index()] = extended(output, seen).within(bounds).union(seen);
        }
    }
}

/// Cuts off the part of each range in which the tensor may saturate at no cost.
pub(super) fn narrow(graph: &Graph, roles: &[Role], measured: &mut Measured) {
    let mut windows: Vec<Option<Range>> = vec![None; measured.ranges.len()];
    let admit =
        |slot: &mut Option<Range>, window: Range| *slot = Some(slot.map_or(window, |old| old.union(window)));
    graph.outputs().iter().for_each(|port| windows[port.value.index()] = Some(Range::ALL));
    let nodes: Vec<_> = graph.nodes().zip(roles).collect();
    for &(node, role) in nodes.iter().rev() {
        // An LSTM feeds its output back to itself.
        for output in node.outputs.iter().filter(|_| !matches!(role, Role::Lstm)).map(|output| output.index())
        {
            measured.ranges[output] = measured.ranges[output].within(windows[output].unwrap_or_default());
        }
        if let Role::Lookup(source) = role {
            admit(&mut windows[source.index()], Range::ALL);
            continue;
        }
        for (position, input) in node.inputs.iter().enumerate() {
            if let Some(input) = input {
                admit(&mut windows[input.index()], window(graph, node, role, position, measured));
            }
        }
    }
    for id in graph.value_ids().filter(|&id| graph.producer(id).is_none()) {
        let range = &mut measured.ranges[id.index()];
        *range = range.within(windows[id.index()].unwrap_or(Range::ALL));
    }
}

/// The values of one operand that make a difference to the int8 result of `node`.
fn window(graph: &Graph, node: &Node, role: &Role, position: usize, measured: &Measured) -> Range {
    let Some(operator) = node.builtin().filter(|_| !matches!(role, Role::Float)) else { return Range::ALL };
    let from = |min| Range { min, ..Range::ALL };
    let results = node
        .outputs
        .iter()
        .map(|output| measured.ranges[output.index()])
        .fold(Range::default(), Range::union);
    match (operator, operator.code()) {
        (_, Code::Quantize) if graph[node.outputs[0]].dtype == TensorType::Int8 => {
            let reach = |affine: Affine| Range { min: affine.dequantize(-128), max: affine.dequantize(127) };
            graph[node.outputs[0]].affine().map_or(Range::ALL, reach)
        }
        (_, Code::Relu) => from(0.0),
        (_, Code::HardSwish) => from(-3.0),
        (_, Code::Gelu) => from(-4.5),
        (_, Code::Logistic) => Range { min: -6.3, max: 5.6 },
        (_, Code::Tanh) => Range { min: -3.2, max: 2.8 },
        // This far below its row's peak a logit counts for nothing, which is where masks put them.
        (Operator::Softmax(options), _) if options.beta > 0.0 => {
            let depth = (12.0 + (graph[node.input(0)].shape.innermost() as f32).ln()) / options.beta;
            measured.lowest_peaks.get(&node.input(0)).map_or(Range::ALL, |peak| from(peak - depth))
        }
        (_, Code::Add) => {
            let other = measured.ranges[node.input(1 - position).index()];
            Range { min: results.min - other.max, max: results.max - other.min }
        }
        // A mask's factor need only be large enough to saturate. A larger one would overflow the kernel.
        (_, Code::Mul) if graph[node.input(position)].data.is_some() => {
            let other = measured.ranges[node.input(1 - position).index()];
            let bound = 2.0 * (results.max - results.min) / other.spanning().scale;
            Range { min: -bound, max: bound }
        }
        (_, Code::AveragePool2d | Code::ResizeBilinear | Code::TopkV2) => Range::ALL,
        // The samples need not have picked every row, and a variable is read again later.
        (_, Code::Gather | Code::GatherNd) => Range::ALL,
        _ if graph.touches_state(node) => Range::ALL,
        // Saturating before elements are picked out is the same as saturating after.
        _ if matches!(role, Role::Preserving) => results,
        _ => Range::ALL,
    }
}
