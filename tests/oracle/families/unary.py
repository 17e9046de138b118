"""Element-wise operators with one input, conversions, and normalizations of the last axis."""

from typing import Any

import numpy as np

from ..draw import Quant, limits
from ..model import Model, Tensor
from ..variants import covers

#: The output quantizations that the format prescribes.
PROBABILITY = {"int8": Quant(1 / 256, -128), "uint8": Quant(1 / 256), "int16": Quant(1 / 32768)}
SIGNED_UNIT = {"int8": Quant(1 / 128), "uint8": Quant(1 / 128, 128), "int16": Quant(1 / 32768)}
PRESCRIBED = {
    "LOGISTIC": PROBABILITY,
    "SOFTMAX": PROBABILITY,
    "TANH": SIGNED_UNIT,
    "L2_NORMALIZATION": SIGNED_UNIT,
    "LOG_SOFTMAX": {"int8": Quant(1 / 16, 127), "uint8": Quant(1 / 16, 255)},
}


def apply(m: Model, op: str, x: Tensor) -> Tensor:
    if op in PRESCRIBED:
        output = Tensor(x.dtype, x.shape, PRESCRIBED[op].get(x.dtype))
    elif op == "RELU6" and x.dtype != "uint8":
        # TFLM ignores the output's quantization, so it is right only when that is the input's.
        output = x.like()
    else:
        output = m.pick(x.like(), *[m.tensor(x.dtype, x.shape, x.reach)] * 3)
    options: dict[str, dict[str, Any]] = {
        "LEAKY_RELU": {"alpha": m.pick(0.01, 0.2, 0.3, 1.5)},
        "GELU": {"approximate": m.chance()},
        "SOFTMAX": {"beta": m.pick(1.0, 1.0, m.log_uniform(0.2, 4))},
        "L2_NORMALIZATION": {"fusedActivationFunction": 0},
    }
    return m.op(op, [x], output, **options.get(op, {}))


@covers("RELU RELU6 LEAKY_RELU LOGISTIC TANH", "float32 int8 int16", litert="uint8")
@covers("RELU_N1_TO_1 RELU_0_TO_1", litert="float32 int8 uint8")
@covers("GELU", litert="float32 int8 int16 uint8")
@covers("HARD_SWISH", "float32 int8", litert="uint8")
@covers("ELU", "float32 int8")
@covers("ABS", "float32 int8 int16 int16_unscaled", litert="int32")
@covers("SIGN", litert="float32 int32")
@covers("SIN COS SQUARE CEIL FLOOR ROUND", "float32")
@covers("EXP", "float32", litert="int8 int16")
@covers("NEG", "float32", litert="int32 int64")
@covers("LOGICAL_NOT", "bool")
@covers("ZEROS_LIKE", "float32 int8 int32 int64")
def unary(m: Model, op: str, types: str) -> None:
    dtype, _, unscaled = types.partition("_")
    x = m.input(dtype, m.shape(m.pick(0, 1, 1), 5))
    # TFLM's ZEROS_LIKE writes zero bytes whatever the zero point.
    if unscaled or op == "ZEROS_LIKE":
        x.quant = None
        m.op(op, [x], x.like())
    else:
        apply(m, op, x)


@covers("SOFTMAX", "float32 int8 int16", litert="uint8")
@covers("LOG_SOFTMAX L2_NORMALIZATION", "float32 int8", litert="uint8")
def normalization(m: Model, op: str, dtype: str) -> None:
    # The oracles' fixed-point sums overflow in longer rows.
    shape = m.shape()
    apply(m, op, m.input(dtype, (*shape[:-1], min(shape[-1], 250))))


@covers("SOFTMAX", "int8_int16")
def wide_softmax(m: Model, op: str, types: str) -> None:
    x = m.input("int8", (m.size(5, 300), m.size(30, 100)))
    m.op(op, [x], Tensor("int16", x.shape, Quant(1 / 65536, -32768)), beta=1.0)


