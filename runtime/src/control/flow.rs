//! IF, WHILE and CALL_ONCE.

use core::iter;

use flatling_schema::TensorType;
use flatling_schema::options::{CallOnceOptions, IfOptions, WhileOptions};

use crate::error::{Cause, Result, refuse, require};
use crate::kernel::Routine;
use crate::operator::Inputs;
use crate::ops::copy::copy;
use crate::piece::Piece;
use crate::plan::plan_data;
use crate::prepare::{Callee, Label, ModelGraph, Node, PlanBuilder, Rows, StepSpec, Value, require_alike};
use crate::tensor::TensorInfo;

plan_data! {
    pub struct SkipParams {
        target: u32,
        /// The truth value, 0 or 1, that makes it jump.
        when: u32,
    }

    pub struct RepeatParams {
        target: u32,
        limit: u32,
    }
}

/// Jumps forwards if its input has a given truth value. No input counts as false.
pub struct Skip;

impl Routine for Skip {
    type Params = SkipParams;

    fn run(params: &SkipParams, piece: &mut Piece) -> Result<()> {
        if piece.memory.read(piece.step.input)?.iter().any(|&byte| byte != 0) == (params.when != 0) {
            piece.flow.jump = params.target;
        }
        Ok(())
    }
}

/// Jumps back to the start of a loop.
pub struct Repeat;

impl Routine for Repeat {
    type Params = RepeatParams;

    fn run(params: &RepeatParams, piece: &mut Piece) -> Result<()> {
        if piece.flow.iterations >= params.limit {
            return Err(Cause::LoopLimit(params.limit));
        }
        piece.flow.iterations += 1;
        piece.flow.jump = params.target;
        Ok(())
    }
}

/// Adds a [`Skip`], whose target [`PlanBuilder::land`] is still to set.
fn skip(condition: Value, when: bool, plan: &mut PlanBuilder) -> Result<Label> {
    let jump = plan.label();
    let params = SkipParams { target: 0, when: when.into() };
    plan.emit::<Skip>(params, StepSpec::new(condition, Value::EMPTY, Rows::WHOLE))?;
    Ok(jump)
}

fn require_condition(tensor: &TensorInfo) -> Result<()> {
    require(tensor.dtype == TensorType::Bool && tensor.elements() == 1, "a condition is not one boolean")
}

// Lowering recurses through the next three functions. What they do before and after each call is kept out of
// line, so that a level of nesting takes little stack.

pub fn lower_if(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let options: IfOptions = node.options()?;
    let to_else = test_input(node, plan)?;
    let branch = Callee::lower(node, options.then_subgraph, &mut node.input_indices().skip(1), plan)?;
    deliver(&branch, node, &|plan, output| plan.output(output), plan)?;
    let to_end = skip(Value::EMPTY, false, plan)?;
    plan.land(to_else);
    let branch = Callee::lower(node, options.else_subgraph, &mut node.input_indices().skip(1), plan)?;
    deliver(&branch, node, &|plan, output| plan.value(output), plan)?;
    plan.land(to_end);
    Ok(())
}

/// The operator's outputs are the loop's variables, which both subgraphs take as their inputs.
pub fn lower_while(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let options: WhileOptions = node.options()?;
    start_variables(node, options.body_subgraph, plan)?;
    let top = plan.label();
    let condition = Callee::lower(node, options.condition_subgraph, &mut node.output_indices(), plan)?;
    let to_end = test_result(&condition, plan)?;
    let body = Callee::lower(node, options.body_subgraph, &mut node.output_indices(), plan)?;
    repeat(&body, node, top, plan)?;
    plan.land(to_end);
    Ok(())
}

