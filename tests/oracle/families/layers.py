"""Convolutions and matrix products.

Their types are the activations', then maybe a kind of weights: `int4`, `float16`, `hybrid` (int8 weights
for float activations), `bias32` (16x8 with 32-bit accumulators), `offset` (with a zero point), `runtime` (an
input), or `grouped`.
"""

import math

import numpy as np

from ..draw import Quant, Shape, limits
from ..model import Model, Tensor
from ..variants import covers
from .binary import activation

SAME, VALID = 0, 1


class Window:
    """A random window that fits an image."""

    def __init__(self, m: Model, x: Tensor, dilates: bool = True, keeps_size: bool = False) -> None:
        image, padding = x.shape[1:3], SAME if keeps_size else m.pick(SAME, VALID)
        odd = (m.between(1, 5), m.between(1, 5))
        size = m.pick((1, 1), (3, 3), (3, 3), odd, odd, (2, 2) if dilates or m.chance() else image)
        stride = m.pick((1, 1), (1, 1), (2, 2), (m.between(1, 3), m.between(1, 4)))
        if keeps_size:
            stride = (1, 1)
        dilation = (m.between(1, 3), m.between(1, 3)) if dilates and m.chance(0.25) else (1, 1)
        spans = [(k - 1) * d + 1 for k, d in zip(size, dilation, strict=True)]
        if spans[0] > image[0] or spans[1] > image[1]:
            padding = SAME
        self.size = size
        self.output = [(image[i] - (spans[i] if padding == VALID else 1)) // stride[i] + 1 for i in (0, 1)]
        self.options = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
        if dilates:
            self.options |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}


def weights(m: Model, x: Tensor, kind: str, shape: Shape, terms: int, axis: int | None = None) -> Tensor:
    """Constants that keep sums of `terms` products with `x` moderate. Each slice along `axis` has a scale."""
    dtype, reach = x.dtype, m.log_uniform(1, 10) / x.reach / math.sqrt(terms)
    if kind == "hybrid":
        # The input is quantized at run time, where the last bit of a quotient would decide a tie.
        m.tie_chance = 0
    if kind == "runtime":
        return m.feed(
            m.tensor(dtype, shape, reach) if x.quant is None else Tensor(dtype, shape, Quant(reach / 127))
        )
    if kind == "float16":
        half = m.fix(m.tensor("float16", shape, reach))
        return m.op("DEQUANTIZE", [half], Tensor("float32", shape, reach=reach))
    if dtype == "uint8" or kind == "offset" or (dtype == "float32" and kind != "hybrid"):
        return m.fix(m.tensor(dtype, shape, reach))
    stored = "int4" if kind == "int4" else "int8"
    scale, most = reach / limits(stored)[1], limits(stored)[1]
    quant = Quant(scale)
    if axis is not None:
        quant = Quant(tuple(scale * m.log_uniform(0.3, 2) for _ in range(shape[axis])), 0, axis)
    # The format keeps int8 weights symmetric.
    return m.fix(Tensor(stored, shape, quant), lambda: np.maximum(m.values(stored, shape), -max(most, 8)))


def bias(m: Model, x: Tensor, w: Tensor, kind: str, channels: int) -> Tensor:
    if not x.quant:
        return m.fix(m.tensor("float32", (channels,), x.reach * w.reach))
    scales = np.float32(x.quant.step) * np.ravel(w.affine.scale).astype("float32")
    dtype = "int64" if x.dtype == "int16" and kind != "bias32" else "int32"
    most = limits(x.dtype)[1] * min(limits(w.dtype)[1], 255)
    tensor = Tensor(dtype, (channels,), Quant(tuple(scales.tolist())))
    return m.fix(tensor, lambda: m.integers(-most, most, (channels,)))


def optional_bias(m: Model, x: Tensor, w: Tensor, kind: str, channels: int) -> list[Tensor]:
    # LiteRT's convolutions require one.
    is_optional = x.dtype != "uint8" and not kind
    return [] if is_optional and m.chance(0.1) else [bias(m, x, w, kind, channels)]


def sums(m: Model, x: Tensor, w: Tensor, shape: Shape, terms: int) -> Tensor:
    """A tensor for sums of products."""
    return m.tensor(x.dtype, shape, x.reach * w.reach * math.sqrt(terms + 1))


def channel_count(m: Model) -> int:
    return m.pick(m.between(1, 9), m.between(1, 9), 8, m.size(17, 40))


