"""Element-wise operators with several inputs."""

import numpy as np

from ..draw import Array, Quant, Shape, limits
from ..model import Model, Tensor
from ..variants import covers


def activation(m: Model) -> int:
    """None, RELU, RELU_N1_TO_1 or RELU6."""
    return m.pick(0, 0, 0, 1, 1, 2, 3)


def shapes(m: Model, count: int = 2, most_rank: int = 5) -> tuple[list[Shape], Shape]:
    """Shapes that broadcast together, and the result's."""
    whole = m.shape(m.pick(0, 1, 2, 2), most_rank)
    parts = [m.broadcasting(whole) if m.chance(0.6) else whole for _ in range(count)]
    return parts, np.broadcast_shapes(*parts)


def combine(m: Model, op: str, a: Tensor, b: Tensor) -> Tensor:
    """ADD, SUB or MUL."""
    reach = a.reach * b.reach if op == "MUL" else a.reach + b.reach
    options = {"potScaleInt16": False} if op != "MUL" else {}
    output = m.tensor(a.dtype, np.broadcast_shapes(a.shape, b.shape), reach)
    # TFLM ignores the activation of an int32 ADD.
    fused = 0 if (op, a.dtype) == ("ADD", "int32") else activation(m)
    return m.op(op, [a, b], output, fusedActivationFunction=fused, **options)


@covers("ADD SUB MUL", "float32 int8 int16 int32", litert="uint8 int64")
def arithmetic(m: Model, op: str, dtype: str) -> None:
    (first, second), _ = shapes(m)
    a, b = m.input(dtype, first), m.operand(m.tensor(dtype, second))
    combine(m, op, *m.pick((a, b), (a, b), (b, a)))


@covers("ADD", litert="int32_fused")
def fused_integer_sum(m: Model, op: str, types: str) -> None:
    arithmetic(m, op, "int32")
    m.graph.nodes[0].options["fusedActivationFunction"] = m.between(1, 3)


@covers("DIV", "float32 int8 int32", litert="uint8 int16")
@covers("FLOOR_DIV FLOOR_MOD", "float32", litert="int32")
def division(m: Model, op: str, dtype: str) -> None:
    (first, second), shape = shapes(m, most_rank=4)
    a, b = m.tensor(dtype, first), m.tensor(dtype, second)
    output = m.tensor(dtype, shape, 4 * a.reach / b.reach)

    def dividends() -> Array:
        values = m.values(dtype, first, a.reach)
        # The oracles shift by more than 31 bits, which C++ leaves undefined, when a quotient is tiny.
        is_tiny = abs(values.astype(int) - a.affine.zero) <= limits(dtype)[1] // 8 if a.quant else False
        return np.where(is_tiny, limits(dtype)[a.affine.zero < sum(limits(dtype)) / 2], values)

    def divisors() -> Array:
        values = (
            m.integers(-40, 40, second) if dtype in ("int32", "int64") else m.values(dtype, second, b.reach)
        )
        return np.where(values == b.affine.zero, 2 if b.affine.zero == 1 else 1, values)

    options = {"fusedActivationFunction": activation(m)} if op == "DIV" else {}
    m.op(op, [m.feed(a, dividends), m.operand(b, divisors)], output, **options)


@covers("POW", litert="float32 int32")
@covers("ATAN2", litert="float32")
def power(m: Model, op: str, dtype: str) -> None:
    (first, second), shape = shapes(m, most_rank=4)
    if op == "ATAN2":
        first = second = shape
    whole = dtype != "float32" or m.chance(0.3)
    a = m.feed(
        Tensor(dtype, first), lambda: m.integers(-9, 9, first) if whole else m.numpy.uniform(0, 4, first)
    )
    b = m.operand(Tensor(dtype, second), (lambda: m.integers(0, 8, second)) if whole else None)
    m.op(op, [a, b], Tensor(dtype, shape))


@covers("POW", litert="float32_square float32_cube")
def small_power(m: Model, op: str, types: str) -> None:
    x, exponent = m.input("float32", m.shape()), 2 if types.endswith("square") else 3
    m.op(op, [x, m.constant(m.pick(exponent, [exponent]), "float32")], x.like())


@covers("SQUARED_DIFFERENCE", "float32 int8 int16 int32")
def squared_difference(m: Model, op: str, dtype: str) -> None:
    (first, second), shape = shapes(m, most_rank=4)
    a = m.input(dtype, first)
    small = (lambda: m.integers(-9999, 9999, second)) if dtype in ("int32", "int64") else None
    b = m.operand(m.tensor(dtype, second), small)
    m.op(op, [a, b], m.tensor(dtype, shape, (a.reach + b.reach) ** 2))


@covers("MAXIMUM MINIMUM", "float32 int8 int16 int32 int64", litert="uint8")
@covers("LOGICAL_AND LOGICAL_OR", "bool")
def extremum(m: Model, op: str, dtype: str) -> None:
    (first, second), shape = shapes(m, most_rank=4)
    a = m.input(dtype, first)
    m.op(op, [a, m.operand(a.like(second))], a.like(shape))


@covers("EQUAL NOT_EQUAL", "bool")
@covers("EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", "float32 int8 int32 int64", litert="uint8")
# TFLM accepts an int16 GREATER, but never computes its multipliers.
@covers("EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", litert="int16")
def comparison(m: Model, op: str, dtype: str) -> None:
    (first, second), shape = shapes(m, most_rank=4)
    # The oracles abort on a scale of one or more.
    a = m.tensor(dtype, first, m.log_uniform(0.1, 4))
    b = m.pick(a.like(second), m.tensor(dtype, second, min(a.reach, 4)))
    if dtype == "int16" and op in ("EQUAL", "NOT_EQUAL"):
        # LiteRT rounds real values to 1/256 before it compares them, so it is right only for coarser scales.
        a.quant = Quant(m.log_uniform(1 / 64, 0.9))
        b.quant = m.pick(a.quant, Quant(a.quant.step / 2))
    if m.chance():
        inputs = [m.feed(a, lambda: m.integers(0, 2, first)), m.operand(b, lambda: m.integers(0, 2, second))]
    else:
        inputs = [m.feed(a), m.operand(b)]
    m.op(op, inputs, Tensor("bool", shape))


@covers("PRELU", "float32 int8 int16_int8", litert="uint8")
def prelu(m: Model, op: str, types: str) -> None:
    dtype, _, narrow = types.partition("_")
    x = m.input(dtype, m.shape())
    slopes = m.fix(m.tensor(narrow or dtype, m.broadcasting(x.shape), 1))
    m.op(op, [x, slopes], m.tensor(dtype, x.shape, x.reach))


@covers("SELECT_V2", "float32 int8 int16", litert="int32 bool")
def select_v2(m: Model, op: str, dtype: str) -> None:
    (condition, first, second), shape = shapes(m, 3)
    a = m.input(dtype, first)
    m.op(op, [m.operand(Tensor("bool", condition)), a, m.operand(a.like(second))], a.like(shape))


@covers("SELECT", litert="float32 int8 int16 int32 uint8 bool")
def select(m: Model, op: str, dtype: str) -> None:
    a = m.input(dtype, m.shape())
    m.op(op, [m.input("bool", m.pick(a.shape, a.shape[:1], ())), a, m.operand(a.like())], a.like())


@covers("ADD_N", "float32 int8", litert="int32")
def add_n(m: Model, op: str, dtype: str) -> None:
    a = m.input(dtype, m.shape())
    terms = [a, *(m.operand(a.like()) for _ in range(m.between(1, 5)))]
    m.op(op, terms, m.tensor(dtype, a.shape, a.reach * len(terms)))
