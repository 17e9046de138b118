//! Convolution and pooling. Each is done with the channels last, between transposes that a pass removes.

use flatling_schema::Padding;

use super::prelude::*;
use crate::graph::{Border, Pooling, Reduction, Sliding};

pub(super) const CONVOLUTION: &str = "auto_pad dilations group kernel_shape pads strides";
const SPATIAL: &str = "One or two spatial axes.";

pub(super) const OPERATORS: Family = &[
    one(
        "AveragePool",
        "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
        average_pool,
    ),
    one("Conv", CONVOLUTION, convolution).limits(SPATIAL),
    one(
        "ConvTranspose",
        "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
        transposed_convolution,
    )
    .limits(SPATIAL),
    one("GlobalAveragePool", "", |g, n| global_pool(g, n.input(0)?, Reduction::Mean)),
    one("GlobalLpPool", "p", |g, n| norm(g, n, |g, terms| global_pool(g, terms, Reduction::Sum))),
    one("GlobalMaxPool", "", |g, n| global_pool(g, n.input(0)?, Reduction::Max)).moving(),
    one("LRN", "alpha beta bias size", local_response),
    one("LpPool", "auto_pad ceil_mode dilations kernel_shape p pads strides", lp_pool)
        .limits("No `ceil_mode`."),
    one("MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", |g, n| {
        pool(g, n, n.input(0)?, Pooling::Max)
    })
    .limits("The indices cannot be used.")
    .moving(),
];

