//! Walks a subgraph, and has a kernel lower each operator.

use flatling_schema::view::Model;

use super::PlanBuilder;
use super::graph::{ModelGraph, Node};
use super::work::{NONE, Slot};
use crate::error::{Cause, Error, Result, refuse};
use crate::operator::Inputs;
use crate::plan::Site;
use crate::tensor::TensorInfo;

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
    Site::require_fits(graph.index(), graph.node_count()?)?;
    plan.spend(graph.index() + graph.tensor_count())?;
    plan.first_slot = first_slot(graph.model(), graph.index())?;
    for index in 0..graph.tensor_count() as u32 {
        let slot = plan.slot(index);
        // A subgraph that is lowered again finds its variables and constants where they were.
        let stays = |tensor: TensorInfo| tensor.is_variable || tensor.data.is_some();
        if slot.home != NONE && !graph.tensor(index.cast_signed()).is_ok_and(stays) {
            slot.home = NONE;
        }
    }
    for position in 0..graph.node_count()? {
        let node = graph.node(position).map_err(|cause| graph.blame(cause, None))?;
        plan.spend(node.reading_cost())?;
        let blame = |index| move |cause| node.blame(cause, Some(index));
        for index in node.input_indices().filter(|&index| index != -1) {
            check(graph, index, plan).map_err(blame(index))?.last_reader = position as u32;
        }
        for index in node.output_indices() {
            check(graph, index, plan).map_err(blame(index))?;
        }
    }
    for index in graph.view().outputs()?.iter().map(|index| index.get()) {
        check(graph, index, plan).map_err(|cause| graph.blame(cause, Some(index)))?.last_reader = NONE;
    }
    Ok(())
}

fn check<'p>(graph: &ModelGraph, index: i32, plan: &'p mut PlanBuilder) -> Result<&'p mut Slot> {
    let tensor = graph.tensor(index)?;
    plan.spend(1 + tensor.quantization.scales.len() / 64)?;
    Ok(plan.slot(tensor.index))
}

/// Lowers the operators of the current subgraph.
pub(super) fn lower_nodes(graph: &ModelGraph, plan: &mut PlanBuilder) -> Result<(), Error> {
    for position in 0..graph.node_count()? {
        if core::mem::take(&mut plan.absorbed_next) {
            continue;
        }
        let mut node = graph.node(position)?;
        node.fused_pad = plan.fused_pad.take();
        if let Err(cause) = lower_node(&node, plan) {
            return Err(plan.callee_error.unwrap_or_else(|| node.blame(cause, node.output_indices().next())));
        }
    }
    Ok(())
}

fn lower_node(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    plan.site = Site::new(node.graph().index(), node.index());
    let mut candidates = plan.config.kernels.iter().zip(0..).filter(|(kernel, _)| kernel.implements(node));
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
