//! Functions of one tensor that have no int8 kernel, as tables of their 256 results.
//!
//! A whole chain of operators, such as a softplus, is then one GATHER and is rounded only once.

use std::collections::{HashMap, HashSet};

use flatling_runtime::Affine;

use super::Precision;
use super::roles::Role;
use crate::graph::{Graph, TensorType, ValueId};
use crate::{Error, Result};

/// Gives [`Role::Lookup`] to each float result that depends on one tensor alone, through a [`Role::Float`] node.
pub(super) fn assign(graph: &Graph, precisions: &[Precision], roles: &mut [Role]) {
    let (mut sources, mut needs_table) = (HashMap::new(), HashSet::new());
    let nodes =
        graph.nodes().zip(roles).zip(precisions).filter(|&(_, &precision)| precision == Precision::Int8);
    for ((node, role), _) in nodes.filter(|((node, _), _)| node.is_pointwise()) {
        let output = node.outputs[0];
        let is_number = |id: &ValueId| graph[*id].data.is_some() && graph[*id].shape.elements() == 1;
        let mut found =
            node.operands().filter(|id| !is_number(id)).map(|id| *sources.get(&id).unwrap_or(&id));
        let Some(source) = found.next().filter(|&first| found.all(|other| other == first)) else { continue };
        let value = &graph[source];
        let is_varying = value.dtype == TensorType::Float32 && value.data.is_none() && !value.is_variable;
        if !is_varying || value.shape != graph[output].shape {
            continue;
        }
        sources.insert(output, source);
        if matches!(role, Role::Float) || node.operands().any(|id| needs_table.contains(&id)) {
            needs_table.insert(output);
            if graph[output].dtype == TensorType::Float32 {
                *role = Role::Lookup(source);
            }
        }
    }
}

/// Works out tables, by folding the float nodes over every value that their source can have.
#[derive(Default)]
pub(super) struct Tables {
    scratch: Graph,
    /// For a source and a value that depends on it, the constant of the latter's results.
    results: HashMap<(ValueId, ValueId), ValueId>,
}

impl Tables {
    /// What `value` is for each int8 value of `source`, from the least.
    pub fn of(&mut self, graph: &Graph, value: ValueId, source: ValueId, affine: Affine) -> Result<&[f32]> {
        let mut pending = vec![value];
        while let Some(&id) = pending.last() {
            let known = |id| self.results.get(&(source, id)).copied();
            let result = match graph.producer(id).filter(|_| id != source) {
                _ if known(id).is_some() => known(id),
                None if id == source => {
                    Some(self.scratch.vector((-128..=127i8).map(|step| affine.dequantize(step)).collect())?)
                }
                None => Some(self.scratch.add_value(graph[id].clone())),
                Some(node) => match node.operands().map(known).collect::<Option<Vec<_>>>() {
                    Some(inputs) => Some(self.scratch.add(node.op.clone(), &inputs)?),
                    None => {
                        pending.extend(node.operands());
                        None
                    }
                },
            };
            if let Some(result) = result {
                self.results.insert((source, id), result);
                pending.pop();
            }
        }
        let cannot =
            || Error::unsupported(format!("'{}'", graph[value].name), "its table cannot be computed");
        self.scratch[self.results[&(source, value)]].elements().ok_or_else(cannot)
    }
}
