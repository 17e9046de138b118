//! Makes integer operators of float ones that lie between a DEQUANTIZE and a QUANTIZE.
//!
//! That is how sources with their own scales state them. Each operator that can be int8 is rebuilt so, with a
//! DEQUANTIZE after it for the next one to see through. The rest stay float.

mod grid;

use std::collections::HashMap;

use flatling_runtime::Affine;
use flatling_schema::F32;

use super::{Counts, or_decline};
use crate::Result;
use crate::graph::{Graph, Node, Operator, TensorType, Value, ValueId};
use crate::quantize::roles::{self, Role};
use crate::quantize::weights;

/// What is added to an int8 to make the uint8 with the same meaning.
const UNSIGNED_OFFSET: i32 = 128;

/// Makes int8 of the operators whose results the source rounds anyway. Returns whether anything changed.
pub(super) fn fuse(graph: &mut Graph, counts: &mut Counts) -> Result<bool> {
    sweep(graph, counts, false)
}

/// Also makes int8 of the operators whose range follows from their inputs', at the cost of rounding their results.
pub(crate) fn complete(graph: &mut Graph, counts: &mut Counts) -> Result<()> {
    sweep(graph, counts, true)?;
    super::common::share(graph, counts)
}

fn sweep(graph: &mut Graph, counts: &mut Counts, may_round: bool) -> Result<bool> {
    let targets = targets(graph);
    if targets.is_empty() && !may_round {
        return Ok(false);
    }
    let mut fused = 0;
    let changed = graph.sweep(|graph, node| match node.builtin() {
        Some(Operator::Quantize) => Ok(shortened(graph, node)?.map(|result| vec![result])),
        Some(Operator::Dequantize) => Ok(signed(graph, node)?.map(|result| vec![result])),
        _ => in_integers(graph, node, &targets, may_round)
            .inspect(|results| fused += usize::from(results.is_some())),
    })?;
    if fused > 0 {
        *counts.entry("operators made int8 with the source's scales").or_default() += fused;
    }
    Ok(changed)
}

/// The int8 quantization that means the same as that of `value`.
fn signed_affine(value: &Value) -> Option<Affine> {
    let affine = value.affine()?;
    match value.dtype {
        TensorType::Int8 => Some(affine),
        TensorType::Uint8 => Some(Affine { zero_point: affine.zero_point - UNSIGNED_OFFSET, ..affine }),
        _ => None,
    }
}

/// Whether `node`, whose role is to preserve scales, gives values that its inputs do not have.
fn blends(node: &Node) -> bool {
    matches!(
        node.builtin(),
        Some(Operator::AveragePool2d(_) | Operator::ResizeBilinear(_) | Operator::Mean(_))
    )
}

/// The quantization of each float value that is only read to be quantized so, at once or after being moved.
fn targets(graph: &Graph) -> HashMap<ValueId, Affine> {
    let mut votes: HashMap<ValueId, (Affine, usize)> = HashMap::new();
    let agreed = |votes: &HashMap<_, _>, value: ValueId| {
        votes.get(&value).filter(|&&(_, count)| count == graph.uses(value)).map(|&(affine, _)| affine)
    };
    for node in graph.nodes().rev() {
        let wanted = match (node.builtin(), &node.outputs[..]) {
            (Some(Operator::Quantize), &[output]) => signed_affine(&graph[output]),
            (_, &[output]) => agreed(&votes, output)
                .filter(|_| !blends(node) && matches!(roles::of_node(graph, node), Role::Preserving)),
            _ => None,
        };
        let Some(wanted) = wanted else { continue };
        for input in node.operands().filter(|&input| graph[input].dtype == TensorType::Float32) {
            let (affine, count) = votes.entry(input).or_insert((wanted, 0));
            *count += usize::from(*affine == wanted);
        }
    }
    votes.keys().filter_map(|&value| Some((value, agreed(&votes, value)?))).collect()
}

/// The computed bytes that `value` was dequantized from, and their meaning as int8.
fn dequantized(graph: &Graph, value: ValueId) -> Option<(ValueId, Affine)> {
    let source = graph.producer(value).filter(|node| node.builtin() == Some(&Operator::Dequantize))?.input(0);
    Some((source, signed_affine(&graph[source]).filter(|_| graph[source].data.is_none())?))
}

/// Bytes of either sign as int8 with `affine`.
fn as_int8(graph: &mut Graph, mut bytes: ValueId, affine: Affine) -> Result<ValueId> {
    if let Some(own) = signed_affine(&graph[bytes]) {
        bytes = graph.quantize(bytes, TensorType::Int8, own)?;
    }
    graph.quantize(bytes, TensorType::Int8, affine)
}

