//! Pooling over any number of spatial axes.

use flatling_schema::Padding;
use flatling_schema::options::Pool2dOptions;

use super::sliding::{Axis, builtin_padding, image_padding};
use crate::Result;
use crate::graph::{Border, Graph, Operator, Sliding, Steps, ValueId};

/// What to take from each window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// The greatest element.
    Max,
    /// The mean of the elements inside the image.
    Average,
    /// The mean, with the padding counted as zeros.
    AverageWithPadding,
}

impl Graph {
    /// Pools `input` in windows of the given size. With `ceil`, a last window may reach past the padding.
    pub fn pool(
        &mut self,
        input: ValueId,
        kind: Pooling,
        window: &[usize],
        sliding: &Sliding,
        ceil: bool,
    ) -> Result<ValueId> {
        if window.len() > 2 {
            return self.pool_by_axes(input, kind, window, sliding, ceil);
        }
        let stated = self.window_axes(input, window, sliding)?;
        let axes = if ceil { stated.map(with_last_window) } else { stated };
        self.require(axes.iter().all(|axis| axis.windows() > 0), "the window is larger than the input")?;
        let counts_padding =
            kind == Pooling::AverageWithPadding && stated.iter().any(|axis| axis.padding != [0, 0]);
        let is_dilated = axes.iter().any(|axis| axis.extent() != axis.taps);
        self.as_image(input, |graph, image| {
            if let Some(padding) = builtin_padding(&axes).filter(|_| !counts_padding && !is_dilated) {
                return graph.add_pool(image, kind, &axes, padding);
            }
            let fill = if kind == Pooling::Max { f32::MIN } else { 0.0 };
            let padded = graph.pad_with(image, &image_padding(&axes), fill)?;
            let pooled = if is_dilated {
                graph.pool_by_taps(padded, kind, &axes)?
            } else {
                graph.add_pool(padded, kind, &axes, Padding::Valid)?
            };
            if kind == Pooling::Max {
                return Ok(pooled);
            }
            let [rows, columns] = axes.map(|axis| axis.windows());
            let along =
                |index: usize, window| correction(&axes[index], &stated[index], counts_padding, window);
            let factors =
                graph.table(&[rows, columns, 1], |at| along(0, at / columns) * along(1, at % columns))?;
            graph.times(pooled, factors)
        })
    }

    /// The format pools over two axes at most, but pooling over one after the other comes to the same.
    fn pool_by_axes(
        &mut self,
        mut input: ValueId,
        kind: Pooling,
        window: &[usize],
        sliding: &Sliding,
        ceil: bool,
    ) -> Result<ValueId> {
        self.require(self[input].shape.len() == window.len() + 2, "the window does not fit the input")?;
        for (index, &taps) in window.iter().enumerate() {
            let (shape, axis, own) = (self[input].shape, index + 1, sliding.along(index..index + 1));
            let is_padded = matches!(&own.border, Border::Explicit(amounts) if *amounts != [[0, 0]]);
            if taps != 1 || own.strides != [1] || is_padded {
                let rows = self.reshape(input, &[shape.outer(axis), shape[axis], shape.stride(axis)])?;
                let pooled = self.pool(rows, kind, &[taps], &own, ceil)?;
                input = self.reshape(pooled, &shape.with(axis, self[pooled].shape[1])?)?;
            }
        }
        Ok(input)
    }

    fn add_pool(
        &mut self,
        image: ValueId,
        kind: Pooling,
        axes: &[Axis; 2],
        padding: Padding,
    ) -> Result<ValueId> {
        let ([stride_y, stride_x], [height, width]) =
            (axes.map(|axis| axis.stride as i32), axes.map(|axis| axis.taps as i32));
        let options = Pool2dOptions { padding, stride_x, stride_y, width, height, ..Default::default() };
        let operator = if kind == Pooling::Max { Operator::MaxPool2d } else { Operator::AveragePool2d };
        self.add(operator(options), &[image])
    }

    /// The format's pooling has no dilation, so this combines a strided slice for each tap.
    fn pool_by_taps(&mut self, mut image: ValueId, kind: Pooling, axes: &[Axis; 2]) -> Result<ValueId> {
        for (index, axis) in axes.iter().enumerate() {
            let source = image;
            let mut steps: Vec<Steps> = self[source].shape.iter().map(|&dim| (0..dim).into()).collect();
            for tap in 0..axis.taps {
                steps[index + 1] =
                    Steps { start: tap * axis.dilation, len: axis.windows(), step: axis.stride as isize };
                let part = self.strided_slice(source, &steps)?;
                image = match kind {
                    _ if tap == 0 => part,
                    Pooling::Max => self.maximum(image, part)?,
                    _ => self.plus(image, part)?,
                };
            }
        }
        let taps = if kind == Pooling::Max { 1 } else { axes[0].taps * axes[1].taps };
        self.scale_shift(image, 1.0 / taps as f32, 0.0)
    }
}

/// `axis` with padding for a partial window at its end, if one starts inside the image.
fn with_last_window(mut axis: Axis) -> Axis {
    let ([before, after], next) = (axis.padding, axis.windows() * axis.stride);
    let is_covered = axis.windows() > 0 && next - axis.stride + axis.extent() == before + axis.len + after;
    if !is_covered && next < before + axis.len {
        axis.padding[1] = next + axis.extent() - before - axis.len;
    }
    axis
}

/// The taps of a window, over those that count.
fn correction(axis: &Axis, stated: &Axis, counts_padding: bool, window: usize) -> f32 {
    let [before, after] = stated.padding;
    let counted = if counts_padding { 0..before + axis.len + after } else { before..before + axis.len };
    let taps_before =
        |end: usize| end.saturating_sub(window * axis.stride).div_ceil(axis.dilation).min(axis.taps);
    axis.taps as f32 / (taps_before(counted.end) - taps_before(counted.start)).max(1) as f32
}