/// The flag belongs to the subgraph, so only the first of several signatures runs it.
pub fn lower_call_once(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    let CallOnceOptions { subgraph } = node.options()?;
    node.require_operands(0, 0)?;
    let has_run = plan.subgraph_flag(subgraph)?;
    let to_end = skip(has_run, true, plan)?;
    Callee::lower(node, subgraph, &mut iter::empty(), plan)?;
    let set = plan.table_value::<u8>(1, |table| {
        table.fill(1);
        Ok(())
    })?;
    copy(set, has_run, plan)?;
    plan.land(to_end);
    Ok(())
}

#[inline(never)]
fn test_input(node: &Node, plan: &mut PlanBuilder) -> Result<Label> {
    let condition = node.input(0)?;
    require_condition(&condition)?;
    skip(plan.value(&condition)?, false, plan)
}

#[inline(never)]
fn test_result(callee: &Callee, plan: &mut PlanBuilder) -> Result<Label> {
    callee.require_results(1)?;
    let condition = callee.result(0)?;
    require_condition(&condition)?;
    skip(callee.value(&condition, plan)?, false, plan)
}

type Locate<'a> = &'a dyn Fn(&mut PlanBuilder, &TensorInfo) -> Result<Value>;

/// Copies the results of a branch to the outputs of `node`.
#[inline(never)]
fn deliver(branch: &Callee, node: &Node, locate: Locate, plan: &mut PlanBuilder) -> Result<()> {
    branch.require_results(node.output_count())?;
    for index in 0..node.output_count() {
        let (result, output) = (branch.result(index)?, node.output(index)?);
        refuse(output.is_variable, "a branch that writes a variable tensor")?;
        require_alike(&result, &output)?;
        copy(branch.value(&result, plan)?, locate(plan, &output)?, plan)?;
    }
    Ok(())
}

/// Whether `body` hands its input at `index` on as it is. Such a variable needs no memory of its own.
fn passes_through(body: &ModelGraph, index: usize) -> Result<bool> {
    Ok(body.view().inputs()?.get(index) == body.view().outputs()?.get(index))
}

#[inline(never)]
fn start_variables(node: &Node, body: i32, plan: &mut PlanBuilder) -> Result<()> {
    require(node.count() == node.output_count(), "a loop has another number of outputs than of inputs")?;
    let body = ModelGraph::new(node.graph().model(), body as usize)?;
    for index in 0..node.count() {
        let (input, variable) = (node.input(index)?, node.output(index)?);
        refuse(variable.is_variable, "a loop that writes a variable tensor")?;
        let value = if passes_through(&body, index)? {
            plan.value_or_handle(&input)?
        } else {
            let initial = plan.value(&input)?;
            let own = plan.temporary(initial.len())?;
            copy(initial, own, plan)?;
            own
        };
        plan.pass(&input, value, &variable)?;
    }
    Ok(())
}

/// Makes the results of `body` the loop's variables, and jumps back to `top`.
#[inline(never)]
fn repeat(body: &Callee, node: &Node, top: Label, plan: &mut PlanBuilder) -> Result<()> {
    body.require_results(node.output_count())?;
    // A result may lie in another variable, so all those are moved aside before the first is overwritten.
    for overwrite in [false, true] {
        for index in 0..node.output_count() {
            if passes_through(body.graph(), index)? {
                continue;
            }
            let (result, variable) = (body.result(index)?, node.output(index)?);
            require_alike(&result, &variable)?;
            let (from, to) = (body.value(&result, plan)?, plan.value(&variable)?);
            if from != to && overwrite {
                copy(from, to, plan)?;
            } else if from != to && top.follows(from) {
                body.move_aside(&result, plan)?;
            }
        }
    }
    // Everything that the loop reads from outside is among its variables, and must last for the next turn.
    for index in 0..node.output_count() {
        let value = plan.value_or_handle(&node.output(index)?)?;
        plan.span(value);
    }
    let params = RepeatParams { target: top.offset, limit: plan.loop_limit() };
    plan.emit::<Repeat>(params, StepSpec::new(Value::EMPTY, Value::EMPTY, Rows::WHOLE))
}
