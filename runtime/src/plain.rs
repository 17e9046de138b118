//! Plain data as bytes, and bytes as plain data.

use bytemuck::{must_cast_slice, must_cast_slice_mut, try_cast_slice_mut};

use crate::tensor::Plain;

/// The bytes of `values`.
#[inline(always)]
pub fn bytes<T: Plain>(values: &[T]) -> &[u8] {
    must_cast_slice(values)
}

/// The bytes of `values`, to change.
#[inline(always)]
pub fn bytes_mut<T: Plain>(values: &mut [T]) -> &mut [u8] {
    must_cast_slice_mut(values)
}

/// The value that `bytes` start with, and the rest, if it is there and aligned.
#[inline(always)]
pub fn split_first<T: Plain>(bytes: &[u8]) -> Option<(&T, &[u8])> {
    let (first, rest) = bytes.split_at_checked(size_of::<T>())?;
    Some((bytemuck::try_from_bytes(first).ok()?, rest))
}

/// The `count` values that `bytes` start with, and the rest, if they are there and aligned.
#[inline(always)]
pub fn split_mut<T: Plain>(bytes: &mut [u8], count: usize) -> Option<(&mut [T], &mut [u8])> {
    let (values, rest) = bytes.split_at_mut_checked(count.checked_mul(size_of::<T>())?)?;
    Some((try_cast_slice_mut(values).ok()?, rest))
}
