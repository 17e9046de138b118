//! Arenas, and the one place where they are split into disjoint borrows.
#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use zerocopy::FromBytes;

use crate::error::{ArenaKind, Cause, Result};
use crate::plan::{ALIGNMENT, Region, Span};
use crate::tensor::Plain;

/// Bytes that start at a multiple of 16, such as a model from `include_bytes!`.
///
/// ```
/// # use flatling_runtime::Aligned;
/// static MODEL: &Aligned<[u8]> = &Aligned(*b"the bytes of a model");
/// assert_eq!(MODEL.as_ptr() as usize % 16, 0);
/// ```
#[repr(C, align(16))]
pub struct Aligned<T: ?Sized>(pub T);

impl Deref for Aligned<[u8]> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// `N` bytes for an interpreter to work in. Any byte slice will do, but this one wastes none on alignment.
#[repr(C, align(8))]
pub struct Arena<const N: usize>([u8; N]);

impl<const N: usize> Arena<N> {
    /// An arena of zeros, so that a static one takes no flash.
    pub const fn new() -> Self {
        Self([0; N])
    }
}

impl<const N: usize> Default for Arena<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> Deref for Arena<N> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl<const N: usize> DerefMut for Arena<N> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// The bytes to skip before `memory` is aligned.
pub(crate) fn padding(memory: &[u8]) -> usize {
    memory.as_ptr().addr().wrapping_neg() % ALIGNMENT
}

/// All of `memory` that is aligned.
pub(crate) fn aligned(memory: &mut [u8]) -> &mut [u8] {
    let start = padding(memory);
    memory.get_mut(start..).unwrap_or_default()
}

/// The first `len` aligned bytes of `memory`.
pub(crate) fn take(memory: &mut [u8], len: usize, arena: ArenaKind) -> Result<&mut [u8]> {
    let needed = padding(memory) + len;
    aligned(memory).get_mut(..len).ok_or(Cause::ArenaTooSmall { arena, needed, exact: true })
}

const BAD_SPAN: Cause = Cause::Invalid("operands overlap, or the plan belongs to another model");

/// Exclusive access to the four regions, in the order of [`Region`].
pub(crate) struct Memory<'a> {
    regions: [NonNull<[u8]>; 4],
    borrow: PhantomData<(&'a [u8], &'a mut [u8])>,
}

// SAFETY: the pointers stand for shared and exclusive borrows of bytes, which are `Send`.
unsafe impl Send for Memory<'_> {}
// SAFETY: a shared `Memory` only reads.
unsafe impl Sync for Memory<'_> {}

impl<'a> Memory<'a> {
    pub(crate) fn new(model: &'a [u8], plan: &'a [u8], state: &'a mut [u8], scratch: &'a mut [u8]) -> Self {
        Self { regions: [model.into(), plan.into(), state.into(), scratch.into()], borrow: PhantomData }
    }

    #[inline]
    fn locate(&self, span: Span) -> Result<NonNull<[u8]>> {
        let region = self.regions[span.region_index()];
        if span.offset() > region.len() || span.len() > region.len() - span.offset() {
            return Err(BAD_SPAN);
        }
        // SAFETY: the offset is within the region.
        Ok(NonNull::slice_from_raw_parts(unsafe { region.cast().add(span.offset()) }, span.len()))
    }

    /// The bytes of `span`.
    pub(crate) fn read(&self, span: Span) -> Result<&[u8]> {
        // SAFETY: the span is in bounds, and writers need `&mut self`.
        self.locate(span).map(|bytes| unsafe { bytes.as_ref() })
    }

    /// Lends out `writes`, and everything that they do not overlap for reading.
    #[inline]
    pub(crate) fn split<'m>(&'m mut self, writes: &'m [Span]) -> Lender<'m> {
        Lender { reader: Reader { memory: self, writes }, lent: 0 }
    }

    /// The bytes of `span`, which must be in the arena.
    pub(crate) fn write(&mut self, span: Span) -> Result<&mut [u8]> {
        // SAFETY: the span is in bounds and writable, and `&mut self` excludes other borrows.
        self.locate_writable(span).map(|mut bytes| unsafe { bytes.as_mut() })
    }

    #[inline]
    fn locate_writable(&self, span: Span) -> Result<NonNull<[u8]>> {
        if span.region_index() < Region::State as usize { Err(BAD_SPAN) } else { self.locate(span) }
    }
}

/// Hands out each of a step's writable spans once, in order.
pub(crate) struct Lender<'m> {
    pub reader: Reader<'m>,
    lent: usize,
}

impl<'m> Lender<'m> {
    #[inline(always)]
    pub(crate) fn next<T: Plain>(&mut self) -> Result<&'m mut [T]> {
        let Reader { memory, writes } = self.reader;
        let span = writes[self.lent];
        let earlier = &writes[..self.lent];
        self.lent += 1;
        if span.is_empty() {
            return Ok(&mut []);
        }
        if earlier.iter().any(|&other| other.overlaps(span)) {
            return Err(BAD_SPAN);
        }
        // SAFETY: the span is in bounds and writable. It is lent once, it overlaps no span lent before it,
        // and readers refuse it. `split` holds the memory exclusively for `'m`.
        let bytes = unsafe { memory.locate_writable(span)?.as_mut() };
        <[T]>::mut_from_bytes(bytes).map_err(|_| BAD_SPAN)
    }
}

/// Reads whatever a step is not writing.
#[derive(Clone, Copy)]
pub struct Reader<'m> {
    memory: &'m Memory<'m>,
    writes: &'m [Span],
}

impl<'m> Reader<'m> {
    #[inline(never)]
    fn bytes(&self, span: Span) -> Option<&'m [u8]> {
        let is_constant = span.region_index() < Region::State as usize;
        if !is_constant && self.writes.iter().any(|&write| write.overlaps(span)) {
            return None;
        }
        // SAFETY: the span is in bounds, and overlaps nothing that is lent for writing.
        self.memory.locate(span).ok().map(|bytes| unsafe { bytes.as_ref() })
    }

    /// The elements in `span`.
    #[inline]
    pub fn get<T: Plain>(&self, span: Span) -> Result<&'m [T]> {
        match self.bytes(span) {
            Some([]) => Ok(&[]),
            bytes => bytes.and_then(|bytes| <[T]>::ref_from_bytes(bytes).ok()).ok_or(BAD_SPAN),
        }
    }

    /// The one value in `span`.
    #[inline]
    pub fn one<T: Plain>(&self, span: Span) -> Result<&'m T> {
        self.get(span)?.first().ok_or(BAD_SPAN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn never_lends_a_byte_twice() {
        let (mut state, mut scratch) = ([0; 8], [0; 8]);
        let mut memory = Memory::new(&[1, 2], &[], &mut state, &mut scratch);
        let span = |offset, len| Span::new(Region::Scratch, offset, len);

        let writes = [span(0, 4), Span::new(Region::State, 0, 4), span(3, 2), Span::new(Region::Model, 0, 1)];
        let mut lender = memory.split(&writes);
        assert!(lender.next::<u8>().is_ok() && lender.next::<u8>().is_ok());
        assert!(lender.next::<u8>().is_err(), "overlaps the first");
        assert!(lender.next::<u8>().is_err(), "the model is read-only");
        assert!(lender.reader.get::<u8>(span(4, 2)).is_err());
        assert!(lender.reader.get::<u8>(span(5, 4)).is_err(), "out of bounds");
        assert_eq!(lender.reader.get::<u8>(span(5, 3)), Ok(&[0; 3][..]));
    }
}
