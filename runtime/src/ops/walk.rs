//! Strided traversal, which broadcasting, transposition, slicing and reduction all come down to.

use super::prelude::*;

/// Tiling and block rearrangements split dimensions in two.
const MOST_AXES: usize = 2 * MAX_RANK;

plan_data! {
    /// One dimension of a walk.
    pub struct Axis {
        /// The number of positions.
        pub len: u32,
        /// How many elements one step moves in each of two operands.
        pub strides: [i32; 2],
    }
}

/// A walk under construction, outermost axis first. Axes that continue one another merge.
#[derive(Default)]
pub struct Walk(heapless::Vec<Axis, MOST_AXES>);

impl Walk {
    /// A walk over `shape` through two operands that broadcast to it.
    pub fn broadcast(shape: &Shape, operands: [&Shape; 2]) -> Result<Self> {
        let mut walk = Self::default();
        for (axis, &len) in shape.iter().enumerate() {
            walk.push_both(len, operands.map(|operand| broadcast_stride(operand, shape.len(), axis)))?;
        }
        Ok(walk)
    }

    /// Adds an inner axis that moves through two operands.
    pub fn push_both(&mut self, len: usize, strides: [isize; 2]) -> Result<()> {
        if len == 1 {
            return Ok(());
        }
        let axis = Axis { len: len as u32, strides: strides.map(|stride| stride as i32) };
        let spans = axis.strides.map(|stride| i64::from(stride) * i64::from(axis.len));
        if let Some(outer) = self.0.last_mut().filter(|outer| outer.strides.map(i64::from) == spans) {
            *outer = Axis { len: outer.len * axis.len, ..axis };
            return Ok(());
        }
        self.0.push(axis).map_err(|_| Cause::Unsupported("this many dimensions"))
    }

    /// Adds an inner axis that moves through one operand.
    pub fn push(&mut self, len: usize, stride: isize) -> Result<()> {
        self.push_both(len, [stride, 0])
    }

    /// The axes. There is always one.
    pub fn axes(&self) -> &[Axis] {
        if self.0.is_empty() { &[Axis { len: 1, strides: [1, 1] }] } else { &self.0 }
    }

    /// The number of positions.
    pub fn elements(&self) -> usize {
        self.0.iter().map(|axis| axis.len as usize).product()
    }

    /// Whether the walk visits consecutive elements of the first operand.
    pub fn is_contiguous(&self) -> bool {
        matches!(self.axes(), [Axis { strides: [1, _], .. }])
    }
}

/// How far a step along `axis` of a broadcast result of `rank` moves in an operand of `shape`.
pub fn broadcast_stride(shape: &Shape, rank: usize, axis: usize) -> isize {
    let inner: usize = (axis + 1..rank).map(|inner| shape.aligned(rank, inner)).product();
    if shape.aligned(rank, axis) == 1 { 0 } else { inner.cast_signed() }
}

/// Consecutive positions along a walk's innermost axis.
pub struct Run {
    /// The positions, counted from the start of the range that is walked.
    pub positions: Range<usize>,
    /// The offset of the first position in each operand.
    pub starts: [isize; 2],
    /// The innermost axis's strides.
    pub strides: [isize; 2],
}

impl Run {
    /// The offset in `operand` of this run's position `index`.
    #[inline]
    pub fn offset(&self, operand: usize, index: usize) -> isize {
        self.starts[operand] + index.cast_signed() * self.strides[operand]
    }
}

/// Runs of one length that follow one another along a walk's second axis from the inside.
pub struct Runs {
    pub first: Run,
    pub count: usize,
    /// From the start of one to the next, in each operand.
    pub spacings: [isize; 2],
}

/// Visits the positions in `range`, in order.
#[inline]
pub fn for_each_run(axes: &[Axis], range: Range<usize>, mut visit: impl FnMut(Run)) {
    for_each_block(axes, range, &mut |Runs {
                                          first: Run { mut positions, mut starts, strides },
                                          count,
                                          spacings,
                                      }| {
        for _ in 0..count {
            visit(Run { positions: positions.clone(), starts, strides });
            positions = positions.end..positions.end + positions.len();
            starts = [starts[0] + spacings[0], starts[1] + spacings[1]];
        }
    });
}

/// The same, with as many runs at once as there can be.
#[inline(never)]
pub fn for_each_block(axes: &[Axis], range: Range<usize>, visit: &mut dyn FnMut(Runs)) {
    let Some((inner, outer)) = axes.split_last().filter(|_| !range.is_empty()) else { return };
    let outer = outer.last().unwrap_or(&Axis { len: 1, strides: [0; 2] });
    let (mut cursor, mut done) = (Cursor::at(axes, range.start), 0);
    while done < range.len() {
        let left = range.len() - done;
        let len = ((inner.len - cursor.indices[0]) as usize).min(left);
        let most = if len == inner.len as usize { (outer.len - cursor.indices[1]) as usize } else { 1 };
        let count = if most * len <= left { most } else { left / len };
        let [strides, spacings] = [inner, outer].map(|axis| axis.strides.map(|stride| stride as isize));
        visit(Runs {
            first: Run { positions: done..done + len, starts: cursor.offsets, strides },
            count,
            spacings,
        });
        cursor.indices[1] += count as u32 - 1;
        shift(&mut cursor.offsets, outer, count.cast_signed() - 1);
        cursor.next_run(axes);
        done += count * len;
    }
}

/// The offset of a walk's `position` in the first operand.
#[inline(never)]
pub fn offset_of(axes: &[Axis], position: usize) -> isize {
    Cursor::at(axes, position).offsets[0]
}

struct Cursor {
    /// Innermost first.
    indices: [u32; MOST_AXES],
    offsets: [isize; 2],
}

impl Cursor {
    fn at(axes: &[Axis], position: usize) -> Self {
        let mut cursor = Self { indices: [0; MOST_AXES], offsets: [0; 2] };
        let mut rest = position as u32;
        for (axis, index) in axes.iter().rev().zip(&mut cursor.indices) {
            // Some cores divide in software.
            (*index, rest) = if rest < axis.len { (rest, 0) } else { (rest % axis.len, rest / axis.len) };
            shift(&mut cursor.offsets, axis, *index as isize);
        }
        cursor
    }

    #[inline]
    fn next_run(&mut self, axes: &[Axis]) {
        for (depth, (axis, index)) in axes.iter().rev().zip(&mut self.indices).enumerate() {
            if depth > 0 && *index + 1 < axis.len {
                *index += 1;
                return shift(&mut self.offsets, axis, 1);
            }
            shift(&mut self.offsets, axis, -(core::mem::take(index) as isize));
        }
    }
}

#[inline]
fn shift(offsets: &mut [isize; 2], axis: &Axis, steps: isize) {
    offsets[0] += steps * axis.strides[0] as isize;
    offsets[1] += steps * axis.strides[1] as isize;
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    #[test]
    fn resumes_anywhere_and_merges_axes() {
        let mut walk = Walk::default();
        for (len, stride) in [(2, 1), (1, 99), (2, 6), (3, 2)] {
            walk.push(len, stride).unwrap();
        }
        assert_eq!(walk.axes().len(), 2);
        let mut offsets = Vec::new();
        for_each_run(walk.axes(), 4..9, |run| {
            offsets.extend((0..run.positions.len()).map(|i| run.offset(0, i)))
        });
        assert_eq!(offsets, [8, 10, 1, 3, 5]);
    }
}