/// The sizes of the first input's spatial axes.
fn spatial(n: &Node) -> Result<Vec<usize>> {
    match &*n.shape(0)? {
        [_, _, _, _, _, ..] if n.operator.contains("Conv") => {
            Err(refusal(format!("it has more than two spatial axes: {CUT_IT_OFF}")))
        }
        [_, _, sizes @ ..] if !sizes.is_empty() => Ok(sizes.to_vec()),
        _ => Err(invalid("its input has no spatial axis")),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum AutoPad {
    Off,
    Valid,
    /// As many outputs as strides fit. An odd amount has its larger half at the end.
    Upper,
    Lower,
}

/// What the attributes say about a window's movement.
struct Movement {
    strides: Vec<usize>,
    dilations: Vec<usize>,
    auto_pad: AutoPad,
    pads: Vec<[usize; 2]>,
}

impl Movement {
    fn of(n: &Node, window: &[usize]) -> Result<Self> {
        use AutoPad::*;
        let rank = spatial(n)?.len();
        require(window.len() == rank, "its weights have the wrong number of dimensions")?;
        require(
            !n.has("kernel_shape") || n.sizes("kernel_shape", rank, 0)? == window,
            "its kernel_shape is wrong",
        )?;
        let (strides, dilations) = (n.sizes("strides", rank, 1)?, n.sizes("dilations", rank, 1)?);
        require(
            ![&strides[..], &dilations, window].concat().contains(&0),
            "a window, stride or dilation is zero",
        )?;
        let choices = [("NOTSET", Off), ("VALID", Valid), ("SAME_UPPER", Upper), ("SAME_LOWER", Lower)];
        let (auto_pad, pads) = (n.choice("auto_pad", &choices)?, n.sizes("pads", 2 * rank, 0)?);
        require(auto_pad == Off || pads.iter().all(|&pad| pad == 0), "it has both auto_pad and pads")?;
        let pads = (0..rank).map(|axis| [pads[axis], pads[rank + axis]]).collect();
        Ok(Self { strides, dilations, auto_pad, pads })
    }
}

fn sliding(n: &Node, window: &[usize]) -> Result<Sliding> {
    let (Movement { strides, dilations, auto_pad, pads }, sizes) = (Movement::of(n, window)?, spatial(n)?);
    let lower = |axis: usize| {
        let (stride, dilation) = (strides[axis] as i32, dilations[axis] as i32);
        let [before, after] =
            flatling_runtime::padding_amounts(sizes[axis], window[axis], stride, dilation, Padding::Same)?;
        Ok([after, before])
    };
    let border = match auto_pad {
        AutoPad::Off | AutoPad::Valid => Border::Explicit(pads),
        AutoPad::Upper => Border::Same,
        AutoPad::Lower => Border::Explicit((0..sizes.len()).map(lower).collect::<Result<_>>()?),
    };
    Ok(Sliding { strides, dilations, border })
}

fn groups(n: &Node) -> Result<usize> {
    if n.has("group") { n.count("group") } else { Ok(1) }
}

pub(super) fn convolution(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let shape = n.shape(1)?;
    let sliding = sliding(n, shape.get(2..).unwrap_or_default())?;
    require(n.shape(0)?[1] == shape[1] * groups(n)?, "its weights do not fit its input's channels")?;
    let weights = g.channels_last(n.input(1)?)?;
    g.with_channels_last(n.input(0)?, |g, input| g.convolution(input, weights, n.optional(2), &sliding))
}

fn transposed_convolution(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let (shape, sizes, groups) = (n.shape(1)?, spatial(n)?, groups(n)?);
    let window = shape.get(2..).unwrap_or_default();
    let Movement { strides, dilations, auto_pad, pads } = Movement::of(n, window)?;
    let fits = n.shape(0)?[1] == shape[0] && shape[0].is_multiple_of(groups);
    require(fits, "its weights do not fit its input's channels")?;
    let extra = n.sizes("output_padding", sizes.len(), 0)?;
    let wanted = n.integer_list("output_shape")?.map(node::sizes).transpose()?;
    // Some exporters list the batch and the channels too.
    let skipped = wanted.as_ref().map_or(Some(0), |wanted| wanted.len().checked_sub(sizes.len()));
    let skipped = skipped.ok_or_else(|| invalid("its output_shape is too short"))?;

    let (mut crops, mut lens) = (Vec::new(), Vec::new());
    for axis in 0..sizes.len() {
        let full = sizes[axis].saturating_sub(1) * strides[axis] + (window[axis] - 1) * dilations[axis] + 1;
        let same = matches!(auto_pad, AutoPad::Upper | AutoPad::Lower).then(|| sizes[axis] * strides[axis]);
        let (before, len) = match wanted.as_ref().map(|wanted| wanted[skipped + axis]).or(same) {
            Some(len) => {
                let total = (full + extra[axis]).saturating_sub(len);
                (if auto_pad == AutoPad::Upper { total / 2 } else { total.div_ceil(2) }, len)
            }
            None => (pads[axis][0], (full + extra[axis]).saturating_sub(pads[axis][0] + pads[axis][1])),
        };
        crops.push([before, 0]);
        lens.push(len);
    }

    // From [in, out / groups, window] to [out, window, in / groups].
    let (depth, taps) = (shape[0] / groups, window.iter().product());
    let weights = g.reshape(n.input(1)?, &[groups, depth, shape[1], taps])?;
    let weights = g.transpose(weights, &[0, 2, 3, 1])?;
    let weights = g.reshape(weights, &[&[groups * shape[1]], window, &[depth]].concat())?;
    let sliding = Sliding { strides, dilations, border: Border::Explicit(crops) };
    g.with_channels_last(n.input(0)?, |g, input| {
        g.convolution_gradient(input, weights, n.optional(2), &sliding, &lens)
    })
}

fn window(n: &Node) -> Result<Vec<usize>> {
    n.sizes("kernel_shape", spatial(n)?.len(), 0)
}

fn pool(g: &mut Graph, n: &Node, input: ValueId, pooling: Pooling) -> Result<ValueId> {
    let (window, dtype) = (window(n)?, g[input].dtype);
    let (sliding, ceil) = (sliding(n, &window)?, n.flag("ceil_mode", false)?);
    let reals = g.cast(input, TensorType::Float32)?;
    let result = g.with_channels_last(reals, |g, input| g.pool(input, pooling, &window, &sliding, ceil))?;
    g.cast(result, dtype)
}

pub(super) fn average_pool(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let pooling =
        if n.flag("count_include_pad", false)? { Pooling::AverageWithPadding } else { Pooling::Average };
    pool(g, n, n.input(0)?, pooling)
}

pub(super) fn global_pool(g: &mut Graph, input: ValueId, reduction: Reduction) -> Result<ValueId> {
    let axes: Vec<_> = (2..g[input].shape.len()).collect();
    require(!axes.is_empty(), "its input has no spatial axis")?;
    g.reduce(reduction, input, &axes, true)
}

/// The p-norm of the first input, where `sum` adds up the terms.
pub(super) fn norm(
    g: &mut Graph,
    n: &Node,
    sum: impl FnOnce(&mut Graph, ValueId) -> Result<ValueId>,
) -> Result<ValueId> {
    let p = if n.has("p") { n.count("p")? as f32 } else { 2.0 };
    let (sizes, power, root) = (g.add(Operator::Abs, &[n.input(0)?])?, g.scalar(p), g.scalar(1.0 / p));
    let terms = g.power(sizes, power)?;
    let sum = sum(g, terms)?;
    g.power(sum, root)
}

fn lp_pool(g: &mut Graph, n: &Node) -> Result<ValueId> {
    if n.flag("ceil_mode", false)? {
        return Err(refusal("ceil_mode is not supported here: pad the input instead"));
    }
    norm(g, n, |g, terms| {
        let mean = pool(g, n, terms, Pooling::AverageWithPadding)?;
        g.scale_shift(mean, window(n)?.iter().product::<usize>() as f32, 0.0)
    })
}

fn local_response(g: &mut Graph, n: &Node) -> Result<ValueId> {
    let coefficients = [n.real("bias", 1.0)?, n.real("alpha", 1e-4)?, n.real("beta", 0.75)?];
    g.with_channels_last(n.input(0)?, |g, input| g.local_response(input, n.count("size")?, coefficients))
}
