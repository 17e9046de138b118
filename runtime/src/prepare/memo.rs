//! Tables that several operators share, such as the packed weights of an unrolled recurrent layer.

use alloc::collections::BTreeMap;

use super::PlanBuilder;
use crate::error::Result;
use crate::plan::Span;
use crate::tensor::Plain;

/// The address and the size of the constant that a table is made from, and whatever decides its form.
type Key = (usize, usize, [usize; 6]);

pub(super) type Memo = BTreeMap<Key, Span>;

/// Entering a table of these moves the next one to the start of a cache line.
#[derive(
    Clone, Copy, zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable, zerocopy::KnownLayout,
)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

#[allow(dead_code, reason = "only some architectures pack weights")]
impl PlanBuilder<'_, '_> {
    /// Like [`PlanBuilder::table`], aligned for vectors.
    pub(crate) fn aligned_table<T: Plain>(
        &mut self,
        len: usize,
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Span> {
        self.table::<CacheLine>(0, |_| Ok(()))?;
        self.table(len, fill)
    }

    /// Like [`PlanBuilder::aligned_table`], but there is just one for each `form` of a `constant` of the model.
    pub(crate) fn shared_table<T: Plain>(
        &mut self,
        (constant, form): (&[u8], [usize; 6]),
        len: usize,
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Span> {
        let key = (constant.as_ptr().addr(), constant.len(), form);
        if let Some(&table) = self.memo.get(&key) {
            return Ok(table);
        }
        let table = self.aligned_table(len, fill)?;
        self.memo.insert(key, table);
        Ok(table)
    }
}