@covers("LOG SQRT", "float32", litert="int8 int16")
@covers("RSQRT", "float32 int8 int16")
def positive_domain(m: Model, op: str, dtype: str) -> None:
    x = m.tensor(dtype, m.shape())
    if x.quant:
        zero = x.quant.zero
        m.feed(x, lambda: m.integers(zero, limits(dtype)[1], x.shape))
    else:
        m.feed(x, lambda: np.abs(m.values(dtype, x.shape, x.reach)))
    m.op(op, [x], m.tensor(dtype, x.shape, 4 / x.reach**0.5 if op == "RSQRT" else 4))


@covers("QUANTIZE", "float32_int8 float32_int16 int8_int8 int8_uint8 int8_int16 int8_int32 uint8_int8")
@covers("QUANTIZE", "int16_int8 int16_int16 int16_int32 int32_int8 int32_int16", "float32_uint8 uint8_uint8")
@covers("QUANTIZE", litert="uint8_int16")
@covers("DEQUANTIZE", "int8_float32 int16_float32 uint8_float32")
def conversion(m: Model, op: str, types: str) -> None:
    shape, reach = m.shape(), m.log_uniform(0.01, 100)
    x, y = (
        Tensor(dtype, shape, m.quant("int16", reach)) if dtype == "int32" else m.tensor(dtype, shape, reach)
        for dtype in types.split("_")
    )
    m.op(op, [m.feed(x)], y)


@covers("CAST", "int8_float32 int8_int16 int8_int32 int16_float32 int16_int32 int32_float32 int32_int8")
@covers("CAST", "int32_int16 float32_int8 float32_int16 float32_int32 bool_float32 bool_int32 uint32_int32")
@covers("CAST", "int32_uint32 uint32_float32", "int64_int32 int32_int64 int64_float32 float32_int64")
@covers("CAST", litert="uint8_float32 float32_uint8 uint8_int32 float32_bool int32_bool")
def cast(m: Model, op: str, types: str) -> None:
    source, target = types.split("_")
    x = Tensor(source, m.shape(0, 4))
    # C++ leaves a float outside the target's range undefined.
    low, high = (-1, 1) if target == "bool" else limits(target)
    in_range = source == "float32" or target == "bool"
    m.feed(x, (lambda: m.integers(low * 4, high * 4, x.shape) / 4) if in_range else None)
    m.op(op, [x], Tensor(target, x.shape))


@covers("DEQUANTIZE", litert="float16 int8_channels int4_channels int4")
def stored_weights(m: Model, op: str, types: str) -> None:
    (dtype, _, channels), shape = types.partition("_"), m.shape(2, 4)
    x, axis = Tensor(dtype, shape), m.between(0, len(shape) - 1)
    if dtype != "float16":
        scales = tuple(m.log_uniform(0.01, 1) for _ in range(shape[axis]))
        x.quant = Quant(scales, 0, axis) if channels else Quant(scales[0])
    m.op(op, [m.fix(x) if dtype == "int4" else m.operand(x)], Tensor("float32", shape))


@covers("COMPLEX_ABS REAL IMAG", litert="complex64")
def complex_part(m: Model, op: str, dtype: str) -> None:
    x = m.input(dtype, m.shape())
    m.op(op, [x], Tensor("float32", x.shape))


@covers("RFFT2D", litert="float32")
def rfft2d(m: Model, op: str, dtype: str) -> None:
    lengths = [m.pick(1, 1, 2, 4, 8), 2 ** m.size(5, 9)]
    batch = m.pick((), (1,), (m.size(3, 12),), (2, 2))
    x = m.input(dtype, (*batch, *(m.pick(n, n, m.between(1, n + 3)) for n in lengths)))
    m.op(op, [x, m.constant(lengths)], Tensor("complex64", (*batch, lengths[0], lengths[1] // 2 + 1)))
