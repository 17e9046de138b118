//! Computes each common subexpression once.

use std::collections::HashMap;

use bytes::Bytes;

use super::Counts;
use crate::Result;
use crate::graph::{Graph, Node, Op, Shape, TensorType, ValueId};

/// Larger constants are taken to differ, which saves reading them.
const MOST_COMPARED_BYTES: usize = 4096;

#[derive(PartialEq, Eq, Hash)]
enum Operand {
    Absent,
    Value(ValueId),
    Constant(TensorType, Shape, Bytes),
}

pub(crate) fn share(graph: &mut Graph, counts: &mut Counts) -> Result<()> {
    let mut known: HashMap<_, Vec<Node>> = HashMap::new();
    graph.sweep(|graph, node| {
        let code = match &node.op {
            Op::Builtin(operator) if !graph.touches_state(node) => operator.code(),
            _ => return Ok(None),
        };
        let operand = |id: ValueId| match &graph[id].data {
            Some(data) if data.len() <= MOST_COMPARED_BYTES && graph[id].scales.scales.is_empty() => {
                Operand::Constant(graph[id].dtype, graph[id].shape, data.clone())
            }
            _ => Operand::Value(id),
        };
        let operands: Vec<_> =
            node.inputs.iter().map(|input| input.map_or(Operand::Absent, operand)).collect();
        let results = |node: &Node| -> Vec<_> {
            node.outputs.iter().map(|&id| (graph[id].dtype, graph[id].shape, &graph[id].scales)).collect()
        };
        let similar = known.entry((code, operands)).or_default();
        let twin =
            similar.iter().find(|twin| twin.builtin() == node.builtin() && results(twin) == results(node));
        let outputs = twin.map(|twin| twin.outputs.clone());
        match outputs {
            Some(_) => *counts.entry("repeated computation shared").or_default() += 1,
            None => similar.push(node.clone()),
        }
        Ok(outputs)
    })?;
    Ok(())
}
