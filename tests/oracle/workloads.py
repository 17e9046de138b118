"""One model for each operator and usual use of it, in the shapes that networks have."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .draw import Quant
from .families.layers import SAME, VALID, bias, weights
from .model import Model, Tensor

RELU = 1
#: The output's scale and zero point in int8, where the format fixes them.
FIXED = {
    "LOGISTIC": Quant(1 / 256, -128),
    "SOFTMAX": Quant(1 / 256, -128),
    "LOG_SOFTMAX": Quant(1 / 16, 127),
    "TANH": Quant(1 / 128, 0),
    "L2_NORMALIZATION": Quant(1 / 128, 0),
}


class Workload(Model):
    """A model whose main input is a square image."""

    def __init__(self, operator: str, dtype: str, side: int, channels: int) -> None:
        super().__init__(operator, large=True)
        self.operator, self.dtype, self.side, self.channels = operator, dtype, side, channels
        self.full = (1, side, side, channels)
        self.tie_chance = 0

    def quant(self, dtype: str, reach: float) -> Quant | None:
        steps, zero = {"int8": (128, -7), "uint8": (128, 121), "int16": (32768, 0)}.get(dtype, (0, 0))
        return Quant(reach / steps, zero) if steps else None

    def x(self, shape: Sequence[int] | None = None) -> Tensor:
        return self.input(self.dtype, shape or self.full, self.log_uniform(3, 6))

    def positive(self, shape: Sequence[int] | None = None) -> Tensor:
        x = self.tensor(self.dtype, shape or self.full, 4)
        return self.feed(x, lambda: np.abs(self.values(x.dtype, x.shape, 4) // 2) + x.affine.zero + 1)

    def emit(self, inputs: Sequence[Tensor], shape: Sequence[int], reach: float = 9, **options: Any) -> None:
        """Adds the operator, with an output that has a scale of its own."""
        output = self.tensor(self.dtype, shape, reach)
        if self.dtype == "int8":
            output.quant = FIXED.get(self.operator, output.quant)
        self.op(self.operator, inputs, output, **options)

    def move(self, x: Tensor, constants: Sequence[Any], shape: Sequence[int], **options: Any) -> None:
        """Adds the operator, with an output like its input."""
        self.op(self.operator, [x, *map(self.constant, constants)], x.like(shape), **options)

    def layer(self, x: Tensor, filters: Sequence[int], axis: int) -> list[Tensor]:
        """Weights with a filter for each slice along `axis`, and their bias."""
        w = weights(self, x, "", tuple(filters), math.prod(filters) // filters[axis], axis)
        return [w, bias(self, x, w, "", filters[axis])]


@dataclass
class Entry:
    operator: str
    use: str
    dtype: str
    build: Callable[[Workload, str], None]

    @property
    def name(self) -> str:
        return ".".join(filter(None, (self.operator, self.use, self.dtype)))


ENTRIES: list[Entry] = []
Builder = Callable[[Workload, str], None]


def workload(operators: str, uses: str = "", types: str = "float32 int8") -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        for operator in operators.split():
            ENTRIES.extend(
                Entry(operator, use, t, build) for use in uses.split() or [""] for t in types.split()
            )
        return build

    return register


@workload("CONV_2D", "3x3 1x1", "uint8 int16")
@workload("CONV_2D", "3x3 1x1 5x5 strided dilated first narrow")
def conv(m: Workload, use: str) -> None:
    taps, stride = {"1x1": 1, "5x5": 5, "narrow": 1}.get(use, 3), 2 if use in ("strided", "first") else 1
    x = m.x((1, 4 * m.side, 4 * m.side, 3) if use == "first" else None)
    side, filters = x.shape[1] // stride, 3 if use == "narrow" else m.channels
    dilation = 2 if use == "dilated" else 1
    options = {"strideH": stride, "strideW": stride, "dilationHFactor": dilation, "dilationWFactor": dilation}
    inputs = [x, *m.layer(x, (filters, taps, taps, x.shape[3]), 0)]
    m.emit(inputs, (1, side, side, filters), padding=SAME, fusedActivationFunction=RELU, **options)


@workload("DEPTHWISE_CONV_2D", "3x3", "uint8 int16")
@workload("DEPTHWISE_CONV_2D", "3x3 5x5 strided")
def depthwise(m: Workload, use: str) -> None:
    x, taps, stride = m.x(), 5 if use == "5x5" else 3, 2 if use == "strided" else 1
    options = {"strideH": stride, "strideW": stride, "depthMultiplier": 1, "fusedActivationFunction": RELU}
    shape = (1, m.side // stride, m.side // stride, m.channels)
    m.emit([x, *m.layer(x, (1, taps, taps, m.channels), 3)], shape, padding=SAME, **options)


@workload("TRANSPOSE_CONV", "2x2 4x4")
def transpose_conv(m: Workload, use: str) -> None:
    x, taps = m.x((1, m.side // 2, m.side // 2, m.channels)), int(use[0])
    w, b = m.layer(x, (m.channels, taps, taps, m.channels), 0)
    m.emit([m.constant(m.full), w, x, b], m.full, padding=SAME, strideH=2, strideW=2)


@workload("FULLY_CONNECTED", "vector rows", "float32 int8 uint8 int16")
def dense(m: Workload, use: str) -> None:
    rows, depth = (1, 32 * m.side) if use == "vector" else (4 * m.side, 4 * m.channels)
    x = m.x((rows, depth))
    options = {"quantizedBiasType": schema.TensorType.INT64} if m.dtype == "int16" else {}
    m.emit([x, *m.layer(x, (depth // 2, depth), 0)], (rows, depth // 2), **options)


@workload("BATCH_MATMUL", "plain transposed")
def batch_matmul(m: Workload, use: str) -> None:
    """The two products of attention."""
    tokens = 3 * m.side
    rows, square = (1, 4, tokens, m.channels), (1, 4, tokens, tokens)
    if use == "plain":
        m.emit([m.x(square), m.x(rows)], rows, 300, adjY=False)
    else:
        m.emit([m.x(rows), m.x(rows)], square, 300, adjY=True)


@workload("AVERAGE_POOL_2D MAX_POOL_2D", "2x2 3x3 global")
def pool(m: Workload, use: str) -> None:
    taps, stride, padding = {"2x2": (2, 2, VALID), "3x3": (3, 1, SAME), "global": (m.side, m.side, VALID)}[
        use
    ]
    options = {"filterHeight": taps, "filterWidth": taps, "strideH": stride, "strideW": stride}
    m.move(m.x(), [], (1, m.side // stride, m.side // stride, m.channels), padding=padding, **options)


@workload("SUB DIV MAXIMUM MINIMUM SQUARED_DIFFERENCE", "full rows")
@workload("PRELU", "channels")
@workload("ADD MUL", "full", "uint8 int16")
@workload("ADD MUL", "full channels rows scalar")
def binary(m: Workload, use: str) -> None:
    shape = {"full": m.full, "channels": (1, 1, m.channels), "rows": (*m.full[:3], 1), "scalar": (1,)}[use]
    x = m.x()
    other = m.positive(shape) if m.operator == "DIV" else m.x(shape)
    if m.operator in ("MAXIMUM", "MINIMUM"):
        other.quant = x.quant
    m.emit([x, other], m.full, x.reach if other.quant == x.quant else 9)


@workload("GREATER EQUAL")
def compare(m: Workload, _: str) -> None:
    m.op(m.operator, [m.x(), m.x()], Tensor("bool", m.full))


@workload("SELECT_V2")
def select(m: Workload, _: str) -> None:
    x = m.x()
    m.op(m.operator, [m.feed(Tensor("bool", m.full)), x, m.feed(x.like())], x.like())


@workload("CEIL FLOOR ROUND NEG SQUARE SIN COS SIGN", types="float32")
@workload("ABS ELU EXP GELU HARD_SWISH LEAKY_RELU LOGISTIC RELU RELU6 TANH")
@workload("SOFTMAX LOG_SOFTMAX L2_NORMALIZATION")
def unary(m: Workload, _: str) -> None:
    options: dict[str, dict[str, Any]] = {"SOFTMAX": {"beta": 1.0}, "LEAKY_RELU": {"alpha": 0.1}}
    m.emit([m.x()], m.full, **options.get(m.operator, {}))


@workload("LOG SQRT RSQRT")
def of_positive(m: Workload, _: str) -> None:
    m.emit([m.positive()], m.full)


@workload("POW", types="float32")
def power(m: Workload, _: str) -> None:
    m.emit([m.positive(), m.constant([3], "float32")], m.full)


@workload("QUANTIZE")
def quantize(m: Workload, _: str) -> None:
    m.op(m.operator, [m.x()], m.tensor("int8", m.full, 7))


@workload("DEQUANTIZE", types="int8")
@workload("CAST", types="int32 uint8")
def to_float(m: Workload, _: str) -> None:
    m.op(m.operator, [m.x()], Tensor("float32", m.full))


@workload("MEAN SUM REDUCE_MAX", "pixels channels")
def reduce(m: Workload, use: str) -> None:
    axes = [1, 2] if use == "pixels" else [3]
    m.move(m.x(), [axes], [1 if axis in axes else size for axis, size in enumerate(m.full)], keepDims=True)


@workload("ARG_MAX")
def arg_max(m: Workload, _: str) -> None:
    m.op(m.operator, [m.x(), m.constant(3)], Tensor("int32", m.full[:3]), outputType=schema.TensorType.INT32)


@workload("TOPK_V2")
def top_k(m: Workload, _: str) -> None:
    x = m.x((m.side, m.side * m.channels))
    m.node(m.operator, [x, m.constant(5)], [x.like((m.side, 5)), Tensor("int32", (m.side, 5))])


@workload("CUMSUM", types="float32")
def cumulative(m: Workload, _: str) -> None:
    m.move(m.x(), [2], m.full, exclusive=False)


@workload("TRANSPOSE", "to_planes to_pixels heads")
def transpose(m: Workload, use: str) -> None:
    order = {"to_planes": (0, 3, 1, 2), "to_pixels": (0, 2, 3, 1), "heads": (0, 2, 1, 3)}[use]
    x = m.x((1, m.channels, m.side, m.side) if use == "to_pixels" else None)
    m.move(x, [order], [x.shape[axis] for axis in order])


@workload("PAD MIRROR_PAD")
def pad(m: Workload, _: str) -> None:
    options = {"mode": 0} if m.operator == "MIRROR_PAD" else {}
    m.move(m.x(), [[[0, 0], [1, 1], [1, 1], [0, 0]]], (1, m.side + 2, m.side + 2, m.channels), **options)


@workload("CONCATENATION")
def concatenate(m: Workload, _: str) -> None:
    x = m.x()
    m.op(m.operator, [x, m.feed(x.like())], x.like((*m.full[:3], 2 * m.channels)), axis=3)


@workload("PACK")
def pack(m: Workload, _: str) -> None:
    x = m.x()
    m.op(m.operator, [x, m.feed(x.like())], x.like((*m.full, 2)), axis=4, valuesCount=2)


@workload("SPLIT")
def split(m: Workload, _: str) -> None:
    x = m.x()
    halves = [x.like((*m.full[:3], m.channels // 2)) for _ in range(2)]
    m.node(m.operator, [m.constant(3), x], halves, numSplits=2)


@workload("STRIDED_SLICE")
def strided_slice(m: Workload, _: str) -> None:
    m.move(m.x(), [[0] * 4, m.full, [1, 2, 2, 1]], (1, m.side // 2, m.side // 2, m.channels), beginMask=0)


@workload("REVERSE_V2")
def reverse(m: Workload, _: str) -> None:
    m.move(m.x(), [[2]], m.full)


@workload("TILE")
def tile(m: Workload, _: str) -> None:
    m.move(m.x((1, 1, m.side, m.channels)), [[1, m.side, 1, 1]], m.full)


@workload("GATHER", "rows channels")
def gather(m: Workload, use: str) -> None:
    axis = 2 if use == "rows" else 3
    m.move(m.x(), [m.shuffled(m.full[axis])], m.full, axis=axis)


@workload("SPACE_TO_DEPTH")
def space_to_depth(m: Workload, _: str) -> None:
    m.move(m.x(), [], (1, m.side // 2, m.side // 2, 4 * m.channels), blockSize=2)


@workload("DEPTH_TO_SPACE")
def depth_to_space(m: Workload, _: str) -> None:
    m.move(m.x(), [], (1, 2 * m.side, 2 * m.side, m.channels // 4), blockSize=2)


@workload("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")
def resize(m: Workload, _: str) -> None:
    m.move(m.x((1, m.side // 2, m.side // 2, m.channels)), [m.full[1:3]], m.full, halfPixelCenters=True)
