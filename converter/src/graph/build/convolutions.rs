//! Convolutions over one, two or three spatial axes.

use flatling_schema::Padding;
use flatling_schema::options::{Conv2dOptions, DepthwiseConv2dOptions, TransposeConvOptions};

use super::sliding::{Axis, builtin_padding, image_padding};
use crate::Result;
use crate::graph::{Border, Graph, Operator, Sliding, ValueId};

/// A convolution's operands in the form that the format has.
struct Filter {
    /// `[outputs, height, width, inputs / groups]`.
    weights: ValueId,
    bias: Option<ValueId>,
    groups: usize,
    axes: [Axis; 2],
}

impl Graph {
    fn filter(
        &mut self,
        input: ValueId,
        weights: ValueId,
        bias: Option<ValueId>,
        sliding: &Sliding,
    ) -> Result<Filter> {
        self.spatial_rank(input)?;
        let (shape, channels) = (self[weights].shape, self[input].shape.innermost());
        let groups = channels.checked_div(shape.innermost()).unwrap_or(0);
        let divides = groups > 0 && groups * shape.innermost() == channels;
        if shape.len() != self[input].shape.len() || !divides || !shape[0].is_multiple_of(groups) {
            let input = self[input].shape;
            return Err(self.invalid(format!("weights of shape {shape} do not fit an input of {input}")));
        }
        self.check_bias(bias, shape[0])?;
        let axes = self.window_axes(input, &shape[1..shape.len() - 1], sliding)?;
        let weights = self.reshape(weights, &[shape[0], axes[0].taps, axes[1].taps, shape.innermost()])?;
        Ok(Filter { weights, bias, groups, axes })
    }

    /// A convolution with `weights` of `[outputs, (depth,) (height,) width, inputs / groups]`.
    pub fn convolution(
        &mut self,
        input: ValueId,
        weights: ValueId,
        bias: Option<ValueId>,
        sliding: &Sliding,
    ) -> Result<ValueId> {
        if self[input].shape.len() == 5 {
            return self.convolve_volume(input, weights, bias, sliding);
        }
        let filter = self.filter(input, weights, bias, sliding)?;
        let is_depthwise = filter.groups > 1 && self[weights].shape.innermost() == 1;
        self.convolve(input, filter, is_depthwise)
    }

    /// A convolution of each channel alone, with `weights` of `[(height,) width, inputs * multiplier]`.
    pub fn depthwise(
        &mut self,
        input: ValueId,
        weights: ValueId,
        bias: Option<ValueId>,
        sliding: &Sliding,
    ) -> Result<ValueId> {
        let weights = self.expand_dims(weights, 0)?;
        let weights = self.swap_axes(weights, 0, self[weights].shape.len() - 1)?;
        let filter = self.filter(input, weights, bias, sliding)?;
        self.convolve(input, filter, true)
    }

    fn convolve(&mut self, input: ValueId, filter: Filter, is_depthwise: bool) -> Result<ValueId> {
        let Filter { mut weights, bias, groups, axes } = filter;
        let builtin = builtin_padding(&axes);
        let padding = builtin.unwrap_or(Padding::Valid);
        let [stride_y, stride_x] = axes.map(|axis| axis.stride as i32);
        let [dilation_y, dilation_x] = axes.map(|axis| axis.dilation as i32);
        let operator = if is_depthwise {
            let multiplier = (self[weights].shape[0] / groups) as i32;
            weights = self.swap_axes(weights, 0, 3)?;
            let options = DepthwiseConv2dOptions { multiplier, ..Default::default() };
            Operator::DepthwiseConv2d(DepthwiseConv2dOptions {
                padding,
                stride_x,
                stride_y,
                dilation_x,
                dilation_y,
                ..options
            })
        } else {
            Operator::Conv2d(Conv2dOptions {
                padding,
                stride_x,
                stride_y,
                dilation_x,
                dilation_y,
                ..Default::default()
            })
        };
        self.as_image(input, |graph, mut image| {
            if builtin.is_none() {
                image = graph.pad(image, &image_padding(&axes))?;
            }
            Ok(graph.add_node(operator, vec![Some(image), Some(weights), bias])?[0])
        })
    }

    /// A transposed convolution with `weights` of `[outputs, (height,) width, inputs / groups]`.
    ///
    /// An axis of `n` becomes `(n - 1) * stride + extent`, less any explicit border, or `n * stride` with
    /// [`Border::Same`]. Then `output_padding`, which may be empty, is added at its end.
    pub fn transposed_convolution(
        &mut self,
        input: ValueId,
        weights: ValueId,
        bias: Option<ValueId>,
        sliding: &Sliding,
        output_padding: &[usize],
    ) -> Result<ValueId> {
        let Filter { mut weights, bias, groups, mut axes } = self.filter(input, weights, bias, sliding)?;
        let mut kept = [0..0, 0..0];
        for (index, axis) in axes.iter_mut().enumerate() {
            weights = self.dilate(weights, index + 1, axis.dilation)?;
            (axis.taps, axis.dilation) = (axis.extent(), 1);
            let extra = (index + output_padding.len()).checked_sub(2).map_or(0, |at| output_padding[at]);
            let (start, end) = if sliding.border == Border::Same {
                let start = axis.taps.saturating_sub(axis.stride) / 2;
                (start, start + axis.len * axis.stride)
            } else {
                (axis.padding[0], spread(axis))
            };
            let cropped = if sliding.border == Border::Same { 0 } else { axis.padding[1] };
            kept[index] = start..end.saturating_add(extra).saturating_sub(cropped);
            self.require(!kept[index].is_empty(), "the padding leaves no output")?;
        }
        self.as_image(input, |graph, image| {
            let mut in_groups = |value: ValueId, axis| {
                graph.split(value, axis, &vec![graph[value].shape[axis] / groups; groups])
            };
            let (images, weights) = (in_groups(image, 3)?, in_groups(weights, 0)?);
            let biases = bias.map(|bias| in_groups(bias, 0)).transpose()?;
            let group = |group: usize| {
                let bias = biases.as_ref().map(|biases| biases[group]);
                graph.scatter(
                    images[group],
                    &Filter { weights: weights[group], bias, groups: 1, axes },
                    &kept,
                )
            };
            let results = (0..groups).map(group).collect::<Result<Vec<_>>>()?;
            graph.concat(&results, 3)
        })
    }

