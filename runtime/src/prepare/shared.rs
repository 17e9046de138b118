//! State that no tensor holds: resource variables, and what operators keep between invocations.
//!
//! A subgraph is lowered anew for each call and each signature, yet all those copies have one state.

use flatling_schema::view::VarHandleOptions;
use flatling_schema::{BuiltinOperator, TensorType};

use super::tensors::zero_byte;
use super::value::Home;
use super::work::{NONE, Shared};
use super::{ModelGraph, Node, PlanBuilder, Preserve, Value};
use crate::error::{Result, refuse, require};
use crate::operator::Inputs;
use crate::plan::Site;
use crate::tensor::TensorInfo;

impl PlanBuilder<'_, '_> {
    /// Like [`PlanBuilder::state`], but the current operator has just one, wherever its subgraph is called from.
    pub fn operator_state(&mut self, len: usize, fill: u8) -> Result<Value> {
        self.state_of(self.site, len, fill)
    }

    /// A byte that belongs to a subgraph, and that is zero after a reset.
    pub(crate) fn subgraph_flag(&mut self, subgraph: i32) -> Result<Value> {
        Site::require_fits(subgraph.cast_unsigned() as usize, 0)?;
        self.state_of(Site::whole(subgraph as usize), 1, 0)
    }

    fn state_of(&mut self, owner: Site, len: usize, fill: u8) -> Result<Value> {
        let record = self.record(owner, &mut |other, _| Ok(other == owner))?;
        self.memory_of(record, len, fill)
    }

    /// The position of the first record whose owner `matches`, or of a new one for `owner`.
    fn record(
        &mut self,
        owner: Site,
        matches: &mut dyn FnMut(Site, &mut Self) -> Result<bool>,
    ) -> Result<usize> {
        self.spend(self.work.shared_count() / 16)?;
        for index in 0..self.work.shared_count() {
            if matches(self.work.shared(index).owner, self)? {
                return Ok(index);
            }
        }
        self.work.push_shared(owner)
    }

    fn memory_of(&mut self, record: usize, len: usize, fill: u8) -> Result<Value> {
        if self.work.shared(record).offset == NONE {
            let value = self.state(len, fill)?;
            let shared = self.work.shared(record);
            (shared.offset, shared.len) = (value.offset as u32, len as u32);
        }
        let Shared { offset, len: known, .. } = *self.work.shared(record);
        refuse(known as usize != len, "a variable that changes its size")?;
        Ok(Value { home: Home::Variable, offset: offset as usize, len })
    }

    /// Makes the output of a VAR_HANDLE stand for the variable that its options name.
    pub(crate) fn declare_variable(&mut self, node: &Node) -> Result<()> {
        let name = self.variable_name(node)?;
        let record = self.record(self.site, &mut |other, plan| {
            if other == Site::whole(other.subgraph()) {
                return Ok(false);
            }
            let other =
                ModelGraph::new(node.graph().model(), other.subgraph())?.node(other.operator() as usize)?;
            Ok(other.code() == BuiltinOperator::VarHandle && plan.variable_name(&other)? == name)
        })?;
        self.bind_handle(&node.output(0)?, Value { home: Home::Handle, offset: record, len: 0 })
    }

    fn variable_name<'m>(&mut self, node: &Node<'m>) -> Result<[&'m str; 2]> {
        let name = match node.view().options()?.get::<VarHandleOptions>()? {
            Some(options) => [options.container()?, options.name()?],
            None => [""; 2],
        };
        self.spend(1 + (name[0].len() + name[1].len()) / 256)?;
        Ok(name)
    }

    /// Makes `tensor` stand for the same variable as `handle`.
    pub(crate) fn bind_handle(&mut self, tensor: &TensorInfo, handle: Value) -> Result<()> {
        let is_handle =
            matches!(tensor.dtype, TensorType::Resource | TensorType::Int32) && !tensor.is_variable;
        require(is_handle, "the handle of a variable has the wrong type")?;
        self.require_unwritten(tensor)?;
        self.bind(tensor, handle);
        Ok(())
    }

    /// The variable that `handle` stands for, which holds a tensor like `contents`.
    pub(crate) fn variable(&mut self, handle: &TensorInfo, contents: &TensorInfo) -> Result<Value> {
        let handle = self.value_or_handle(handle)?;
        refuse(!handle.is_handle(), "a handle that does not come from VAR_HANDLE")?;
        self.memory_of(handle.offset, contents.bytes()?, zero_byte(contents)?)
    }

    /// Lets the readers of a READ_VARIABLE use `variable` itself. Returns false if it may change too soon.
    pub(crate) fn read_in_place(&mut self, node: &Node, variable: Value) -> Result<bool> {
        /// Bounds the search. A variable that is read this early is copied.
        const FARTHEST_READER: usize = 256;
        let (handle, output) = (self.find(&node.input(0)?)?, node.output(0)?);
        let last_reader = self.slot(output.index).last_reader as usize;
        if self.config.preserve == Preserve::Everything
            || output.is_variable
            || output.data.is_some()
            || last_reader > node.index() + FARTHEST_READER
        {
            return Ok(false);
        }
        for position in node.index() + 1..=last_reader {
            let later = node.graph().node(position)?;
            self.spend(later.reading_cost() / 4)?;
            let may_write = match later.code() {
                BuiltinOperator::If | BuiltinOperator::While | BuiltinOperator::CallOnce => true,
                BuiltinOperator::AssignVariable => {
                    let target = later.optional(0)?.map(|target| self.find(&target)).transpose()?.flatten();
                    target.is_none() || target == handle
                }
                _ => false,
            };
            if may_write {
                return Ok(false);
            }
        }
        self.require_unwritten(&output)?;
        self.bind(&output, variable);
        Ok(true)
    }
}
