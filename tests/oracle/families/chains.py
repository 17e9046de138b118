"""Short networks, in which buffers overlap and are reused, and neighbouring operators may be fused."""

import math
from collections.abc import Callable

from ..model import Model, Tensor
from ..variants import covers
from .arrays import concatenate, pad, reshape, transpose
from .binary import combine
from .indexing import resize
from .layers import Window, conv, dense, depthwise
from .reductions import pool, reduce
from .unary import apply


def same_size(m: Model, x: Tensor) -> Window:
    return Window(m, x, keeps_size=True)


def residual(m: Model, x: Tensor) -> Tensor:
    y = conv(m, x, window=same_size(m, x))
    if m.chance():
        y = depthwise(m, y, multiplier=1, window=same_size(m, y))
    y = conv(m, y, channels=x.shape[3], window=same_size(m, y))
    return combine(m, m.pick("ADD", "ADD", "ADD", "SUB"), *m.pick((x, y), (y, x)))


def projected_residual(m: Model, x: Tensor) -> Tensor:
    window = Window(m, x)
    y = conv(m, x, window=window)
    return combine(m, "ADD", y, conv(m, x, channels=y.shape[3], window=window))


def padded(m: Model, x: Tensor) -> Tensor:
    y = pad(m, "PAD", x, [[0, 0], *([m.between(0, 2), m.between(0, 2)] for _ in range(2)), [0, 0]])
    return m.pick(convolve, separate, subsample)(m, y)


def squeeze_and_excite(m: Model, x: Tensor) -> Tensor:
    gate = conv(m, reduce(m, "MEAN", x, [1, 2], keep=True), channels=x.shape[3])
    return combine(m, "MUL", x, apply(m, "LOGISTIC", gate))


def branches(m: Model, x: Tensor) -> Tensor:
    y = conv(m, x, window=same_size(m, x))
    y.quant = x.quant
    return concatenate(m, m.pick([x, y], [y, x]), 3)


def convolve(m: Model, x: Tensor) -> Tensor:
    return conv(m, x)


def separate(m: Model, x: Tensor) -> Tensor:
    return depthwise(m, x, multiplier=1 if x.shape[3] > 16 else 0)


def subsample(m: Model, x: Tensor) -> Tensor:
    return pool(m, m.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), x)


def activate(m: Model, x: Tensor) -> Tensor:
    return apply(m, m.pick("RELU", "LEAKY_RELU", "TANH", "LOGISTIC"), x)


def rearrange(m: Model, x: Tensor) -> Tensor:
    batch, height, width, depth = x.shape
    if height * width < 100 and m.chance():
        return resize(m, "RESIZE_NEAREST_NEIGHBOR", x)
    return reshape(m, transpose(m, x) if m.chance(0.3) else x, (batch, width, height, depth))


def scale(m: Model, x: Tensor) -> Tensor:
    other = x if m.chance(0.2) else m.fix(m.tensor(x.dtype, m.broadcasting(x.shape), 1.5))
    return combine(m, m.pick("ADD", "MUL"), x, other)


BLOCKS: tuple[Callable[[Model, Tensor], Tensor], ...] = (
    *(convolve, separate, residual) * 3,
    *(projected_residual, padded, squeeze_and_excite, branches, subsample, activate, rearrange, scale),
)


@covers("CHAIN", "float32 int8 int16 int8_long")
def chain(m: Model, op: str, types: str) -> None:
    dtype, _, long = types.partition("_")
    m.samples = 2 if m.chance(0.2) else 1
    x = m.input(dtype, (m.pick(1, 1, 1, 2), 4 + m.size(14, 28), 2 + m.size(10, 20), m.pick(1, 2, 3, 4, 8)))
    # Narrow layers keep the models small.
    m.large, taps = False, []
    for _ in range(m.between(5, 8) if long else m.between(2, 4)):
        x = m.pick(*BLOCKS)(m, x)
        taps.append(x)
    if m.chance(0.3):
        flat = reshape(m, x, (x.shape[0], math.prod(x.shape[1:]))) if math.prod(x.shape) < 300 else None
        x = dense(m, flat or reduce(m, "MEAN", x, [1, 2], keep=False))
        x = apply(m, "SOFTMAX", x) if m.chance() else x
    # An output from the middle must survive the layers after it.
    m.graph.outputs = list(dict.fromkeys([x, *([m.pick(*taps)] if m.chance(0.3) else [])]))


@covers("CHAIN", "float32_dense int8_dense int16_dense")
def perceptron(m: Model, op: str, types: str) -> None:
    x = m.input(types.partition("_")[0], (m.pick(1, 1, 3), m.size(30, 200)))
    for _ in range(m.between(2, 4)):
        x = m.pick(dense, dense, dense, activate, scale)(m, x)


@covers("CHAIN", "float32_int8")
def float_interface(m: Model, op: str, types: str) -> None:
    x = m.input("float32", m.image())
    y = residual(m, m.op("QUANTIZE", [x], m.tensor("int8", x.shape, x.reach)))
    m.op("DEQUANTIZE", [y], Tensor("float32", y.shape))
