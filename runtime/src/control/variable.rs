//! Resource variables. Handles are resolved in prepare, so only the contents cost anything at run time.

use crate::error::Result;
use crate::operator::Inputs;
use crate::ops::copy::copy;
use crate::prepare::{Node, PlanBuilder};

pub fn lower_handle(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    node.require_operands(0, 1)?;
    plan.declare_variable(node)
}

pub fn lower_read(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    node.require_operands(1, 1)?;
    let output = node.output(0)?;
    let variable = plan.variable(&node.input(0)?, &output)?;
    if plan.read_in_place(node, variable)? { Ok(()) } else { copy(variable, plan.output(&output)?, plan) }
}

pub fn lower_assign(node: &Node, plan: &mut PlanBuilder) -> Result<()> {
    node.require_operands(2, 0)?;
    let contents = node.input(1)?;
    copy(plan.value(&contents)?, plan.variable(&node.input(0)?, &contents)?, plan)
}
