//! The planner's tables. They live in the scratch arena, which holds nothing else before the first invocation.

use crate::error::{ArenaKind, Cause, Result};
use crate::plain;
use crate::plan::{Site, plan_data};

/// Stands for "none" in a field that holds an index.
pub(super) const NONE: u32 = u32::MAX;

plan_data! {
    /// What is known of one tensor.
    pub(super) struct Slot {
        /// An encoded `Home`, or [`NONE`] before the tensor has a value.
        pub home: u32,
        pub offset: u32,
        /// The position of the last operator that reads it, or [`NONE`] for a graph output.
        pub last_reader: u32,
    }

    /// A piece of the scratch arena. Buffers are listed in the order of their first step.
    pub(super) struct Buffer {
        pub size: u32,
        pub first_step: u32,
        pub last_step: u32,
        /// Where it is placed, or [`NONE`].
        pub offset: u32,
        /// The buffer that this one is computed from row by row, or [`NONE`].
        pub source: u32,
        /// It may overlap `source` if it starts at least this much lower, with rows running forwards...
        pub below_source: i32,
        /// ...or this much higher, with rows running backwards.
        pub above_source: i32,
        /// The nearest earlier buffer that dies later, or [`NONE`]. Lets a search skip dead buffers.
        pub outliver: u32,
    }

    /// State that several steps refer to, though no tensor holds it.
    pub(super) struct Shared {
        /// The operator that it is known by.
        pub owner: Site,
        /// Where it is in the state region, or [`NONE`] until its size is known.
        pub offset: u32,
        pub len: u32,
    }
}

/// Placement needs two lists of buffer indices.
const LIST_BYTES_PER_BUFFER: usize = 2 * size_of::<u32>();

pub(super) struct Work<'w> {
    pub slots: &'w mut [Slot],
    /// Buffers and their lists grow from its start, and shared records from its end.
    rest: &'w mut [u8],
    buffer_count: usize,
    shared_count: usize,
}

impl<'w> Work<'w> {
    /// Tables in `memory`, which already holds `buffer_count` buffers.
    pub fn new(memory: &'w mut [u8], tensors: usize, buffer_count: usize) -> Result<Self> {
        let (slots, rest) =
            plain::split_mut(memory, tensors).ok_or_else(|| too_small(tensors * size_of::<Slot>()))?;
        let aligned_len = rest.len() & !3;
        Ok(Self { slots, rest: &mut rest[..aligned_len], buffer_count, shared_count: 0 })
    }

    /// The memory that these tables need.
    pub fn bytes(&self) -> usize {
        size_of_val(self.slots)
            + self.buffer_count * (size_of::<Buffer>() + LIST_BYTES_PER_BUFFER)
            + self.shared_count * size_of::<Shared>()
    }

    fn require_room(&self) -> Result<()> {
        let needed = self.bytes();
        if needed > size_of_val(self.slots) + self.rest.len() { Err(too_small(needed)) } else { Ok(()) }
    }

    pub fn push(&mut self, buffer: Buffer) -> Result<()> {
        self.buffer_count += 1;
        self.require_room()?;
        let index = self.buffer_count - 1;
        self.buffers()[index] = buffer;
        Ok(())
    }

    /// Adds a shared record that has no memory yet, and returns its position.
    pub fn push_shared(&mut self, owner: Site) -> Result<usize> {
        let index = self.shared_count;
        self.shared_count += 1;
        self.require_room()?;
        *self.shared(index) = Shared { owner, offset: NONE, len: 0 };
        Ok(index)
    }

    pub fn shared_count(&self) -> usize {
        self.shared_count
    }

    pub fn shared(&mut self, index: usize) -> &mut Shared {
        let start = self.rest.len() - (index + 1) * size_of::<Shared>();
        &mut plain::split_mut(&mut self.rest[start..], 1).unwrap_or_default().0[0]
    }

    pub fn buffers(&mut self) -> &mut [Buffer] {
        self.buffers_and_lists().0
    }

    /// The buffers, and room for two indices for each.
    pub fn buffers_and_lists(&mut self) -> (&mut [Buffer], &mut [u32]) {
        let count = self.buffer_count;
        let (buffers, rest) = plain::split_mut(self.rest, count).unwrap_or_default();
        (buffers, plain::split_mut(rest, 2 * count).unwrap_or_default().0)
    }
}

fn too_small(needed: usize) -> Cause {
    Cause::ArenaTooSmall { arena: ArenaKind::Scratch, needed, exact: false }
}
