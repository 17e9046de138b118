//! The plan: plain data with no pointers or `usize`, so a host computes exactly what a device runs.
//!
//! A [`Header`] comes first, then tables that spans point to, then the steps one after another.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::error::{Result, refuse};
use crate::tensor::Affine;

/// Every buffer and table starts at a multiple of this.
pub(crate) const ALIGNMENT: usize = 8;

/// Declares `repr(C)` structs that can be stored in a plan.
macro_rules! plan_data {
    ($($(#[$meta:meta])* $visibility:vis struct $name:ident $fields:tt)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        $visibility struct $name $fields
    )*};
}
pub(crate) use plan_data;

/// One of the four memories that a step can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Region {
    Model,
    Plan,
    /// Keeps its contents from one invocation to the next.
    State,
    Scratch,
}

/// A range of bytes in one region.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    /// The region in the top two bits, so spans of different regions never overlap.
    address: u32,
    len: u32,
}

impl Span {
    const OFFSET_BITS: u32 = 30;

    pub(crate) fn new(region: Region, offset: usize, len: usize) -> Self {
        Self { address: (region as u32) << Self::OFFSET_BITS | offset as u32, len: len as u32 }
    }

    /// The region's position in [`Region`].
    #[inline]
    pub(crate) fn region_index(self) -> usize {
        (self.address >> Self::OFFSET_BITS) as usize
    }

    #[inline]
    pub(crate) fn offset(self) -> usize {
        (self.address & ((1 << Self::OFFSET_BITS) - 1)) as usize
    }

    /// The size in bytes.
    #[inline]
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there are no bytes.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    #[inline]
    pub(crate) fn range(self) -> Range<usize> {
        self.offset()..self.offset() + self.len()
    }

    /// The given bytes, counted from this span's start.
    #[inline]
    pub(crate) fn at(self, bytes: Range<usize>) -> Self {
        Self {
            address: self.address.wrapping_add(bytes.start as u32),
            len: bytes.end.wrapping_sub(bytes.start) as u32,
        }
    }

    /// Its addresses. A damaged span's end may wrap around to before its start.
    #[inline(always)]
    pub(crate) fn addresses(self) -> Range<u32> {
        self.address..self.address.wrapping_add(self.len)
    }

    /// Whether it is in the model or the plan.
    #[inline(always)]
    pub(crate) fn is_constant(self) -> bool {
        self.region_index() < Region::State as usize
    }

    /// Whether one of two valid spans ends before the other starts, or this one is empty.
    #[inline(always)]
    pub(crate) fn is_apart_from(self, other: Self) -> bool {
        let (own, other) = (self.addresses(), other.addresses());
        own.end <= other.start || other.end <= own.start || self.len == 0
    }

    #[inline]
    pub(crate) fn overlaps(self, other: Self) -> bool {
        !(self.is_apart_from(other) || other.is_empty())
    }
}

/// An operator of the model: its subgraph in the top bits, and its position there in the rest.
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Site(u32);

impl Site {
    const OPERATOR_BITS: u32 = 20;
    /// No operator has this position.
    const WHOLE: u32 = (1 << Self::OPERATOR_BITS) - 1;

    pub(crate) fn require_fits(subgraph: usize, operators: usize) -> Result<()> {
        refuse(subgraph >> (u32::BITS - Self::OPERATOR_BITS) != 0, "a model with more than 4,096 subgraphs")?;
        refuse(operators > Self::WHOLE as usize, "a subgraph with 2^20 operators or more")
    }

    pub(crate) fn new(subgraph: usize, operator: usize) -> Self {
        Self((subgraph as u32) << Self::OPERATOR_BITS | operator as u32)
    }

    /// Stands for a subgraph itself.
    pub(crate) fn whole(subgraph: usize) -> Self {
        Self::new(subgraph, Self::WHOLE as usize)
    }

    pub(crate) fn subgraph(self) -> usize {
        (self.0 >> Self::OPERATOR_BITS) as usize
    }

    pub(crate) fn operator(self) -> u32 {
        self.0 & Self::WHOLE
    }
}

plan_data! {
    pub(crate) struct Header {
        pub backend: u16,
        /// Not zero if inputs keep their values across invocations.
        pub keeps_inputs: u16,
        pub state_bytes: u32,
        pub scratch_bytes: u32,
        /// [`Entry`] records; the first is the main graph.
        pub entries: Span,
        /// [`Reset`] records.
        pub resets: Span,
    }

    /// A subgraph that the caller can invoke.
    pub(crate) struct Entry {
        pub name: Span,
        /// [`PortRecord`]s: the inputs, the outputs, then every tensor if all are preserved.
        pub ports: Span,
        pub inputs: u16,
        pub outputs: u16,
        /// Offsets in the plan.
        pub first_step: u32,
        pub end_step: u32,
    }

    /// A tensor that the caller can reach.
    pub(crate) struct PortRecord {
        pub data: Span,
        pub name: Span,
        /// The dimensions, as int32.
        pub shape: Span,
        /// A scale of zero means that the tensor is not quantized.
        pub affine: Affine,
        pub dtype: i32,
    }

    /// State, and the byte that fills it at the start.
    pub(crate) struct Reset {
        pub state: Span,
        pub fill: u32,
    }

    /// One routine applied to its operands. The routine's parameters follow.
    pub(crate) struct Step {
        /// An index into the kernels that the plan was made with.
        pub kernel: u16,
        /// An index into that kernel's routines.
        pub routine: u8,
        /// Not zero if the pieces run last to first, as they must when the output overlaps the input's end.
        pub backwards: u8,
        pub site: Site,
        pub rows: u32,
        pub rows_per_piece: u32,
        pub input: Span,
        /// The first row of the output.
        pub output_row: Span,
        pub scratch: Span,
    }
}

impl Step {
    /// The rows of the next piece, once `done` rows are finished.
    #[inline]
    pub(crate) fn piece(&self, done: usize) -> Range<usize> {
        let (rows, size) = (self.rows as usize, self.rows_per_piece as usize);
        if self.backwards == 0 {
            done..rows.min(done + size)
        } else {
            // The same pieces as forwards, so the short one comes first.
            let end = rows - done;
            if done == 0 { (end - 1) / size * size..end } else { end - size..end }
        }
    }

    /// Where `rows` of the output lie.
    #[inline]
    pub(crate) fn output(&self, rows: Range<usize>) -> Span {
        let row = self.output_row.len();
        self.output_row.at(rows.start * row..rows.end * row)
    }
}
