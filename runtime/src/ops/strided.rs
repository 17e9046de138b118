//! Copies the elements that a walk visits, a block of runs at a time.

use super::prelude::*;
use super::walk::{Axis, Runs, for_each_block};
use crate::backend::Backend;

/// An operand of a walk, as bytes.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub bytes: &'a [u8],
    /// The bytes of an element.
    pub size: usize,
    pub axes: &'a [Axis],
    /// Which of the walk's two operands this is.
    pub side: usize,
    /// The element at the walk's first position.
    pub start: usize,
}

impl<'a> Strided<'a> {
    /// The first operand of a walk.
    pub fn new(bytes: &'a [u8], size: usize, axes: &'a [Axis], start: usize) -> Self {
        Self { bytes, size, axes, side: 0, start }
    }

    /// Fills `output` with the elements at the walk's `positions`.
    pub fn copy(self, backend: Backend, positions: Range<usize>, output: &mut [u8]) {
        let Self { bytes, size, axes, side, start } = self;
        for_each_block(axes, positions, &mut |Runs { first, count, spacings }| {
            let block = Block {
                first: start.wrapping_add_signed(first.starts[side]),
                counts: [count, first.positions.len()],
                strides: [spacings[side], first.strides[side]],
            };
            let output = &mut output[first.positions.start * size..][..count * block.counts[1] * size];
            match (block.strides[1], size) {
                (1, _) => block.copy_rows(bytes, output, size),
                (_, 1) => block.copy::<1>(backend, bytes, output),
                (_, 2) if cfg!(hosted) => block.copy_each(bytes, output, 2),
                (_, 8) if cfg!(hosted) => block.copy_each(bytes, output, 8),
                (_, 4) => block.copy::<4>(backend, bytes, output),
                _ => block.copy_each(bytes, output, size),
            }
        });
    }
}

/// Elements in rows and columns, which become consecutive.
#[derive(Clone, Copy)]
pub struct Block {
    pub first: usize,
    /// Of the rows, and of the elements in each.
    pub counts: [usize; 2],
    pub strides: [isize; 2],
}

impl Block {
    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> usize {
        self.first
            .wrapping_add_signed(row.cast_signed() * self.strides[0] + column.cast_signed() * self.strides[1])
    }

    /// For rows whose elements are consecutive already.
    fn copy_rows(self, input: &[u8], output: &mut [u8], size: usize) {
        let len = self.counts[1] * size;
        for row in 0..self.counts[0] {
            copy_short(&input[self.at(row, 0) * size..][..len], &mut output[row * len..][..len]);
        }
    }

    #[inline]
    fn copy<const SIZE: usize>(self, backend: Backend, input: &[u8], output: &mut [u8]) {
        #[cfg(hosted)]
        if backend.vectors().is_some_and(|vectors| vectors.try_transpose::<SIZE>(self, input, output)) {
            return;
        }
        let (elements, slots) = (input.as_chunks::<SIZE>().0, output.as_chunks_mut::<SIZE>().0);
        match (self.strides, self.counts[1]) {
            ([_, 0], len) => backend.vectorized(
                #[inline(always)]
                |_| {
                    for row in 0..self.counts[0] {
                        fill_short(&mut slots[row * len..][..len], elements[self.at(row, 0)]);
                    }
                },
            ),
            // Three planes into pixels, as nearly every image model from PyTorch begins.
            ([1, _], 3) if Backend::HAS_VECTORS => backend.vectorized(
                #[inline(always)]
                |_| {
                    let plane = |index| &elements[self.at(0, index)..][..self.counts[0]];
                    let colours = plane(0).iter().zip(plane(1)).zip(plane(2));
                    for (pixel, ((&red, &green), &blue)) in slots.as_chunks_mut().0.iter_mut().zip(colours) {
                        *pixel = [red, green, blue];
                    }
                },
            ),
            _ => self.for_each(|from, to| slots[to] = elements[from]),
        }
    }

    /// Inlined, so that a constant `size` turns each copy into a load and a store.
    #[inline(always)]
    fn copy_each(self, input: &[u8], output: &mut [u8], size: usize) {
        self.for_each(|from, to| output[to * size..][..size].copy_from_slice(&input[from * size..][..size]));
    }

    /// Visits the place of each element in the input and in the output.
    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        /// Starting such a row would take longer than copying it, so the columns are the outer loop.
        const SHORT_ROW: usize = 8;
        let level = |axis: usize, to: usize| (self.counts[axis], self.strides[axis], to);
        let (rows, columns) = (level(0, self.counts[1]), level(1, 1));
        let (outer, inner) = if columns.0 <= SHORT_ROW { (columns, rows) } else { (rows, columns) };
        for index in 0..outer.0 {
            let (mut from, mut to) =
                (self.first.wrapping_add_signed(index.cast_signed() * outer.1), index * outer.2);
            for _ in 0..inner.0 {
                visit(from, to);
                (from, to) = (from.wrapping_add_signed(inner.1), to + inner.2);
            }
        }
    }
}

/// `copy_from_slice`, without the call where that would take a host longer than the copy.
#[inline(always)]
pub fn copy_short(from: &[u8], to: &mut [u8]) {
    #[inline(always)]
    fn both_ends<const N: usize>(from: &[u8], to: &mut [u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..][..N].copy_from_slice(&from[last..]);
    }
    match from.len() {
        _ if !cfg!(hosted) => to.copy_from_slice(from),
        1 => to[0] = from[0],
        2..4 => both_ends::<2>(from, to),
        4..8 => both_ends::<4>(from, to),
        8..16 => both_ends::<8>(from, to),
        16..=32 => both_ends::<16>(from, to),
        33..=64 => both_ends::<32>(from, to),
        65..=128 => both_ends::<64>(from, to),
        _ => to.copy_from_slice(from),
    }
}

/// `fill`, likewise.
#[inline(always)]
fn fill_short<T: Copy>(slots: &mut [T], value: T) {
    let chunk = [value; 16];
    match slots.last_chunk_mut() {
        Some(last) if cfg!(hosted) => {
            *last = chunk;
            slots.as_chunks_mut().0.iter_mut().for_each(|slots| *slots = chunk);
        }
        _ => slots.fill(value),
    }
}
