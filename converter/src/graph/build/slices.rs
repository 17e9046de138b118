//! Evenly spaced parts of a tensor.

use std::ops::Range;

use flatling_schema::options::StridedSliceOptions;

use crate::Result;
use crate::graph::{Graph, Operator, ValueId};

/// Evenly spaced positions along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Steps {
    /// The first position.
    pub start: usize,
    /// How many there are.
    pub len: usize,
    /// The distance from each to the next.
    pub step: isize,
}

impl From<Range<usize>> for Steps {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, len: range.len(), step: 1 }
    }
}

impl Steps {
    /// The positions that Python's slice selects among `len`.
    pub fn python(len: usize, start: Option<i64>, stop: Option<i64>, step: i64) -> Self {
        let len = len as i64;
        let (least, most) = if step < 0 { (-1, len - 1) } else { (0, len) };
        let (first, last) = if step < 0 { (most, least) } else { (least, most) };
        let clamp = |index: i64| if index < 0 { index + len } else { index }.clamp(least, most);
        let (start, stop) = (start.map_or(first, clamp), stop.map_or(last, clamp));
        let span = ((stop - start) * step.signum()).max(0) as u64;
        let len = span.div_ceil(step.unsigned_abs().max(1)) as usize;
        Self { start: start.max(0) as usize, len, step: if len > 1 { step } else { step.signum() } as isize }
    }

    /// The last position, or the first if there are none.
    fn last(&self) -> i128 {
        self.start as i128 + self.len.saturating_sub(1) as i128 * self.step as i128
    }
}

/// An item between Python's square brackets. Negative positions count from the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subscript {
    /// One position, whose axis is dropped.
    Index(i64),
    /// `start:stop:step`.
    #[allow(missing_docs, reason = "they are Python's")]
    Slice { start: Option<i64>, stop: Option<i64>, step: i64 },
    /// All of as many axes as the other items leave.
    Ellipsis,
    /// A new axis of 1.
    NewAxis,
}

impl Subscript {
    /// `:`
    pub const ALL: Self = Self::Slice { start: None, stop: None, step: 1 };

    /// The axes that each of `items` stands for, and then those that are left, unless `rank` is too low.
    pub fn axes(items: &[Self], rank: usize) -> Option<Vec<Range<usize>>> {
        let takes_one = |item: &Self| matches!(item, Self::Index(_) | Self::Slice { .. });
        let (mut spare, mut end) =
            (rank.checked_sub(items.iter().filter(|item| takes_one(item)).count())?, 0);
        let next = |item: &Self| {
            let start = end;
            end += if *item == Self::Ellipsis { std::mem::take(&mut spare) } else { takes_one(item).into() };
            start..end
        };
        Some(items.iter().chain([&Self::Ellipsis]).map(next).collect())
    }
}

impl Graph {
    /// The part of `input` in `range` along `axis`.
    pub fn slice(&mut self, input: ValueId, axis: usize, range: Range<usize>) -> Result<ValueId> {
        self.dim(input, axis)?;
        let mut steps: Vec<Steps> = self[input].shape.iter().map(|&dim| (0..dim).into()).collect();
        steps[axis] = range.into();
        self.strided_slice(input, &steps)
    }

    /// The part of `input` at `index` along `axis`, without that axis.
    pub fn pick(&mut self, input: ValueId, axis: usize, index: usize) -> Result<ValueId> {
        self.dim(input, axis)?;
        let mut items = vec![Subscript::ALL; axis];
        items.push(Subscript::Index(index as i64));
        self.subscript(input, &items)
    }

    /// `input[items]`, as Python means it.
    pub fn subscript(&mut self, input: ValueId, items: &[Subscript]) -> Result<ValueId> {
        let shape = self[input].shape;
        let mut steps: Vec<Steps> = shape.iter().map(|&dim| (0..dim).into()).collect();
        let (mut dims, mut dropped) = (Vec::new(), 0i32);
        let axes = Subscript::axes(items, shape.len());
        let axes = axes.ok_or_else(|| self.invalid("it has more subscripts than its input has axes"))?;
        for (&item, axes) in items.iter().chain([&Subscript::Ellipsis]).zip(axes) {
            let axis = axes.start;
            match item {
                Subscript::NewAxis => dims.push(1),
                Subscript::Ellipsis => dims.extend(&shape[axes]),
                Subscript::Index(index) => {
                    let len = shape[axis] as i64;
                    self.require((-len..len).contains(&index), "an index is out of range")?;
                    steps[axis] = Steps { start: index.rem_euclid(len) as usize, len: 1, step: 1 };
                    dropped |= 1 << axis;
                }
                Subscript::Slice { start, stop, step } => {
                    self.require(step != 0, "a step is zero")?;
                    steps[axis] = Steps::python(shape[axis], start, stop, step);
                    dims.push(steps[axis].len);
                }
            }
        }
        // One STRIDED_SLICE can drop the axes too, but TensorFlow Lite Micro's takes only four.
        let cuts = (1..shape.elements()).contains(&dims.iter().product());
        let part = if cuts && dropped != 0 && shape.len() <= 4 && !items.contains(&Subscript::NewAxis) {
            self.add_strided_slice(input, &steps, dropped)?
        } else {
            self.strided_slice(input, &steps)?
        };
        self.reshape(part, &dims)
    }

    /// The elements of `input` at the given positions along each axis.
    pub fn strided_slice(&mut self, input: ValueId, steps: &[Steps]) -> Result<ValueId> {
        let shape = self[input].shape;
        let fits = |(steps, &dim): (&Steps, &usize)| {
            steps.len == 0 || steps.step != 0 && steps.start < dim && (0..dim as i128).contains(&steps.last())
        };
        let fits = steps.len() == shape.len() && steps.iter().zip(shape.iter()).all(fits);
        self.require(fits, "a slice is out of range")?;
        let plain = |&steps: &Steps| match steps.len {
            0 => (0..0).into(),
            1 => Steps { step: 1, ..steps },
            _ => steps,
        };
        let steps: Vec<_> = steps.iter().map(plain).collect();
        if steps.iter().any(|steps| steps.step != 1) {
            return self.add_strided_slice(input, &steps, 0);
        }
        let (starts, lens): (Vec<_>, Vec<_>) = steps.iter().map(|steps| (steps.start, steps.len)).unzip();
        if lens == *shape {
            return Ok(input);
        }
        let inputs = [input, self.indices(&starts)?, self.indices(&lens)?];
        self.rearrange(Operator::Slice, &inputs)
    }

    fn add_strided_slice(
        &mut self,
        input: ValueId,
        steps: &[Steps],
        shrink_axis_mask: i32,
    ) -> Result<ValueId> {
        let mut options = StridedSliceOptions { shrink_axis_mask, ..Default::default() };
        let end =
            |steps: &Steps| if steps.len == 0 { 0 } else { steps.last() as i32 + steps.step.signum() as i32 };
        // An end of -1 would count from the back.
        options.end_mask =
            steps.iter().enumerate().map(|(axis, steps)| i32::from(end(steps) < 0) << axis).sum();
        let starts = self.vector(steps.iter().map(|steps| steps.start as i32).collect())?;
        let ends = self.vector(steps.iter().map(end).collect())?;
        let strides = self.vector(steps.iter().map(|steps| steps.step as i32).collect())?;
        self.rearrange(Operator::StridedSlice(options), &[input, starts, ends, strides])
    }
}
