//! The geometry that convolutions and pooling share. The format only has two-dimensional forms of them.

use std::ops::Range;

use flatling_schema::Padding;

use crate::Result;
use crate::graph::{Graph, ValueId};

/// What lies past the edges of an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Border {
    /// Enough padding for one window at each stride, with the odd element at the end.
    Same,
    /// Nothing.
    Valid,
    /// This much padding before and after each spatial axis.
    Explicit(Vec<[usize; 2]>),
}

/// How a window moves, with an entry for each spatial axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sliding {
    /// The distance between windows.
    pub strides: Vec<usize>,
    /// The distance between a window's taps.
    pub dilations: Vec<usize>,
    /// The padding.
    pub border: Border,
}

impl Sliding {
    /// The movement along some of the axes.
    pub(super) fn along(&self, axes: Range<usize>) -> Self {
        let part = |sizes: &[usize]| sizes.get(axes.clone()).unwrap_or_default().to_vec();
        let border = match &self.border {
            Border::Explicit(amounts) => {
                Border::Explicit(amounts.get(axes.clone()).unwrap_or_default().to_vec())
            }
            other => other.clone(),
        };
        Self { strides: part(&self.strides), dilations: part(&self.dilations), border }
    }
}

/// A window along one axis.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub len: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: [usize; 2],
}

impl Axis {
    const SINGLE: Self = Self { len: 1, taps: 1, stride: 1, dilation: 1, padding: [0, 0] };

    pub fn extent(&self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }

    /// What SAME puts around `len` elements.
    pub fn same_padding(&self, len: usize) -> Result<[usize; 2]> {
        let [stride, dilation] = [self.stride, self.dilation].map(|size| size as i32);
        Ok(flatling_runtime::padding_amounts(len, self.taps, stride, dilation, Padding::Same)?)
    }

    /// The number of windows.
    pub fn windows(&self) -> usize {
        (self.len + self.padding[0] + self.padding[1] + self.stride).saturating_sub(self.extent())
            / self.stride
    }
}

/// The padding of the format that gives the same windows, if there is one.
pub(super) fn builtin_padding(axes: &[Axis; 2]) -> Option<Padding> {
    let is_same = |axis: &Axis| {
        axis.same_padding(axis.len).is_ok_and(|[before, _]| before == axis.padding[0])
            && axis.windows() == axis.len.div_ceil(axis.stride)
    };
    let is_valid =
        |axis: &Axis| axis.padding[0] == 0 && axis.windows() == Axis { padding: [0, 0], ..*axis }.windows();
    (axes.iter().all(is_valid).then_some(Padding::Valid))
        .or(axes.iter().all(is_same).then_some(Padding::Same))
}

/// The padding of each axis of an image.
pub(super) fn image_padding([y, x]: &[Axis; 2]) -> [[usize; 2]; 4] {
    [[0, 0], y.padding, x.padding, [0, 0]]
}

impl Graph {
    /// The number of spatial axes of `input`, if the format has operators for that many.
    pub(super) fn spatial_rank(&self, input: ValueId) -> Result<usize> {
        match self[input].shape.len() {
            rank @ (3 | 4) => Ok(rank - 2),
            _ => {
                Err(self.refuse(format!("its input {} does not have 1 or 2 spatial axes", self[input].shape)))
            }
        }
    }

    /// The height and width of a window of `taps` over `input`.
    pub(super) fn window_axes(&self, input: ValueId, taps: &[usize], sliding: &Sliding) -> Result<[Axis; 2]> {
        let rank = self.spatial_rank(input)?;
        self.axes_over(&self[input].shape[1..=rank], taps, sliding)
    }

    /// The same over one or two axes of the given `lens`.
    pub(super) fn axes_over(&self, lens: &[usize], taps: &[usize], sliding: &Sliding) -> Result<[Axis; 2]> {
        const LARGEST: usize = u16::MAX as usize;
        let (rank, Sliding { strides, dilations, border }) = (lens.len(), sliding);
        let fits =
            |sizes: &[usize]| sizes.len() == rank && sizes.iter().all(|size| (1..=LARGEST).contains(size));
        let fits = [taps, strides, dilations].into_iter().all(fits);
        self.require(
            fits,
            "each spatial axis needs a window size, a stride and a dilation from 1 to 65,535",
        )?;
        let mut axes = [Axis::SINGLE; 2];
        for (index, axis) in axes[2 - rank..].iter_mut().enumerate() {
            let len = lens[index];
            *axis =
                Axis { len, taps: taps[index], stride: strides[index], dilation: dilations[index], ..*axis };
            match border {
                Border::Valid => {}
                Border::Same => axis.padding = axis.same_padding(len)?,
                Border::Explicit(amounts) => {
                    let fits =
                        amounts.len() == rank && amounts[index].iter().all(|&amount| amount <= LARGEST);
                    self.require(fits, "each spatial axis needs two amounts of padding up to 65,535")?;
                    axis.padding = amounts[index];
                }
            }
        }
        Ok(axes)
    }

    /// Applies `work` to `input` as an image, giving a sequence a height of 1 for the while.
    pub(super) fn as_image(
        &mut self,
        input: ValueId,
        work: impl FnOnce(&mut Self, ValueId) -> Result<ValueId>,
    ) -> Result<ValueId> {
        if self.spatial_rank(input)? == 2 {
            return work(self, input);
        }
        let image = self.expand_dims(input, 1)?;
        let result = work(self, image)?;
        self.pick(result, 1, 0)
    }
}
