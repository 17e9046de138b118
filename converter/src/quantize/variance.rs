//! The variances of normalizations. Squares span twice the decades of their roots, which is more than 16 bits do.

use std::collections::HashSet;

use flatling_schema::BuiltinOperator as Code;

use crate::graph::{Graph, ValueId};

/// The values from the squares, through their mean, to the root that tames them.
pub(super) fn values(graph: &Graph) -> HashSet<ValueId> {
    const MOST_STEPS: usize = 6;

    let is_root = |code| matches!(code, Code::Rsqrt | Code::Sqrt);
    let roots = graph.nodes().filter(|node| node.builtin().is_some_and(|operator| is_root(operator.code())));
    roots.filter_map(|root| from_squares(graph, root.input(0), MOST_STEPS)).flatten().collect()
}

/// `value` and those on the way to it, if it is made of squares and constants.
fn from_squares(graph: &Graph, value: ValueId, steps: usize) -> Option<Vec<ValueId>> {
    let (node, steps) = (graph.producer(value)?, steps.checked_sub(1)?);
    let mut found = vec![value];
    match node.builtin()?.code() {
        Code::SquaredDifference => {}
        Code::Mul if node.input(0) == node.input(1) => {}
        Code::Add
        | Code::Sub
        | Code::Mul
        | Code::Maximum
        | Code::Relu
        | Code::Mean
        | Code::Sum
        | Code::Reshape => {
            for operand in node.operands().filter(|&id| graph[id].data.is_none()) {
                found.extend(from_squares(graph, operand, steps)?);
            }
        }
        _ => return None,
    }
    Some(found)
}
