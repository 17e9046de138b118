//! Computes each common subexpression once.

use std::collections::HashMap;

use bytes::Bytes;

use super::{Counts, or_decline};
use crate::Result;
use crate::graph::{Graph, Shape, TensorType, ValueId};

/// Larger constants are taken to differ, which saves reading them.
const MOST_COMPARED_BYTES: usize = 4096;

#[derive(PartialEq, Eq, Hash)]
enum Operand {
    Absent,
    Value(ValueId),
    Constant(TensorType, Shape, Bytes),
}

pub(crate) fn share(graph: &mut Graph, counts: &mut Counts) -> Result<()> {
    let mut known: HashMap<_, Vec<ValueId>> = HashMap::new();
    graph.sweep(|graph, node| {
        let operator = or_decline!(node.builtin().filter(|_| !graph.touches_state(node)));
        let operand = |id: ValueId| match &graph[id].data {
            Some(data) if data.len() <= MOST_COMPARED_BYTES && graph[id].scales.scales.is_empty() => {
                Operand::Constant(graph[id].dtype, graph[id].shape, data.clone())
            }
            _ => Operand::Value(id),
        };
        let operands: Vec<_> =
            node.inputs.iter().map(|input| input.map_or(Operand::Absent, operand)).collect();
        // Options and scales have floats and so no hash, but their text tells them apart.
        let results = node.outputs.iter().map(|&id| (graph[id].dtype, graph[id].shape, &graph[id].scales));
        let key = (format!("{operator:?}{:?}", results.collect::<Vec<_>>()), operands);
        let twin = known.get(&key).cloned();
        match twin {
            Some(_) => *counts.entry("repeated computation shared").or_default() += 1,
            None => drop(known.insert(key, node.outputs.clone())),
        }
        Ok(twin)
    })?;
    Ok(())
}