    /// The transposed convolution that goes back over the windows that `sliding` has on an image of `sizes`.
    pub fn convolution_gradient(
        &mut self,
        input: ValueId,
        weights: ValueId,
        bias: Option<ValueId>,
        sliding: &Sliding,
        sizes: &[usize],
    ) -> Result<ValueId> {
        let (shape, taps) = (self[input].shape, self[weights].shape);
        self.require([shape.len(), taps.len()] == [sizes.len() + 2; 2], "its operands differ in rank")?;
        if sizes.len() == 3 {
            return self.scatter_volume(input, weights, bias, sliding, sizes);
        }
        let rank = self.spatial_rank(input)?;
        let axes = self.axes_over(sizes, &taps[1..=rank], sliding)?;
        let ends = axes[2 - rank..].iter().zip(&shape[1..]).map(|(axis, &len)| {
            let (full, end) = (spread(&Axis { len, ..*axis }), axis.padding[0] + axis.len);
            ([axis.padding[0], full.saturating_sub(end)], end.saturating_sub(full))
        });
        let (crops, additions): (_, Vec<_>) = ends.unzip();
        let sliding = Sliding { border: Border::Explicit(crops), ..sliding.clone() };
        self.transposed_convolution(input, weights, bias, &sliding, &additions)
    }

    /// `weights` with zeros between neighbours along `axis`.
    pub(super) fn dilate(&mut self, weights: ValueId, axis: usize, dilation: usize) -> Result<ValueId> {
        let shape = self[weights].shape;
        if dilation == 1 {
            return Ok(weights);
        }
        let taps = self.reshape(weights, &[shape[..=axis].iter().product(), 1, shape.stride(axis)])?;
        let spaced = self.pad(taps, &[[0, 0], [0, dilation - 1], [0, 0]])?;
        let spaced = self.reshape(spaced, &shape.with(axis, shape[axis] * dilation)?)?;
        self.slice(spaced, axis, 0..(shape[axis] * dilation).saturating_sub(dilation - 1))
    }

    /// The `kept` rows and columns of a plain transposed convolution.
    fn scatter(
        &mut self,
        image: ValueId,
        filter: &Filter,
        kept: &[std::ops::Range<usize>; 2],
    ) -> Result<ValueId> {
        let Filter { weights, bias, axes, .. } = *filter;
        let is_same = axes.iter().zip(kept).all(|(axis, kept)| {
            kept.len().div_ceil(axis.stride) == axis.len
                && axis.same_padding(kept.len()).is_ok_and(|[before, _]| before == kept.start)
        });
        // Without padding, the output may have up to a stride's worth of rows that no input reaches.
        let unpadded = |index: usize| {
            kept[index].end.clamp(spread(&axes[index]), spread(&axes[index]) + axes[index].stride - 1)
        };
        let sizes = [0, 1].map(|index| if is_same { kept[index].len() } else { unpadded(index) });
        let missing =
            [0, 1].map(|index| if is_same { 0 } else { kept[index].end.saturating_sub(sizes[index]) });
        let (early_bias, late_bias) = if missing == [0, 0] { (bias, None) } else { (None, bias) };

        let (batch, channels) = (self[image].shape[0], self[weights].shape[0]);
        let shape = self.indices(&[batch, sizes[0], sizes[1], channels])?;
        let [stride_y, stride_x] = axes.map(|axis| axis.stride as i32);
        let padding = if is_same { Padding::Same } else { Padding::Valid };
        let options = TransposeConvOptions { padding, stride_x, stride_y, ..Default::default() };
        let inputs: Vec<_> = [shape, weights, image].into_iter().chain(early_bias).collect();
        let mut output = self.add(Operator::TransposeConv(options), &inputs)?;
        if !is_same {
            output = self.pad(output, &[[0, 0], [0, missing[0]], [0, missing[1]], [0, 0]])?;
            let [rows, columns] = kept.clone();
            output = self.strided_slice(output, &[0..batch, rows, columns, 0..channels].map(Into::into))?;
        }
        late_bias.map_or(Ok(output), |bias| self.plus(output, bias))
    }
}

/// How far the inputs of a transposed convolution reach.
fn spread(axis: &Axis) -> usize {
    axis.len.saturating_sub(1) * axis.stride + axis.extent()
}