def conv(m: Model, x: Tensor, kind: str = "", channels: int = 0, window: Window | None = None) -> Tensor:
    window, depth = window or Window(m, x), x.shape[3]
    groups = m.pick(*(n for n in range(1, depth + 1) if depth % n == 0)) if kind == "grouped" else 1
    channels = channels or (groups * m.between(1, 4) if groups > 1 else channel_count(m))
    terms = math.prod(window.size) * depth // groups
    w = weights(m, x, kind, (channels, *window.size, depth // groups), terms, m.pick(0, 0, 0, None))
    output = sums(m, x, w, (x.shape[0], *window.output, channels), terms)
    inputs = [x, w, *optional_bias(m, x, w, kind, channels)]
    return m.op("CONV_2D", inputs, output, fusedActivationFunction=activation(m), **window.options)


def depthwise(
    m: Model, x: Tensor, kind: str = "", multiplier: int = 0, window: Window | None = None
) -> Tensor:
    window, multiplier = (
        window or Window(m, x),
        multiplier or m.pick(1, 1, 1, 2, 3, 8 if x.shape[3] < 4 else 1),
    )
    channels = x.shape[3] * multiplier
    axis = 3 if kind == "hybrid" else m.pick(3, 3, 3, None)
    w = weights(m, x, kind, (1, *window.size, channels), math.prod(window.size), axis)
    output = sums(m, x, w, (x.shape[0], *window.output, channels), math.prod(window.size))
    options = window.options | {"depthMultiplier": multiplier, "fusedActivationFunction": activation(m)}
    return m.op("DEPTHWISE_CONV_2D", [x, w, *optional_bias(m, x, w, kind, channels)], output, **options)


def dense(m: Model, x: Tensor, kind: str = "") -> Tensor:
    channels, keep = m.size(18, 130), m.chance(0.3)
    depth = x.shape[-1] if keep or m.chance(0.8) else math.prod(x.shape[-2:])
    w = weights(m, x, kind, (channels, depth), depth, None if kind == "int4" else m.pick(0, None))
    rows = x.shape[:-1] if keep else (math.prod(x.shape) // depth,)
    return m.op(
        "FULLY_CONNECTED",
        [x, w, bias(m, x, w, kind, channels) if m.chance(0.8) else None],
        sums(m, x, w, (*rows, channels), depth),
        fusedActivationFunction=activation(m),
        keepNumDims=keep,
        asymmetricQuantizeInputs=kind == "hybrid" and m.chance(),
    )


@covers("CONV_2D DEPTHWISE_CONV_2D", "float32_runtime int8_runtime")
@covers("CONV_2D", "float32_grouped int8_grouped int16_grouped int16_bias32")
@covers("CONV_2D DEPTHWISE_CONV_2D", "float32 int8 int16 int8_int4", "uint8 float32_hybrid float32_float16")
def convolution(m: Model, op: str, types: str) -> None:
    dtype, _, kind = types.partition("_")
    (conv if op == "CONV_2D" else depthwise)(m, m.input(dtype, m.image()), kind)


@covers(
    "FULLY_CONNECTED", "float32 int8 int16 int8_int4 int16_bias32", "uint8 float32_hybrid float32_float16"
)
@covers("FULLY_CONNECTED", "float32_runtime int8_runtime int8_offset")
def fully_connected(m: Model, op: str, types: str) -> None:
    dtype, _, kind = types.partition("_")
    rows = m.pick((1,), (1,), (m.size(5, 24),), (2, m.between(1, 3)), (1, 2, 3))
    dense(m, m.input(dtype, (*rows, m.size(40, 300))), kind)


@covers("TRANSPOSE_CONV", "float32 int8 int16", litert="uint8 float32_hybrid int16_bias32")
def transpose_conv(m: Model, op: str, types: str) -> None:
    dtype, _, kind = types.partition("_")
    x = m.input(dtype, (m.pick(1, 1, 2), m.size(5, 16), m.size(5, 12), channel_count(m)))
    size, stride = [m.between(1, 4), m.between(1, 4)], [m.between(1, 3), m.between(1, 3)]
    padding, channels = m.pick(SAME, VALID), m.size(6, 16)
    # Any size that the forward convolution would turn into the input's.
    least = [(x.shape[1 + i] - 1) * stride[i] + (size[i] if padding == VALID else 1) for i in (0, 1)]
    shape = (x.shape[0], *(least[i] + m.between(0, stride[i] - 1) for i in (0, 1)), channels)
    w = weights(m, x, kind, (channels, *size, x.shape[3]), 2 * x.shape[3], 0 if kind else m.pick(0, 0, None))
    inputs = [m.constant(shape), w, x, *([bias(m, x, w, kind, channels)] if kind or m.chance(0.7) else [])]
    options = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
    m.op(op, inputs, sums(m, x, w, shape, 2 * x.shape[3]), fusedActivationFunction=activation(m), **options)


@covers("BATCH_MATMUL", "float32 int8 int16", litert="float32_hybrid int16_int8")
def batch_matmul(m: Model, op: str, types: str) -> None:
    dtype, _, kind = types.partition("_")
    batch = tuple(m.between(1, 3) for _ in range(m.between(0, 2 if m.large else 3)))
    rows, depth, columns = m.size(6, 40), m.size(12, 40), m.size(6, 40)
    first, second, adjoint = m.broadcasting(batch), m.broadcasting(batch), (m.chance(0.3), m.chance())
    if kind == "hybrid":
        # With other batch shapes, LiteRT takes the rows' scales from the wrong place.
        first, second = batch[:1], m.pick(batch[:1], ())
    a = m.input(dtype, first + ((depth, rows) if adjoint[0] else (rows, depth)))
    shape = second + ((columns, depth) if adjoint[1] else (depth, columns))
    b = weights(m, a, kind, shape, depth) if kind else m.operand(m.tensor(dtype, shape))
    output = sums(m, a, b, (*np.broadcast_shapes(first, second), rows, columns), depth)
    asymmetric = kind == "hybrid" and m.chance()
    m.op(op, [a, b], output, adjX=adjoint[0], adjY=adjoint[1], asymmetricQuantizeInputs=asymmetric)
