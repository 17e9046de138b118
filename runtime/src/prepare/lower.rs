//! Walks a subgraph, and has a kernel lower each operator.

use flatling_schema::view::Model;

use super::PlanBuilder;
use super::graph::{ModelGraph, Node};
use super::work::{NONE, Slot};
use crate::error::{Cause, Error, Result, refuse};
use crate::operator::Inputs;

/// Bounds the planner's tables: a damaged file can list one large subgraph many times.
const MOST_TENSORS: usize = 1 << 22;

/// Where the slots of a subgraph start: after those of all the subgraphs before it.
pub(super) fn first_slot(model: Model, subgraph: usize) -> Result<usize> {
    model.subgraphs()?.iter().take(subgraph).try_fold(0, |count, subgraph| {
        let count = count + subgraph?.tensors()?.len();
        refuse(count > MOST_TENSORS, "a model with more than 4,194,304 tensors")?;
        Ok(count)
    })
}

/// Makes `graph` the current subgraph. Checks each tensor that it uses, and finds its last reader.
pub(super) fn enter(graph: &ModelGraph, plan: &mut PlanBuilder) -> Result<(), Error> {
    plan.first_slot = first_slot(graph.model(), graph.index())?;
    for index in 0..graph.tensor_count() as u32 {
        *plan.slot(index) = Slot { home: NONE, offset: 0, last_reader: 0 };
    }
    for position in 0..graph.node_count()? {
        let node = graph.node(position).map_err(|cause| graph.blame(cause, None))?;
        let check = |index| graph.tensor(index).map_err(|cause| node.blame(cause, Some(index)));
        for index in node.input_indices().filter(|&index| index != -1) {
            plan.slot(check(index)?.index).last_reader = position as u32;
        }
        node.output_indices().try_for_each(|index| check(index).map(drop))?;
    }
    for index in graph.view().outputs()? {
        let tensor = graph.tensor(index.get()).map_err(|cause| graph.blame(cause, Some(index.get())))?;
        plan.slot(tensor.index).last_reader = NONE;
    }
    Ok(())
}

/// Lowers the operators of the current subgraph.
pub(super) fn lower_nodes(graph: &ModelGraph, plan: &mut PlanBuilder) -> Result<(), Error> {
    for position in 0..graph.node_count()? {
        if core::mem::take(&mut plan.absorbed_next) {
            continue;
        }
        let node = graph.node(position)?;
        lower_node(&node, plan).map_err(|cause| node.blame(cause, node.output_indices().next()))?;
    }
    Ok(())
}

fn lower_node(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    plan.operator = node.index() as u32;
    let mut candidates =
        plan.config.kernels.iter().zip(0..).filter(|(kernel, _)| kernel.operator == node.code());
    let first = candidates.next().ok_or(Cause::NoOperator)?;
    for (kernel, index) in core::iter::once(first).chain(candidates) {
        if kernel.takes_types_of(node)? {
            plan.kernel = index;
            match (kernel.lower)(node, plan) {
                Err(Cause::Declined) => {}
                Err(cause) => return Err(cause),
                Ok(()) => {
                    plan.on_kernel.iter_mut().for_each(|report| report(index.into()));
                    return Ok(());
                }
            }
        }
    }
    let weights = node.optional(1)?.map(|tensor| tensor.dtype);
    Err(Cause::NoKernel { input: node.input(0)?.dtype, weights, output: node.output(0)?.dtype })
}
