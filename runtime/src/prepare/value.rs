//! Where bytes are, while a model is being lowered.

use core::ops::Range;

use crate::error::{Result, require};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    Model,
    Plan,
    /// In the state region, but written only once an invocation.
    Preserved,
    /// In the state region, and open to change at any step.
    Variable,
    /// No bytes, but the handle of a variable. The offset is its position among the shared records.
    Handle,
    Buffer(u32),
}

impl Home {
    const FIXED: [Self; 5] = [Self::Model, Self::Plan, Self::Preserved, Self::Variable, Self::Handle];

    pub fn encode(self) -> u32 {
        match self {
            Self::Model => 0,
            Self::Plan => 1,
            Self::Preserved => 2,
            Self::Variable => 3,
            Self::Handle => 4,
            Self::Buffer(index) => index + 5,
        }
    }

    pub fn decode(code: u32) -> Self {
        Self::FIXED.get(code as usize).copied().unwrap_or_else(|| Self::Buffer(code - 5))
    }
}

/// Bytes that steps can read or write. Their address may not be settled yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Value {
    pub(super) home: Home,
    pub(super) offset: usize,
    pub(super) len: usize,
}

impl Value {
    /// No bytes, for a step that has no input.
    pub const EMPTY: Self = Self { home: Home::Plan, offset: 0, len: 0 };

    /// The size in bytes.
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Whether it stands for a variable, and has no bytes of its own.
    pub(crate) fn is_handle(self) -> bool {
        self.home == Home::Handle
    }

    /// Some of the bytes.
    pub fn slice(self, bytes: Range<usize>) -> Result<Self> {
        require(bytes.start <= bytes.end && bytes.end <= self.len, "a slice is out of bounds")?;
        Ok(Self { offset: self.offset + bytes.start, len: bytes.len(), ..self })
    }
}
