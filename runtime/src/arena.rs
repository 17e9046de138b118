//! Arenas, and the one place where they are split into disjoint borrows.
#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;
use core::{hint, ptr};

use crate::error::{ArenaKind, Cause, Result};
use crate::plan::{ALIGNMENT, Region, Span};
use crate::shape::MAX_SIZE;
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

/// One region, in a form that makes checking a span three instructions.
#[derive(Clone, Copy)]
struct Extent {
    /// The region's start less its first span address, so that adding any span address gives a pointer.
    origin: *mut u8,
    /// The span address of its end.
    end: u32,
}

impl Extent {
    fn new(region: Region, bytes: *mut [u8]) -> Self {
        let addresses = Span::new(region, 0, bytes.len().min(MAX_SIZE)).addresses();
        let start = if bytes.is_empty() { ptr::dangling_mut::<u64>().cast() } else { bytes.cast::<u8>() };
        Self { origin: start.wrapping_sub(addresses.start as usize), end: addresses.end }
    }
}

/// Exclusive access to the four regions, in the order of [`Region`].
pub(crate) struct Memory<'a> {
    regions: [Extent; 4],
    borrow: PhantomData<(&'a [u8], &'a mut [u8])>,
}

// SAFETY: the pointers stand for shared and exclusive borrows of bytes, which are `Send`.
unsafe impl Send for Memory<'_> {}
// SAFETY: a shared `Memory` only reads.
unsafe impl Sync for Memory<'_> {}

impl<'a> Memory<'a> {
    pub(crate) fn new(model: &'a [u8], plan: &'a [u8], state: &'a mut [u8], scratch: &'a mut [u8]) -> Self {
        let regions = [
            Extent::new(Region::Model, ptr::from_ref(model).cast_mut()),
            Extent::new(Region::Plan, ptr::from_ref(plan).cast_mut()),
            Extent::new(Region::State, state),
            Extent::new(Region::Scratch, scratch),
        ];
        Self { regions, borrow: PhantomData }
    }

    /// The first element of `span`, if that is in bounds and a multiple of `alignment`.
    #[inline(always)]
    fn locate(&self, span: Span, alignment: usize) -> Option<NonNull<u8>> {
        // SAFETY: it is the span's own region.
        unsafe { self.locate_in(span.region_index(), span, alignment) }
    }

    /// # Safety
    /// The span does not start in an earlier region.
    #[inline(always)]
    unsafe fn locate_in(&self, region: usize, span: Span, alignment: usize) -> Option<NonNull<u8>> {
        let (region, addresses) = (&self.regions[region], span.addresses());
        let first = region.origin.wrapping_add(addresses.start as usize);
        if addresses.start > addresses.end
            || addresses.end > region.end
            || first.addr() & (alignment - 1) != 0
        {
            hint::cold_path();
            return None;
        }
        // SAFETY: it points into a region, or just past one.
        unsafe { hint::assert_unchecked(!first.is_null()) };
        NonNull::new(first)
    }

    /// The bytes of `span`.
    pub(crate) fn read(&self, span: Span) -> Result<&[u8]> {
        // SAFETY: the span is in bounds, and writers need `&mut self`.
        self.locate(span, 1).map(|first| unsafe { elements(first, span).as_ref() }).ok_or(BAD_SPAN)
    }

    /// The bytes of `span`, which must be in the arena.
    pub(crate) fn write(&mut self, span: Span) -> Result<&mut [u8]> {
        let first = self.locate(span, 1).filter(|_| !span.is_constant());
        // SAFETY: the span is in bounds and writable, and `&mut self` excludes other borrows.
        first.map(|first| unsafe { elements(first, span).as_mut() }).ok_or(BAD_SPAN)
    }

    /// Lends out `writes`, and everything that they do not overlap for reading.
    #[inline(always)]
    pub(crate) fn split<'m>(&'m mut self, writes: &'m [Span]) -> Lender<'m> {
        Lender {
            reader: Reader {
                memory: self,
                writes,
                #[cfg(hosted)]
                backend: crate::Backend::BUILT,
            },
            lent: 0,
        }
    }
}

#[inline(always)]
fn elements<T>(first: NonNull<u8>, span: Span) -> NonNull<[T]> {
    NonNull::slice_from_raw_parts(first.cast(), span.len() / size_of::<T>().max(1))
}

#[inline(always)]
fn is_apart(span: Span, others: &[Span]) -> bool {
    others.iter().all(|other| other.is_apart_from(span))
}

