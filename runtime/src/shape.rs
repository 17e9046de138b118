//! Tensor shapes.

use core::fmt;
use core::ops::Deref;

use crate::error::{Cause, Result, refuse, require};

/// The most dimensions that a tensor may have.
pub const MAX_RANK: usize = 6;

/// The most elements in a tensor, and the most bytes in a model or an arena. Sums and small multiples of
/// such numbers fit in 32 bits, so hosts and microcontrollers plan alike.
pub(crate) const MAX_SIZE: usize = (1 << 30) - 1;

const NO_SUCH_AXIS: &str = "an axis is out of range";

/// The dimensions of a tensor. The product of any of them is below 2^30.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    dims: [usize; MAX_RANK],
    rank: u8,
}

impl Shape {
    /// A shape of the given dimensions.
    pub fn new(dims: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut shape = Self::default();
        dims.into_iter().try_for_each(|dim| shape.push(dim))?;
        Ok(shape)
    }

    /// A shape from dimensions as files and tensors store them.
    pub fn from_signed(dims: impl IntoIterator<Item = i64>) -> Result<Self> {
        let mut shape = Self::default();
        for dim in dims {
            require(dim >= 0, "a dimension is negative")?;
            shape.push(usize::try_from(dim).unwrap_or(usize::MAX))?;
        }
        Ok(shape)
    }

    /// The dimensions of `parts`, one after another.
    pub fn joined(parts: &[&[usize]]) -> Result<Self> {
        Self::new(parts.iter().copied().flatten().copied())
    }

    /// Appends a dimension.
    pub fn push(&mut self, dim: usize) -> Result<()> {
        refuse(self.len() == MAX_RANK, "a tensor with more than 6 dimensions")?;
        let size = self.iter().fold(dim.max(1), |size, &dim| size.saturating_mul(dim.max(1)));
        refuse(size > MAX_SIZE, "a tensor of 2^30 elements or more")?;
        self.dims[usize::from(self.rank)] = dim;
        self.rank += 1;
        Ok(())
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.iter().product()
    }

    /// The dimensions, if there are exactly `N`.
    pub fn dims<const N: usize>(&self) -> Result<[usize; N]> {
        (**self).try_into().map_err(|_| Cause::Invalid("an operand has the wrong number of dimensions"))
    }

    /// The last dimension, or 1 for a scalar.
    pub fn innermost(&self) -> usize {
        self.last().copied().unwrap_or(1)
    }

    /// An axis as an index, counting a negative one from the end.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        let rank = i64::from(self.rank);
        require((-rank..rank).contains(&axis), NO_SUCH_AXIS)?;
        Ok(if axis < 0 { axis + rank } else { axis } as usize)
    }

    /// Like [`Shape::axis`], for a dimension that is yet to be inserted.
    pub fn new_axis(&self, axis: i64) -> Result<usize> {
        self.inserted(0, 1)?.axis(axis)
    }

    /// This shape with `dim` inserted before `axis`.
    pub(crate) fn inserted(&self, axis: usize, dim: usize) -> Result<Self> {
        require(axis <= self.len(), NO_SUCH_AXIS)?;
        Self::joined(&[&self[..axis], &[dim], &self[axis..]])
    }

    /// This shape without dimension `axis`.
    pub fn without(&self, axis: usize) -> Result<Self> {
        require(axis < self.len(), NO_SUCH_AXIS)?;
        Self::joined(&[&self[..axis], &self[axis + 1..]])
    }

    /// The number of positions along the axes before `axis`.
    pub fn outer(&self, axis: usize) -> usize {
        self.iter().take(axis).product()
    }

    /// The dimensions as a plan stores them, followed by ones.
    pub(crate) fn stored(&self) -> [u32; MAX_RANK] {
        core::array::from_fn(|axis| self.get(axis).map_or(1, |&dim| dim as u32))
    }

    /// This shape with dimension `axis` replaced.
    pub fn with(&self, axis: usize, dim: usize) -> Result<Self> {
        Self::new(self.iter().enumerate().map(|(index, &old)| if index == axis { dim } else { old }))
    }

    /// How many elements apart the neighbours along `axis` lie.
    pub fn stride(&self, axis: usize) -> usize {
        self.iter().skip(axis + 1).product()
    }

    /// Whether the two shapes differ only in dimensions of 1.
    pub fn has_layout_of(&self, other: &Self) -> bool {
        self.iter().filter(|&&dim| dim != 1).eq(other.iter().filter(|&&dim| dim != 1))
    }

    /// The dimension at `axis` once ones are put in front to reach `rank`.
    pub fn aligned(&self, rank: usize, axis: usize) -> usize {
        (axis + self.len()).checked_sub(rank).map_or(1, |axis| self[axis])
    }

    /// The shape that both stretch to under NumPy's rules.
    pub fn broadcast(&self, other: &Self) -> Result<Self> {
        let rank = self.len().max(other.len());
        let mut shape = Self::default();
        for axis in 0..rank {
            let (left, right) = (self.aligned(rank, axis), other.aligned(rank, axis));
            require(left == right || left == 1 || right == 1, "the shapes do not broadcast")?;
            shape.push(if left == 1 { right } else { left })?;
        }
        Ok(shape)
    }
}

impl Deref for Shape {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.dims[..usize::from(self.rank).min(MAX_RANK)]
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", &**self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_dimension_does_not_hide_an_overflow() {
        assert!(Shape::new([0, 1 << 20, 1 << 20]).is_err());
        assert_eq!(Shape::new([0, 1 << 20]).unwrap().elements(), 0);
        assert!(Shape::from_signed([2, -1]).is_err());
        assert!(Shape::new([1; 7]).is_err());
    }

    #[test]
    fn a_missing_axis_is_an_error() {
        assert!(Shape::default().without(0).is_err() && Shape::default().inserted(1, 2).is_err());
    }

    #[test]
    fn broadcasts_from_the_last_axis() {
        let shape = |dims: &[usize]| Shape::new(dims.iter().copied()).unwrap();
        assert_eq!(shape(&[4, 1, 3]).broadcast(&shape(&[2, 1])), Ok(shape(&[4, 2, 3])));
        assert!(shape(&[4, 3]).broadcast(&shape(&[4])).is_err());
    }
}
