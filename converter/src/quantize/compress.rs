//! Schemes that shrink only the weights, and so need no calibration.

use std::collections::HashMap;

use flatling_schema::options::GatherOptions;
use half::f16;

use super::precisions::{self, Pins};
use super::roles::{self, Role};
use super::{PortType, Precision, Quantization, Scheme, spectrum, weights};
use crate::graph::{Graph, Model, Node, Op, Operator, Scales, TensorType, Value, ValueId, into_bytes, lstm};
use crate::passes::Counts;
use crate::{Error, Result};

/// A smaller constant saves less than its scales or its DEQUANTIZE cost.
const LEAST_ELEMENTS: usize = 128;

/// The same for the weights that share one scale, which takes 12 bytes.
const LEAST_SHARING: usize = 8;

pub(super) fn weights(model: &mut Model, quantization: &Quantization, counts: &mut Counts) -> Result<()> {
    let Quantization { scheme, input_type, output_type, pins, .. } = quantization;
    let is_float = |port: &Option<PortType>| port.is_none_or(|port| port == PortType::Float32);
    if !is_float(input_type) || !is_float(output_type) || pins.iter().any(|pin| pin.1 != Precision::Float32) {
        return Err(Error::Source(
            "activations stay float32 with --quantize dynamic and float16, and so do inputs, outputs and pinned \
             layers: use --quantize int8 or int16x8 for other types"
                .into(),
        ));
    }
    let pins = precisions::resolve(model, pins)?;
    let mut total = 0;
    for graph in &mut model.graphs {
        total += compress(graph, *scheme, &pins)?;
    }
    if total > 0 {
        counts.insert(
            if *scheme == Scheme::Float16 { "constant made float16" } else { "weights made int8" },
            total,
        );
    }
    Ok(())
}

/// Returns how many constants it shrank.
fn compress(graph: &mut Graph, scheme: Scheme, pins: &Pins) -> Result<usize> {
    let (spectral, mut shrunk) = (spectrum::values(graph), HashMap::new());
    graph.sweep(|graph, node| {
        if pins.contains_key(&node.name) || node.outputs.iter().any(|id| spectral.contains(id)) {
            return Ok(None);
        }
        let mut new = node.clone();
        if scheme == Scheme::Float16 {
            halve_operands(graph, &mut new, &mut shrunk)?;
        } else {
            round_weights(graph, &mut new, &mut shrunk);
        }
        if new.inputs == node.inputs {
            return Ok(None);
        }
        if let (Scheme::Dynamic, Some(Operator::Gather(options))) = (scheme, node.builtin()) {
            return look_up(graph, &new, options).map(|rows| Some(vec![rows]));
        }
        graph.push(new);
        Ok(Some(node.outputs.clone()))
    })?;
    Ok(shrunk.len())
}

/// What stands for each constant, by that and by the axis of its scales.
type Shrunk = HashMap<(ValueId, Option<usize>), ValueId>;

/// The float result of a `gather` from an int8 table.
fn look_up(graph: &mut Graph, gather: &Node, options: &GatherOptions) -> Result<ValueId> {
    let table = graph[gather.input(0)].clone();
    let rows = |graph: &mut Graph, table| {
        graph.rearrange(Operator::Gather(options.clone()), &[table, gather.input(1)])
    };
    if table.scales.scales.len() == 1 {
        let steps = rows(graph, gather.input(0))?;
        return graph.add(Operator::Dequantize, &[steps]);
    }
    // GATHER passes on only one scale, so the scales of the rows are a second table.
    let scales = Vec::from_iter(table.scales.scales.iter().map(|scale| scale.get()));
    let scales = graph.constant(&[scales.len(), 1], scales)?;
    let table = graph.add_value(Value { scales: Scales::symmetric([1.0], 0), ..table });
    let (steps, scales) = (rows(graph, table)?, rows(graph, scales)?);
    let steps = graph.add(Operator::Dequantize, &[steps])?;
    graph.times(steps, scales)
}

fn is_large(value: &Value) -> bool {
    value
        .elements::<f32>()
        .is_some_and(|reals| reals.len() >= LEAST_ELEMENTS && reals.iter().all(|x| x.is_finite()))
}

fn halve_operands(graph: &mut Graph, node: &mut Node, shrunk: &mut Shrunk) -> Result<()> {
    /// float16 has 11 bits, so more error than this is from values outside its range.
    const MOST_ERROR: f64 = 1e-6;

    for input in node.inputs.iter_mut().flatten() {
        let value = &graph[*input];
        if let Some(&widened) = shrunk.get(&(*input, None)) {
            *input = widened;
        } else if let Some(reals) = value.elements::<f32>().filter(|_| is_large(value)) {
            let halves = Vec::from_iter(reals.iter().map(|&real| f16::from_f32(real)));
            let power: f64 = reals.iter().map(|&real| f64::from(real).powi(2)).sum();
            let error: f64 = reals
                .iter()
                .zip(&halves)
                .map(|(&real, half)| (f64::from(real) - half.to_f64()).powi(2))
                .sum();
            if error <= MOST_ERROR * power {
                let data = Some(into_bytes(halves.into_iter().map(f16::to_bits).collect()));
                let stored = graph.add_value(Value { dtype: TensorType::Float16, data, ..value.clone() });
                let widened = graph.add(Operator::Dequantize, &[stored])?;
                shrunk.insert((std::mem::replace(input, widened), None), widened);
            }
        }
    }
    Ok(())
}

fn round_weights(graph: &mut Graph, node: &mut Node, shrunk: &mut Shrunk) {
    let large = |position: usize| is_large(&graph[node.input(position)]);
    let (positions, axis) = match (roles::of_node(graph, node), node.builtin()) {
        (Role::Weighted(layout), _) if large(layout.weights) => {
            let shape = graph[node.input(layout.weights)].shape;
            if shape.elements() < LEAST_SHARING * shape[layout.channel_axis] {
                return;
            }
            (layout.weights..layout.weights + 1, Some(layout.channel_axis))
        }
        (Role::Lstm, _) if large(lstm::WEIGHTS.start) || large(lstm::RECURRENT_WEIGHTS.start) => {
            (lstm::WEIGHTS.start..lstm::RECURRENT_WEIGHTS.end, None)
        }
        (_, Some(Operator::Gather(options))) if large(0) => {
            let has_rows = matches!(*graph[node.input(0)].shape, [_, width] if width >= LEAST_SHARING);
            (0..1, (has_rows && (options.axis, options.batch_dims) == (0, 0)).then_some(0))
        }
        _ => return,
    };
    for input in node.inputs[positions].iter_mut().flatten() {
        *input = *shrunk
            .entry((*input, axis))
            .or_insert_with(|| graph.add_value(weights::alone(graph, *input, axis)));
    }
    // With a zero point, the inputs after a rectifier get twice the steps.
    match &mut node.op {
        Op::Builtin(Operator::FullyConnected(options)) => options.asymmetric_inputs = true,
        Op::Builtin(Operator::UnidirectionalSequenceLstm(options)) => options.asymmetric_inputs = true,
        _ => {}
    }
}
