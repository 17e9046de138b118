//! Float inputs that stand for integers, such as the tokens of an embedding. Rounding them would pick others.

use std::collections::HashSet;

use super::roles::{self, Role};
use crate::graph::{Graph, Node, Operator, TensorType, ValueId};

/// The float inputs that are cast to integers, and the values on their way there.
pub(super) fn values(graph: &Graph) -> HashSet<ValueId> {
    let floats = |node: &Node| -> Vec<_> {
        node.operands()
            .filter(|&id| graph[id].dtype == TensorType::Float32 && graph[id].data.is_none())
            .collect()
    };
    // What has been through a layer is approximate anyway.
    let mut raw: HashSet<_> =
        graph.inputs().iter().filter(|_| !graph.name.is_empty()).map(|port| port.value).collect();
    for node in graph.nodes() {
        let is_light = node.is_pointwise() || matches!(roles::of_node(graph, node), Role::Preserving);
        if is_light && floats(node).iter().all(|id| raw.contains(id)) {
            raw.extend(&node.outputs);
        }
    }
    let mut exact = HashSet::new();
    for node in graph.nodes().rev() {
        let is_cast = matches!(node.builtin(), Some(Operator::Cast(_)))
            && graph[node.outputs[0]].dtype != TensorType::Float32;
        if is_cast || node.outputs.iter().any(|output| exact.contains(output)) {
            exact.extend(floats(node).into_iter().filter(|id| raw.contains(id)));
        }
    }
    exact
}

/// Leaves in float the nodes that compute, compare or take apart exact values.
pub(super) fn assign(graph: &Graph, roles: &mut [Role]) {
    let exact = values(graph);
    for (node, role) in graph.nodes().zip(roles) {
        let compares = node.is_pointwise() && graph[node.outputs[0]].dtype != TensorType::Float32;
        let reads =
            (compares || matches!(role, Role::Preserving)) && node.operands().any(|id| exact.contains(&id));
        if reads || node.outputs.iter().any(|output| exact.contains(output)) {
            *role = Role::Float;
        }
    }
}
