//! Control flow. A called subgraph is lowered in line, between steps that jump.

use super::value::Home;
use super::{ModelGraph, Node, PlanBuilder, Value, lower};
use crate::error::{Cause, Error, Result, refuse, require};
use crate::ops::copy;
use crate::plan::Step;
use crate::tensor::TensorInfo;

/// Bounds the stack that prepare needs. A subgraph that calls itself runs into this too.
const DEEPEST_CALL: u8 = 8;

/// A subgraph whose steps have just been added.
pub(crate) struct Callee<'m> {
    graph: ModelGraph<'m>,
    first_slot: usize,
}

impl<'m> Callee<'m> {
    /// Adds the steps of `subgraph`, with the tensors of `node`'s subgraph at `arguments` as its inputs.
    pub fn lower(
        node: &Node<'m>,
        subgraph: i32,
        arguments: &mut dyn Iterator<Item = i32>,
        plan: &mut PlanBuilder,
    ) -> Result<Self> {
        refuse(plan.depth == DEEPEST_CALL, "a subgraph that calls itself, or calls nested more than 8 deep")?;
        let graph = ModelGraph::new(node.graph().model(), subgraph as usize)?;
        let caller = (plan.first_slot, plan.kernel, plan.site);
        lower::enter(&graph, plan).map_err(|error| plan.hand_on(error))?;
        let callee = Self { graph, first_slot: core::mem::replace(&mut plan.first_slot, caller.0) };
        callee.pass(node, arguments, plan)?;

        plan.depth += 1;
        callee.inside(plan, |plan| lower::lower_nodes(&graph, plan)).map_err(|error| plan.hand_on(error))?;
        plan.depth -= 1;
        (plan.first_slot, plan.kernel, plan.site) = caller;
        Ok(callee)
    }

    // Not inlined, so that its locals are off the stack while deeper calls are lowered.
    #[inline(never)]
    fn pass(
        &self,
        node: &Node,
        arguments: &mut dyn Iterator<Item = i32>,
        plan: &mut PlanBuilder,
    ) -> Result<()> {
        const MISMATCH: &str = "a subgraph has another number of inputs than its caller gives";
        refuse(self.graph.index() == node.graph().index(), "a subgraph that calls itself")?;
        for input in self.graph.view().inputs()? {
            let argument = node.graph().tensor(arguments.next().ok_or(Cause::Invalid(MISMATCH))?)?;
            let (input, value) = (self.graph.tensor(input.get())?, plan.value_or_handle(&argument)?);
            self.inside(plan, |plan| plan.pass(&argument, value, &input))?;
        }
        require(arguments.next().is_none(), MISMATCH)
    }

    fn inside<T>(&self, plan: &mut PlanBuilder, work: impl FnOnce(&mut PlanBuilder) -> T) -> T {
        let caller = core::mem::replace(&mut plan.first_slot, self.first_slot);
        let result = work(plan);
        plan.first_slot = caller;
        result
    }

    pub fn graph(&self) -> &ModelGraph<'m> {
        &self.graph
    }

    /// Fails unless the subgraph has `count` outputs.
    pub fn require_results(&self, count: usize) -> Result<()> {
        let holds = self.graph.view().outputs()?.len() == count;
        require(holds, "a subgraph has another number of outputs than its caller needs")
    }

    /// The subgraph's output at `index`.
    pub fn result(&self, index: usize) -> Result<TensorInfo<'m>> {
        let outputs = self.graph.view().outputs()?;
        self.graph.tensor(outputs.get(index).ok_or(Cause::Invalid("an output is missing"))?.get())
    }

    /// The value of one of the subgraph's tensors.
    pub fn value(&self, tensor: &TensorInfo, plan: &mut PlanBuilder) -> Result<Value> {
        self.inside(plan, |plan| plan.value(tensor))
    }

    /// Copies one of the subgraph's tensors to new memory, where [`Callee::value`] finds it from then on.
    pub fn move_aside(&self, tensor: &TensorInfo, plan: &mut PlanBuilder) -> Result<()> {
        let value = self.value(tensor, plan)?;
        let aside = plan.temporary(value.len())?;
        self.inside(plan, |plan| plan.bind(tensor, aside));
        copy::copy(value, aside, plan)
    }
}

/// A moment in lowering.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    /// The offset in the plan of the step that comes next.
    pub offset: u32,
    buffer_count: u32,
}

impl Label {
    /// Whether `value` is scratch memory from before this moment.
    pub fn follows(self, value: Value) -> bool {
        matches!(value.home, Home::Buffer(index) if index < self.buffer_count)
    }
}

impl PlanBuilder<'_, '_> {
    fn hand_on(&mut self, error: Error) -> Cause {
        self.callee_error = Some(error);
        error.cause
    }

    /// Gives the tensor `to` the `value` of `from`, which is in another subgraph or a loop's other end.
    pub(crate) fn pass(&mut self, from: &TensorInfo, value: Value, to: &TensorInfo) -> Result<()> {
        self.spend(1)?;
        if value.is_handle() {
            return self.bind_handle(to, value);
        }
        require_alike(from, to)?;
        copy::forward(value, to, self)
    }

    /// The present moment.
    pub(crate) fn label(&self) -> Label {
        Label { offset: self.cursors.steps as u32, buffer_count: self.buffer_count }
    }

    /// Points the step at `jump`, whose first parameter is its target, to the step that comes next.
    pub(crate) fn land(&mut self, jump: Label) {
        self.store(jump.offset as usize + size_of::<Step>(), &[self.label().offset]);
    }

    /// See [`Config::loop_limit`](super::Config::loop_limit).
    pub(crate) fn loop_limit(&self) -> u32 {
        self.config.loop_limit
    }
}

/// Fails unless the bytes of one tensor can be those of the other.
pub(crate) fn require_alike(one: &TensorInfo, other: &TensorInfo) -> Result<()> {
    require(one.dtype == other.dtype, "a subgraph and its caller disagree on a tensor's type")?;
    refuse(
        one.elements() != other.elements(),
        "a tensor that changes its size on the way to or from a subgraph",
    )
}
