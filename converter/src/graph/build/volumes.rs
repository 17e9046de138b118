//! Convolutions over three spatial axes. The taps along the depth become channels, and the depth a batch.

use super::sliding::Axis;
use crate::Result;
use crate::graph::{Graph, Sliding, Steps, ValueId};

impl Graph {
    /// [`Graph::convolution`] of a volume.
    pub(super) fn convolve_volume(
        &mut self,
        input: ValueId,
        weights: ValueId,
        bias: Option<ValueId>,
        sliding: &Sliding,
    ) -> Result<ValueId> {
        let depth = self.depth_axis(self[input].shape[1], weights, sliding)?;
        let planes = self.planes(input, depth.padding)?;
        let tap =
            |tap| Steps { start: tap * depth.dilation, len: depth.windows(), step: depth.stride as isize };
        self.by_planes(input, planes, weights, tap, |graph, images, weights| {
            graph.convolution(images, weights, bias, &sliding.along(1..3))
        })
    }

    /// [`Graph::convolution_gradient`] of a volume.
    pub(super) fn scatter_volume(
        &mut self,
        input: ValueId,
        weights: ValueId,
        bias: Option<ValueId>,
        sliding: &Sliding,
        sizes: &[usize],
    ) -> Result<ValueId> {
        let depth = self.depth_axis(sizes[0], weights, sliding)?;
        let spread = self.dilate(input, 1, depth.stride)?;
        let (reach, first) = (depth.extent() - 1, depth.padding[0]);
        let planes =
            self.planes(spread, [reach, (first + depth.len).saturating_sub(self[spread].shape[1])])?;
        let tap = |tap| Steps { start: reach + first - tap * depth.dilation, len: depth.len, step: 1 };
        self.by_planes(input, planes, weights, tap, |graph, images, weights| {
            graph.convolution_gradient(images, weights, bias, &sliding.along(1..3), &sizes[1..])
        })
    }

    fn depth_axis(&self, len: usize, weights: ValueId, sliding: &Sliding) -> Result<Axis> {
        Ok(self.axes_over(&[len], &[self.dim(weights, 1)?], &sliding.along(0..1))?[1])
    }

    /// `volume` as `[batch, depth, pixels, channels]`, with `padding` along the depth.
    fn planes(&mut self, volume: ValueId, padding: [usize; 2]) -> Result<ValueId> {
        let [batch, depth, height, width, channels] = self[volume].shape.dims()?;
        let planes = self.reshape(volume, &[batch, depth, height * width, channels])?;
        self.pad(planes, &[[0, 0], padding, [0, 0], [0, 0]])
    }

    /// Has `convolve` work on images that join the `planes` of `input` that each `tap` reads.
    fn by_planes(
        &mut self,
        input: ValueId,
        planes: ValueId,
        weights: ValueId,
        tap: impl Fn(usize) -> Steps,
        convolve: impl FnOnce(&mut Self, ValueId, ValueId) -> Result<ValueId>,
    ) -> Result<ValueId> {
        let [batch, _, height, width, channels] = self[input].shape.dims()?;
        let [outputs, taps, rows, columns, inputs] = self[weights].shape.dims()?;
        if inputs != channels {
            return Err(
                self.refuse("groups are not supported with three spatial axes: use one for each group")
            );
        }
        let part = |index| {
            let steps = [(0..batch).into(), tap(index), (0..height * width).into(), (0..channels).into()];
            self.strided_slice(planes, &steps)
        };
        let parts = (0..taps).map(part).collect::<Result<Vec<_>>>()?;
        let (joined, depth) = (self.concat(&parts, 3)?, tap(0).len);
        let images = self.reshape(joined, &[batch * depth, height, width, taps * channels])?;
        let weights = self.transpose(weights, &[0, 2, 3, 1, 4])?;
        let weights = self.reshape(weights, &[outputs, rows, columns, taps * channels])?;
        let result = convolve(self, images, weights)?;
        self.reshape(result, &[&[batch, depth], &self[result].shape[1..]].concat())
    }
}
