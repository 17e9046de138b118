//! Tables that a host's plan derives from constants, such as packed weights.
#![cfg_attr(not(hosted), allow(dead_code))]

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::value::Home;
use super::{PlanBuilder, Value};
use crate::error::{Cause, Result};
use crate::plan::Span;
use crate::tensor::{Plain, TensorInfo};

/// The tables so far, by whatever decides their form and by the constant that they come from.
pub(super) type Memo = BTreeMap<Vec<usize>, Span>;

/// Entering a table of these moves the next one to the start of a cache line.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

impl PlanBuilder<'_, '_> {
    /// The value of an input that is in the model or the plan. Declines one that is computed.
    pub(crate) fn fixed_value(&mut self, tensor: &TensorInfo) -> Result<Value> {
        Some(self.value(tensor)?)
            .filter(|value| matches!(value.home, Home::Model | Home::Plan))
            .ok_or(Cause::Declined)
    }

    /// Like [`PlanBuilder::table`], aligned for vectors.
    pub(crate) fn aligned_table<T: Plain>(
        &mut self,
        len: usize,
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Span> {
        self.table::<CacheLine>(0, |_| Ok(()))?;
        self.table(len, fill)
    }

    /// The same, filled from a [`fixed_value`](Self::fixed_value).
    pub(crate) fn derived_table<S: Plain, T: Plain>(
        &mut self,
        source: Value,
        len: usize,
        fill: impl FnOnce(&[S], &mut [T]),
    ) -> Result<Span> {
        let table = self.aligned_table::<T>(len, |_| Ok(()))?;
        if let Some(plan) = &mut self.plan {
            let (earlier, rest) = plan.split_at_mut(table.offset());
            let bytes = &(if source.home == Home::Plan { &*earlier } else { self.model })[source.offset..]
                [..source.len];
            let source = bytemuck::try_cast_slice(bytes).map_err(|_| Cause::UnalignedModel)?;
            fill(source, bytemuck::try_cast_slice_mut(&mut rest[..table.len()]).unwrap_or_default());
        }
        Ok(table)
    }

    /// What `store` gives, or gave before for this `form` of `source`. The steps of an unrolled layer share theirs.
    pub(crate) fn shared_table(
        &mut self,
        source: Value,
        mut form: Vec<usize>,
        store: impl FnOnce(&mut Self) -> Result<Span>,
    ) -> Result<Span> {
        form.extend([source.home.encode() as usize, source.offset, source.len]);
        if let Some(&table) = self.memo.get(&form) {
            return Ok(table);
        }
        let table = store(self)?;
        self.memo.insert(form, table);
        Ok(table)
    }
}
