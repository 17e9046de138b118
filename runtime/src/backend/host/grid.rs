//! A rectangle of an output, so that threads can share that out by pixels or by channels.

use core::marker::PhantomData;

/// Exclusive access to some rows and columns of a matrix.
pub struct Grid<'a, T> {
    first: *mut T,
    rows: usize,
    columns: usize,
    stride: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it stands for an exclusive borrow.
unsafe impl<T: Send> Send for Grid<'_, T> {}

impl<'a, T> Grid<'a, T> {
    /// All the whole rows in `values`.
    pub fn new(values: &'a mut [T], columns: usize) -> Self {
        let rows = values.len() / columns;
        Self { first: values.as_mut_ptr(), rows, columns, stride: columns, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The elements from one row to the next.
    #[inline(always)]
    pub(super) fn stride(&self) -> usize {
        self.stride
    }

    /// Takes off the first rows, up to `count`.
    #[inline(always)]
    pub fn take_rows(&mut self, count: usize) -> Self {
        let taken = Self { rows: count.min(self.rows), ..*self };
        (self.first, self.rows) = (self.at(taken.rows, 0), self.rows - taken.rows);
        taken
    }

    /// Takes off the first columns, up to `count`.
    #[inline(always)]
    pub fn take_columns(&mut self, count: usize) -> Self {
        let taken = Self { columns: count.min(self.columns), ..*self };
        (self.first, self.columns) = (self.at(0, taken.columns), self.columns - taken.columns);
        taken
    }

    /// An element, which may be written if it is within the rows and columns.
    #[inline(always)]
    pub(super) fn at(&self, row: usize, column: usize) -> *mut T {
        self.first.wrapping_add(row * self.stride + column)
    }
}