/// Hands out each of a step's writable spans once, in order.
pub(crate) struct Lender<'m> {
    pub reader: Reader<'m>,
    lent: usize,
}

impl<'m> Lender<'m> {
    #[inline(always)]
    pub(crate) fn next<T: Plain>(&mut self) -> Result<&'m mut [T]> {
        let Reader { memory, writes, .. } = self.reader;
        let (span, earlier) = (writes[self.lent], &writes[..self.lent]);
        self.lent += 1;
        if span.is_empty() {
            return Ok(&mut []);
        }
        if span.is_constant() || !is_apart(span, earlier) {
            hint::cold_path();
            return Err(BAD_SPAN);
        }
        let first = memory.locate(span, align_of::<T>()).ok_or(BAD_SPAN)?;
        // SAFETY: the span is in bounds, aligned and writable, and any bytes are a `T`. It is lent once, it
        // overlaps no span lent before it, and readers refuse it. `split` holds the memory for `'m`.
        Ok(unsafe { elements(first, span).as_mut() })
    }
}

/// Reads whatever a step is not writing.
#[derive(Clone, Copy)]
pub struct Reader<'m> {
    memory: &'m Memory<'m>,
    writes: &'m [Span],
    /// What the plan was made for. Firmware has only one.
    #[cfg(hosted)]
    pub(crate) backend: crate::Backend,
}

impl<'m> Reader<'m> {
    /// What the plan was made for.
    #[inline(always)]
    pub(crate) fn backend(&self) -> crate::Backend {
        cfg_select! {
            hosted => self.backend,
            _ => crate::Backend::BUILT,
        }
    }

    /// The elements in `span`.
    #[cfg_attr(hosted, inline(never))]
    #[cfg_attr(not(hosted), inline(always))]
    pub fn get<T: Plain>(&self, span: Span) -> Result<&'m [T]> {
        // SAFETY: nothing constant is lent.
        unsafe { self.get_if(span.is_constant(), span) }
    }

    /// Like [`Reader::get`], but only for a table of the plan, and faster.
    #[inline(always)]
    pub(crate) fn get_table<T: Plain>(&self, span: Span) -> Result<&'m [T]> {
        if span.region_index() == Region::Model as usize {
            hint::cold_path();
            return Err(BAD_SPAN);
        }
        // SAFETY: checked above.
        let first = unsafe { self.memory.locate_in(Region::Plan as usize, span, align_of::<T>()) };
        // SAFETY: these are aligned bytes of the plan, which nothing writes, and any bytes are a `T`.
        first.map(|first| unsafe { elements(first, span).as_ref() }).ok_or(BAD_SPAN)
    }

    /// Like [`Reader::get`], but faster for a span that is likely to be in the arena.
    #[inline(always)]
    pub(crate) fn get_activation<T: Plain>(&self, span: Span) -> Result<&'m [T]> {
        // SAFETY: that is the condition.
        unsafe { self.get_if(is_apart(span, self.writes), span) }
    }

    /// # Safety
    /// If `is_free`, the span overlaps nothing that is lent for writing.
    #[inline(always)]
    unsafe fn get_if<T: Plain>(&self, is_free: bool, span: Span) -> Result<&'m [T]> {
        #[cold]
        #[inline(never)]
        fn locate_slowly(
            span: Span,
            alignment: usize,
            memory: &Memory,
            writes: &[Span],
        ) -> Option<NonNull<u8>> {
            if span.is_empty() {
                return Some(NonNull::without_provenance(alignment.try_into().ok()?));
            }
            memory.locate(span, alignment).filter(|_| is_apart(span, writes))
        }
        let first = match is_free.then(|| self.memory.locate(span, align_of::<T>())) {
            Some(Some(first)) => first,
            _ => locate_slowly(span, align_of::<T>(), self.memory, self.writes).ok_or(BAD_SPAN)?,
        };
        // SAFETY: the span is in bounds, aligned and not being written, and any bytes are a `T`.
        Ok(unsafe { elements(first, span).as_ref() })
    }

    /// The one value in `span`.
    #[cfg_attr(hosted, inline(never))]
    #[cfg_attr(not(hosted), inline)]
    pub fn one<T: Plain>(&self, span: Span) -> Result<&'m T> {
        if size_of::<T>() == 0 {
            return bytemuck::try_from_bytes(&[]).map_err(|_| BAD_SPAN);
        }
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
