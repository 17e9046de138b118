//! Bounds what is copied out of a file, since a damaged one can refer to its own parts over and over.

use std::string::String;
use std::vec::Vec;

use crate::error::{Cause, Result};

/// The bytes that may still be copied.
pub(super) struct Budget(usize);

impl Budget {
    /// What each copy costs beyond its bytes.
    const OVERHEAD: usize = 4;

    pub fn of(file: &[u8]) -> Self {
        Self(file.len().saturating_mul(4).saturating_add(1 << 20))
    }

    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        const SPENT: Cause = Cause::Unsupported("a model that reuses its parts this often");
        self.0 = self.0.checked_sub(bytes.saturating_add(Self::OVERHEAD)).ok_or(SPENT)?;
        Ok(())
    }

    pub fn text(&mut self, text: &str) -> Result<String> {
        self.spend(text.len()).map(|()| text.into())
    }

    pub fn list<T: Copy, U>(&mut self, list: &[T], get: fn(T) -> U) -> Result<Vec<U>> {
        self.spend(size_of_val(list)).map(|()| list.iter().copied().map(get).collect())
    }
}
