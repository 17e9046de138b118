"""Pools, and operators that work along whole axes."""

import math

from ..model import Model, Tensor
from ..variants import covers
from .binary import activation
from .layers import Window


def pool(m: Model, op: str, x: Tensor) -> Tensor:
    window = Window(m, x, dilates=False)
    options = window.options | {"filterHeight": window.size[0], "filterWidth": window.size[1]}
    output = x.like((x.shape[0], *window.output, x.shape[3]))
    return m.op(op, [x], output, fusedActivationFunction=activation(m), **options)


@covers("AVERAGE_POOL_2D MAX_POOL_2D", "float32 int8 int16", litert="uint8")
@covers("L2_POOL_2D", "float32")
def pooling(m: Model, op: str, dtype: str) -> None:
    pool(m, op, m.input(dtype, m.image()))


def reduce(m: Model, op: str, x: Tensor, axes: list[int], keep: bool) -> Tensor:
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape) if keep or axis not in axes]
    count = math.prod(x.shape[axis] for axis in set(axes))
    output = x.like(shape)
    if op == "SUM" or (op == "MEAN" and m.chance(0.7)):
        output = m.tensor(x.dtype, shape, x.reach * (count**0.7 if op == "SUM" else 1))
    return m.op(op, [x, m.constant([m.signed(axis, x.rank) for axis in axes])], output, keepDims=keep)


@covers("MEAN", "float32 int8 int16", litert="uint8 int32 int64")
@covers("SUM", "float32 int8 int16", litert="uint8 int32 int64")
@covers("REDUCE_MAX REDUCE_MIN", "float32 int8", litert="int16 int32 int64 uint8")
@covers("REDUCE_ALL", "bool")
@covers("REDUCE_ANY", litert="bool")
@covers("REDUCE_PROD", litert="float32 int32 int64")
def reduction(m: Model, op: str, dtype: str) -> None:
    spatial = m.chance(0.3)
    x = m.tensor(dtype, m.image() if spatial else m.shape())
    # A product of many factors stays small if few of them are two.
    rare = 10 / math.prod(x.shape)
    sources = {
        "REDUCE_ALL": lambda: m.numpy.random(x.shape) < 0.9,
        "REDUCE_ANY": lambda: m.numpy.random(x.shape) < 0.1,
        "REDUCE_PROD": lambda: m.numpy.choice([-1, 1], x.shape) * (1 + (m.numpy.random(x.shape) < rare)),
    }
    axes = [1, 2] if spatial else [m.between(0, x.rank - 1) for _ in range(m.between(1, x.rank))]
    reduce(m, op, m.feed(x, sources.get(op)), axes, m.chance())


@covers("REDUCE_PROD", litert="int8 int16")
def quantized_product(m: Model, op: str, dtype: str) -> None:
    x, axis = m.input(dtype, (m.between(1, 4), m.size(20, 9000), m.between(1, 4)), 2), m.pick(0, 2)
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    m.op(op, [x, m.constant([axis])], m.tensor(dtype, shape, x.reach ** x.shape[axis]), keepDims=False)


@covers("ARG_MAX ARG_MIN", "float32 int8", litert="uint8 int32 bool float32_int64 int8_int64")
def arg_extremum(m: Model, op: str, types: str) -> None:
    dtype, _, index = types.partition("_")
    x = m.input(dtype, m.shape())
    axis = m.between(0, x.rank - 1)
    output = Tensor(index or "int32", x.shape[:axis] + x.shape[axis + 1 :])
    signed = m.signed(axis, x.rank)
    m.op(op, [x, m.constant(m.pick(signed, [signed]), output.dtype)], output, outputType=4 if index else 2)


@covers("CUMSUM", "float32 int8", litert="int32 int64")
def cumsum(m: Model, op: str, dtype: str) -> None:
    x = m.input(dtype, (m.size(6, 40), *m.shape(0, 3)[:2]) if not m.large else m.shape(3, 4))
    axis = m.between(0, x.rank - 1)
    output = m.tensor(dtype, x.shape, x.reach * x.shape[axis] ** 0.7)
    m.op(op, [x, m.constant(m.signed(axis, x.rank))], output, exclusive=m.chance(), reverse=m.chance())


@covers("TOPK_V2", litert="float32 int8 uint8 int16 int32 int64")
def top_k(m: Model, op: str, dtype: str) -> None:
    x = m.input(dtype, m.shape())
    shape = (*x.shape[:-1], m.between(1, min(x.shape[-1], 50)))
    m.node(op, [x, m.constant(shape[-1])], [x.like(shape), Tensor("int32", shape)])