/// A QUANTIZE and a DEQUANTIZE with uint8 between them get int8 instead.
fn signed(graph: &mut Graph, node: &Node) -> Result<Option<ValueId>> {
    let bytes = or_decline!(node.optional(0).filter(|&bytes| graph[bytes].dtype == TensorType::Uint8));
    let quantizer =
        or_decline!(graph.producer(bytes).filter(|node| node.builtin() == Some(&Operator::Quantize)));
    let bytes =
        graph.quantize(quantizer.input(0), TensorType::Int8, or_decline!(signed_affine(&graph[bytes])))?;
    graph.add(Operator::Dequantize, &[bytes]).map(Some)
}

/// A QUANTIZE of a DEQUANTIZE stays in integers.
fn shortened(graph: &mut Graph, node: &Node) -> Result<Option<ValueId>> {
    let (source, _) = or_decline!(dequantized(graph, node.input(0)));
    let result = &graph[node.outputs[0]];
    let (dtype, affine, signed) =
        (result.dtype, or_decline!(result.affine()), or_decline!(signed_affine(result)));
    if (graph[source].dtype, graph[source].affine()) == (dtype, Some(affine)) {
        return Ok(Some(source));
    }
    let rescaled = as_int8(graph, source, signed)?;
    graph.quantize(rescaled, dtype, affine).map(Some)
}

/// `node` as an int8 operator, if its inputs are integers and the scale of its results is known.
fn in_integers(
    graph: &mut Graph,
    node: &Node,
    targets: &HashMap<ValueId, Affine>,
    may_round: bool,
) -> Result<Option<Vec<ValueId>>> {
    let is_float = |value: &ValueId| graph[*value].dtype == TensorType::Float32;
    let (constants, computed): (Vec<_>, Vec<_>) =
        node.operands().filter(is_float).partition(|&input| graph[input].data.is_some());
    let sources: Option<Vec<_>> = computed.iter().map(|&input| dequantized(graph, input)).collect();
    let sources =
        or_decline!(sources.filter(|_| node.outputs.iter().all(is_float) && !graph.touches_state(node)));
    // An embedding has no computed input with a scale.
    let target = node.outputs.first().and_then(|output| targets.get(output)).copied();
    let first = or_decline!(sources.first().map(|&(_, affine)| affine).or(target));
    let role = roles::of_node(graph, node);
    let is_exact = constants.is_empty() && sources.iter().all(|&(_, affine)| affine == first);
    let output = match role {
        Role::Preserving if is_exact && (may_round || target.is_some() || !blends(node)) => first,
        Role::Fixed(affine) if may_round || target.is_some() => affine,
        Role::Free
            if target.is_none() && (may_round && blends(node) || node.builtin() == Some(&Operator::Relu)) =>
        {
            first
        }
        Role::Preserving if may_round && target.is_none() => {
            let ends =
                sources.iter().flat_map(|(_, affine)| [i8::MIN, i8::MAX].map(|end| affine.dequantize(end)));
            let elements =
                constants.iter().flat_map(|&constant| graph[constant].elements().unwrap_or_default());
            or_decline!(grid::of_constant(&ends.chain(elements.copied()).collect::<Vec<_>>()))
        }
        Role::Free | Role::Preserving | Role::Weighted(_) => or_decline!(target),
        _ => return Ok(None),
    };

    let mut inputs = node.inputs.clone();
    for (position, input) in inputs.iter_mut().enumerate() {
        let Some(input) = input.as_mut().filter(|input| graph[**input].dtype == TensorType::Float32) else {
            continue;
        };
        let shared = matches!(role, Role::Preserving).then_some(output);
        if let Some((source, affine)) = dequantized(graph, *input) {
            *input = as_int8(graph, source, shared.unwrap_or(affine))?;
        } else if !matches!(&role, Role::Weighted(layout) if layout.replaces(position)) {
            let affine = or_decline!(shared.or_else(|| grid::of_constant(graph[*input].elements()?)));
            *input = graph.quantize(*input, TensorType::Int8, affine)?;
        }
    }
    if let Role::Weighted(layout) = &role {
        let round =
            |given: Option<&[f32]>| weights::quantize(graph, node, layout, first.scale, output.scale, given);
        // The quantizer's own scales are the finest that runtimes can take, but for the one step to -128.
        let (own, steps) = (
            round(None)?.0.scales.scales,
            grid::of_weights(&graph[node.input(layout.weights)], layout.channel_axis),
        );
        let choose = |(step, own): (Option<f32>, F32)| {
            step.filter(|&step| step >= own.get() * 0.99).unwrap_or(own.get())
        };
        let (weights, bias) = round(Some(&steps.into_iter().zip(own).map(choose).collect::<Vec<_>>()))?;
        inputs.resize(inputs.len().max(layout.bias + 1), None);
        inputs[layout.weights] = Some(graph.add_value(weights));
        inputs[layout.bias] = Some(graph.add_value(bias));
    }
    let results = graph.add_node_with(node.op.clone(), inputs, |_, result| {
        (result.dtype, result.scales) = (TensorType::Int8, output.into());
    })?;
    results
        .into_iter()
        .map(|result| graph.add(Operator::Dequantize, &[result]))
        .collect::<Result<_>>()
        .map(Some)
}
