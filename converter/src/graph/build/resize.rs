//! Resampling over one or two spatial axes.

use flatling_schema::options::{ResizeBilinearOptions, ResizeNearestOptions};

use crate::Result;
use crate::graph::{Graph, Operator, ValueId};

/// How to find a value between the samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// Take the sample that the position falls in.
    Nearest,
    /// Blend the samples around it.
    Linear,
}

/// Where the output's positions lie in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampling {
    /// The outer edges of the pixels line up.
    HalfPixel,
    /// The centres of the first and of the last pixels line up.
    AlignCorners,
    /// Only the first pixels line up.
    Asymmetric,
}

impl Graph {
    /// `input` with the given `size` along each spatial axis.
    pub fn resize(
        &mut self,
        input: ValueId,
        size: &[usize],
        interpolation: Interpolation,
        sampling: Sampling,
    ) -> Result<ValueId> {
        let rank = self.spatial_rank(input)?;
        self.require(size.len() == rank, "the new size is not one number for each spatial axis")?;
        if self[input].shape[1..=rank] == *size {
            return Ok(input);
        }
        let align_corners = sampling == Sampling::AlignCorners;
        let half_pixel_centers = sampling == Sampling::HalfPixel;
        let operator = match interpolation {
            Interpolation::Linear => {
                Operator::ResizeBilinear(ResizeBilinearOptions { align_corners, half_pixel_centers })
            }
            Interpolation::Nearest => {
                Operator::ResizeNearestNeighbor(ResizeNearestOptions { align_corners, half_pixel_centers })
            }
        };
        let size = self.indices(&[&[1][..2 - rank], size].concat())?;
        self.as_image(input, |graph, image| graph.rearrange(operator, &[image, size]))
    }
}
