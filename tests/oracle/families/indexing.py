"""Operators that look elements up, resample them, or make them from shapes."""

import math

import numpy as np

from ..draw import Quant
from ..model import Model, Tensor
from ..variants import covers
from .arrays import index_type, replaced, with_axis
from .binary import shapes


@covers("GATHER", "float32 int8", litert="int16 int32 uint8 bool float32_int64 int8_int64")
def gather(m: Model, op: str, types: str) -> None:
    dtype, index = index_type(types)
    x, axis = with_axis(m, dtype)
    batch = m.pick(0, m.between(0, axis))
    picks = tuple(m.between(1, 4) for _ in range(m.between(0, min(2, 6 - x.rank))))
    shape = x.shape[:batch] + picks
    indices = m.operand(Tensor(index, shape), lambda: m.integers(0, x.shape[axis] - 1, shape))
    m.op(
        op,
        [x, indices],
        x.like(replaced(x.shape, axis, *picks)),
        axis=m.signed(axis, x.rank),
        batchDims=batch,
    )


@covers("GATHER_ND", "float32 int8", litert="int16 int32 uint8 float32_int64")
def gather_nd(m: Model, op: str, types: str) -> None:
    dtype, index = index_type(types)
    x, last = with_axis(m, dtype)
    picks = tuple(m.between(1, 4) for _ in range(m.between(0, 2)))
    shape = (*picks, last + 1)
    indices = m.operand(Tensor(index, shape), lambda: m.numpy.integers(0, x.shape[: last + 1], shape))
    m.op(op, [x, indices], x.like(picks + x.shape[last + 1 :]))


@covers("EMBEDDING_LOOKUP", "float32 int8 int8_float32", litert="int8_rows int4_rows")
def embedding_lookup(m: Model, op: str, types: str) -> None:
    dtype, _, widened = types.partition("_")
    table, count = m.fix(m.tensor(dtype, m.shape(2, 3))), m.size(6, 200)
    if dtype == "int4":
        # LiteRT takes only rows of whole bytes.
        table = m.fix(table.like((*table.shape[:-1], 2 * table.shape[-1])))
    ids = m.feed(Tensor("int32", (count,)), lambda: m.integers(0, table.shape[0] - 1, (count,)))
    shape = (count, *table.shape[1:])
    if widened:
        scales = tuple(m.log_uniform(0.01, 1) for _ in range(table.shape[0]))
        table.quant = Quant(scales if widened == "rows" else scales[0])
    m.op(op, [ids, table], Tensor("float32", shape) if widened else table.like(shape))


@covers("DYNAMIC_UPDATE_SLICE", "float32 int8 int16 int32", litert="bool float32_int64")
def dynamic_update_slice(m: Model, op: str, types: str) -> None:
    dtype, index = index_type(types)
    x = m.input(dtype, m.shape())
    update = m.operand(x.like([m.pick(size, m.between(1, size)) for size in x.shape]))
    start = m.operand(Tensor(index, (x.rank,)), lambda: [m.between(-1, size) for size in x.shape])
    m.op(op, [x, update, start], x.like())


@covers("SLICE", "float32_moving int8_moving")
@covers("STRIDED_SLICE", litert="float32_moving int8_moving")
def moving_slice(m: Model, op: str, types: str) -> None:
    """A window whose position is an input, as in the body of a loop."""
    x = m.input(types.partition("_")[0], m.shape())
    sizes = [m.pick(size, m.between(1, size)) for size in x.shape]
    begin = m.feed(Tensor("int32", (x.rank,)), lambda: m.numpy.integers(0, np.subtract(x.shape, sizes) + 1))
    if op == "SLICE":
        m.op(op, [x, begin, m.constant(sizes)], x.like(sizes))
    else:
        end = m.op("ADD", [begin, m.constant(sizes)], begin.like(), fusedActivationFunction=0)
        m.op(op, [x, begin, end, m.constant([1] * x.rank)], x.like(sizes), beginMask=0)


@covers("SCATTER_ND", litert="float32 int32 int64")
def scatter_nd(m: Model, op: str, dtype: str) -> None:
    shape, count = m.shape(), m.between(1, 8)
    places = (count, m.between(1, len(shape)))
    indices = m.operand(Tensor("int32", places), lambda: m.numpy.integers(0, shape[: places[1]], places))
    m.op(op, [indices, m.input(dtype, (count, *shape[places[1] :])), m.constant(shape)], Tensor(dtype, shape))


@covers("ONE_HOT", litert="float32 int8 int32 bool float32_int64")
def one_hot(m: Model, op: str, types: str) -> None:
    (dtype, index), shape, depth = index_type(types), m.shape(0, 3), m.between(1, 6)
    indices, axis = (
        m.feed(Tensor(index, shape), lambda: m.integers(-1, depth, shape)),
        m.between(0, len(shape)),
    )
    on = m.operand(m.tensor(dtype, ()))
    output = on.like((*shape[:axis], depth, *shape[axis:]))
    named = -1 if axis == len(shape) and m.chance() else axis
    m.op(op, [indices, m.constant(depth), on, m.operand(on.like())], output, axis=named)


def resize(m: Model, op: str, x: Tensor) -> Tensor:
    size = [m.pick(2 * n, m.between(1, 2 * n + 1)) for n in x.shape[1:3]]
    corners, centers = m.pick((False, False), (True, False), (False, True))
    output = x.like((x.shape[0], *size, x.shape[3]))
    return m.op(op, [x, m.constant(size)], output, alignCorners=corners, halfPixelCenters=centers)


@covers("RESIZE_BILINEAR", "float32 int8", litert="uint8 int16")
@covers("RESIZE_NEAREST_NEIGHBOR", "float32 int8 int16", litert="uint8")
def resizing(m: Model, op: str, dtype: str) -> None:
    resize(m, op, m.input(dtype, (*m.image()[:3], m.between(1, 5))))


@covers("FILL", "float32 int8 int32", litert="int16 bool float32_int64")
def fill(m: Model, op: str, types: str) -> None:
    (dtype, index), shape = index_type(types), m.shape()
    value = m.operand(m.tensor(dtype, ()))
    m.op(op, [m.constant(shape, index), value], value.like(shape))


@covers("RANGE", litert="float32 int32 int64")
def arange(m: Model, op: str, dtype: str) -> None:
    unit = 0.25 if dtype == "float32" else 1
    start, delta = m.between(-20, 20) * unit, m.pick(1, 2, 3, -1, -5) * unit
    limit = start + math.copysign(m.size(40, 4000), delta) * unit
    output = Tensor(dtype, np.arange(start, limit, delta).shape)
    m.op(op, [m.constant(value, dtype) for value in (start, limit, delta)], output)


@covers("SHAPE", "float32 int8", litert="float32_int64")
def shape_of(m: Model, op: str, types: str) -> None:
    dtype, index = index_type(types)
    x = m.input(dtype, m.shape(1, 5))
    m.op(op, [x], Tensor(index, (x.rank,)), outType=4 if index == "int64" else 2)


@covers("RANK", litert="float32")
def rank_of(m: Model, op: str, dtype: str) -> None:
    m.op(op, [m.input(dtype, m.shape(0, 5))], Tensor("int32", ()))


@covers("BROADCAST_ARGS", "int32 int64")
def broadcast_args(m: Model, op: str, dtype: str) -> None:
    parts, whole = shapes(m)
    first, second = (part or (1,) for part in parts)
    inputs = [m.operand(Tensor(dtype, (len(first),)), lambda: first), m.constant(second, dtype)]
    m.op(op, inputs, Tensor(dtype, (max(len(whole), 1),)))
