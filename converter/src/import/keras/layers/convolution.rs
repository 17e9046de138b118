//! Convolutions. Keras keeps a kernel's spatial axes first.

use super::images::{channels_last, spatial_dims};
use crate::Result;
use crate::graph::{Border, Sliding, ValueId};
use crate::import::keras::activations::activate;
use crate::import::keras::call::Call;

/// What every convolution has.
struct Convolution {
    input: ValueId,
    channels: usize,
    taps: Vec<usize>,
    sliding: Sliding,
}

impl Convolution {
    /// A kernel that is stored with `last` as its last two dimensions, in the order that the graph takes.
    fn kernel(&self, call: &mut Call, last: [usize; 2], is_output_last: bool) -> Result<ValueId> {
        let rank = self.taps.len();
        let (outputs, inputs) = if is_output_last { (rank + 1, rank) } else { (rank, rank + 1) };
        let order: Vec<_> = [outputs].into_iter().chain(0..rank).chain([inputs]).collect();
        call.transposed_weight("kernel", &[&self.taps[..], &last].concat(), &order)
    }

    /// Convolves each channel alone.
    fn each_channel(&self, call: &mut Call, name: &str, has_bias: bool) -> Result<ValueId> {
        let multiplier = call.get("depth_multiplier")?;
        let kernel = call.weight(name, &[&self.taps[..], &[self.channels, multiplier]].concat())?;
        let outputs = self.channels * multiplier;
        let kernel = call.graph.reshape(kernel, &[&self.taps[..], &[outputs]].concat())?;
        let bias = if has_bias { call.bias(&[outputs])? } else { None };
        call.graph.depthwise(self.input, kernel, bias, &self.sliding)
    }
}

/// Does `work` with the channels last, and then applies the activation.
fn convolve(
    call: &mut Call,
    input: ValueId,
    work: impl FnOnce(&mut Call, Convolution) -> Result<ValueId>,
) -> Result<ValueId> {
    let output = channels_last(call, input, |call, input| {
        let rank = spatial_dims(call, input)?.len();
        let taps = call.sizes("kernel_size", rank)?.ok_or_else(|| call.missing("kernel_size"))?;
        let ones = || vec![1; rank];
        let strides = call.sizes("strides", rank)?.unwrap_or_else(ones);
        let dilations = call.sizes("dilation_rate", rank)?.unwrap_or_else(ones);
        let past = taps.iter().zip(&dilations).map(|(taps, dilation)| [taps.saturating_sub(1) * dilation, 0]);
        let causal = Border::Explicit(past.collect());
        let borders = [("valid", &Border::Valid), ("same", &Border::Same), ("causal", &causal)];
        let sliding = Sliding { strides, dilations, border: call.choice("padding", &borders)?.clone() };
        work(call, Convolution { input, channels: call.shape(input).innermost(), taps, sliding })
    })?;
    activate(call, output)
}

/// Keras 2 saves a number of groups even for the layers that have none.
fn require_one_group(call: &Call) -> Result<()> {
    if call.or("groups", 1)? == 1 { Ok(()) } else { Err(call.refuse("more than one group")) }
}

pub fn plain(call: &mut Call, input: ValueId) -> Result<ValueId> {
    convolve(call, input, |call, layer| {
        let (filters, groups) = (call.get("filters")?, call.or("groups", 1usize)?);
        if groups == 0 || !layer.channels.is_multiple_of(groups) {
            return Err(call.damaged(format_args!("has {groups} groups of {} channels", layer.channels)));
        }
        let kernel = layer.kernel(call, [layer.channels / groups, filters], true)?;
        let bias = call.bias(&[filters])?;
        call.graph.convolution(layer.input, kernel, bias, &layer.sliding)
    })
}

pub fn depthwise(call: &mut Call, input: ValueId) -> Result<ValueId> {
    require_one_group(call)?;
    convolve(call, input, |call, layer| layer.each_channel(call, "kernel", true))
}

pub fn separable(call: &mut Call, input: ValueId) -> Result<ValueId> {
    require_one_group(call)?;
    convolve(call, input, |call, layer| {
        let input = layer.each_channel(call, "depthwise_kernel", false)?;
        let (filters, ones) = (call.get("filters")?, vec![1; layer.taps.len()]);
        let sliding = Sliding { strides: ones.clone(), dilations: ones.clone(), border: Border::Valid };
        let pointwise = Convolution { input, channels: call.shape(input).innermost(), taps: ones, sliding };
        let kernel = pointwise.kernel(call, [pointwise.channels, filters], true)?;
        let bias = call.bias(&[filters])?;
        call.graph.convolution(input, kernel, bias, &pointwise.sliding)
    })
}

pub fn transposed(call: &mut Call, input: ValueId) -> Result<ValueId> {
    require_one_group(call)?;
    convolve(call, input, |call, mut layer| {
        let filters = call.get("filters")?;
        let kernel = layer.kernel(call, [filters, layer.channels], false)?;
        let bias = call.bias(&[filters])?;
        let stated = call.sizes("output_padding", layer.taps.len())?;
        let is_same = layer.sliding.border == Border::Same;
        // How far the result falls short of what the inputs reach, or goes past it.
        let ends = |axis: usize| {
            let extent = layer.taps[axis].saturating_sub(1) * layer.sliding.dilations[axis] + 1;
            let stride = layer.sliding.strides[axis];
            let last = match (is_same, stated.as_ref().map(|stated| stated[axis])) {
                (true, None) => stride,
                (true, Some(extra)) => extent % 2 + extra,
                (false, None) => extent.max(stride),
                (false, Some(extra)) => extent + extra,
            };
            let cropped = extent.saturating_sub(last);
            ([cropped / 2, cropped.div_ceil(2)], last.saturating_sub(extent))
        };
        let (cropped, extra): (Vec<_>, Vec<_>) = (0..layer.taps.len()).map(ends).unzip();
        layer.sliding.border = Border::Explicit(cropped);
        call.graph.transposed_convolution(layer.input, kernel, bias, &layer.sliding, &extra)
    })
}
