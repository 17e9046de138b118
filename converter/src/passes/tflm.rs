//! Spells what TensorFlow Lite Micro lacks with what it has.

use super::activation::GELU_TANH;
use super::{Rewritten, Rule, or_decline, rule};
use crate::graph::{Graph, Node, Operator, TensorType, ValueId};

pub(crate) const RULES: &[Rule] = &[rule("operator lowered for TFLM", lower)];

fn lower(graph: &mut Graph, node: &Node) -> Rewritten {
    let x = or_decline!(node.optional(0));
    let is_float = graph[x].dtype == TensorType::Float32;
    match or_decline!(node.builtin()) {
        Operator::ReluN1To1 if is_float => graph.clip(x, -1.0, 1.0),
        Operator::Relu0To1 if is_float => graph.clip(x, 0.0, 1.0),
        Operator::Gelu(options) if is_float => gelu(graph, x, options.approximate),
        Operator::Tile => {
            let (input, output) = (graph[x].shape, graph[node.outputs[0]].shape);
            let repeats: Vec<_> =
                output.iter().zip(input.iter()).map(|(new, &old)| new / old.max(1)).collect();
            graph.tile(x, &repeats)
        }
        Operator::Select if graph[x].shape == graph[node.input(1)].shape => {
            let broadcasting = Node { op: Operator::SelectV2.into(), ..node.clone() };
            Ok(graph.add_like(&broadcasting, node.inputs.clone())?[0])
        }
        _ => return Ok(None),
    }
    .map(Some)
}

fn gelu(graph: &mut Graph, x: ValueId, approximate: bool) -> crate::Result<ValueId> {
    let signed = if approximate {
        graph.tanh_of_odd_powers(x, &GELU_TANH)?
    } else {
        let scaled = graph.scale_shift(x, std::f32::consts::FRAC_1_SQRT_2, 0.0)?;
        graph.expand_erf(scaled)?
    };
    let gate = graph.scale_shift(signed, 0.5, 0.5)?;
    graph.times(x, gate)
}
