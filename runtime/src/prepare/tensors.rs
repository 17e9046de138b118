//! Which value each tensor of the current subgraph has.

use super::value::Home;
use super::work::{NONE, Slot};
use super::{Node, PlanBuilder, Preserve, Value};
use crate::error::{Cause, Result, require};
use crate::ops::linear::padded::FusedPad;
use crate::plan::Span;
use crate::tensor::TensorInfo;

/// The byte that fills a variable like `tensor` until it is first written.
pub(super) fn zero_byte(tensor: &TensorInfo) -> Result<u8> {
    Ok(if tensor.element_bytes()? == 1 { tensor.zero_point()? as u8 } else { 0 })
}

impl PlanBuilder<'_, '_> {
    pub(super) fn slot(&mut self, index: u32) -> &mut Slot {
        &mut self.work.slots[self.first_slot + index as usize]
    }

    pub(super) fn bind(&mut self, tensor: &TensorInfo, value: Value) -> Value {
        let slot = self.slot(tensor.index);
        (slot.home, slot.offset) = (value.home.encode(), value.offset as u32);
        value
    }

    /// Where `tensor` is, if it has a place yet.
    pub(super) fn find(&mut self, tensor: &TensorInfo) -> Result<Option<Value>> {
        let slot = *self.slot(tensor.index);
        let value = if slot.home != NONE {
            let home = Home::decode(slot.home);
            Value {
                home,
                offset: slot.offset as usize,
                len: if home == Home::Handle { 0 } else { tensor.bytes()? },
            }
        } else if let Some(data) = tensor.data {
            self.constant(data)?
        } else if tensor.is_variable {
            self.state(tensor.bytes()?, zero_byte(tensor)?)?
        } else {
            return Ok(None);
        };
        Ok(Some(self.bind(tensor, value)))
    }

    /// The value of an input.
    pub fn value(&mut self, tensor: &TensorInfo) -> Result<Value> {
        let value = self.value_or_handle(tensor)?;
        require(!value.is_handle(), "the handle of a variable is used as data")?;
        Ok(value)
    }

    pub(crate) fn value_or_handle(&mut self, tensor: &TensorInfo) -> Result<Value> {
        self.find(tensor)?.ok_or(Cause::Invalid("a tensor is read before anything writes it"))
    }

    /// Room for an output.
    pub fn output(&mut self, tensor: &TensorInfo) -> Result<Value> {
        self.allocate(tensor, self.config.preserve == Preserve::Everything)
    }

    pub(super) fn allocate(&mut self, tensor: &TensorInfo, preserved: bool) -> Result<Value> {
        if tensor.is_variable || tensor.elements() == 0 {
            return self.value(tensor);
        }
        self.require_unwritten(tensor)?;
        let len = tensor.bytes()?;
        let value = if preserved { self.reserve_state(Home::Preserved, len)? } else { self.temporary(len)? };
        Ok(self.bind(tensor, value))
    }

    pub(super) fn require_unwritten(&mut self, tensor: &TensorInfo) -> Result<()> {
        require(tensor.data.is_none() && self.slot(tensor.index).home == NONE, "a tensor is written twice")
    }

    /// Makes `value` the output `tensor` at no cost. Returns false if state is involved, which must be copied.
    pub fn alias(&mut self, tensor: &TensorInfo, value: Value) -> Result<bool> {
        require(tensor.bytes()? == value.len, "the input and the output differ in size")?;
        if tensor.is_variable || value.home == Home::Variable {
            return Ok(false);
        }
        if !value.is_empty() {
            self.require_unwritten(tensor)?;
        }
        self.bind(tensor, value);
        Ok(true)
    }

    /// The address of an input, for the parameters of the next step.
    pub fn read(&mut self, tensor: &TensorInfo) -> Result<Span> {
        let value = self.value(tensor)?;
        Ok(self.span(value))
    }

    /// Whether no operator after the current one reads `tensor`. Another tensor may still share its bytes.
    pub(crate) fn is_last_use(&mut self, tensor: &TensorInfo) -> bool {
        tensor.data.is_none() && self.slot(tensor.index).last_reader <= self.site.operator()
    }

    /// Whether only the current operator reads the constant `tensor`, so that a rearranged copy replaces it.
    pub(crate) fn is_sole_use(&mut self, tensor: &TensorInfo) -> bool {
        let slot = *self.slot(tensor.index);
        tensor.data.is_some() && slot.last_reader == self.site.operator() && slot.home == super::work::NONE
    }

    /// The next operator, if nothing else needs `node`'s one output, so that the two can become one step.
    pub(crate) fn sole_reader<'m>(&mut self, node: &Node<'m>) -> Result<Option<Node<'m>>> {
        let (output, next) = (node.output(0)?, node.index() + 1);
        if self.config.preserve == Preserve::Everything
            || output.is_variable
            || self.slot(output.index).last_reader as usize != next
        {
            return Ok(None);
        }
        let next = node.graph().node(next)?;
        Ok((next.input_indices().filter(|&index| index as u32 == output.index).count() == 1).then_some(next))
    }

    /// Says that the steps of this operator do the work of its [`sole_reader`](Self::sole_reader) too.
    pub(crate) fn absorb_next(&mut self) {
        self.absorbed_next = true;
    }

    /// Whether no kernel from another crate could be given `node`.
    pub(crate) fn has_only_own_kernels(&self, node: &Node) -> bool {
        self.config.kernels.iter().all(|kernel| kernel.is_own || !kernel.implements(node))
    }

    /// Leaves the work of this operator to the next one that is lowered.
    pub(crate) fn fuse_pad(&mut self, pad: FusedPad) {
        self.fused_pad = Some(pad);
    }
}
