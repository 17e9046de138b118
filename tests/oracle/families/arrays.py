"""Operators that move elements without changing them."""

import math
from collections.abc import Sequence

import numpy as np

from ..draw import Shape
from ..model import Model, Tensor
from ..variants import covers


def replaced(shape: Shape, axis: int, *sizes: int) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def with_axis(m: Model, dtype: str, most_rank: int = 4) -> tuple[Tensor, int]:
    x = m.input(dtype, m.shape(1, most_rank))
    return x, m.between(0, x.rank - 1)


def index_type(types: str) -> tuple[str, str]:
    """`int8_int64` is int8 data with int64 indices."""
    dtype, _, index = types.partition("_")
    return dtype, index or "int32"


def reshape(m: Model, x: Tensor, shape: Sequence[int]) -> Tensor:
    asked = list(replaced(tuple(shape), m.between(0, len(shape) - 1), -1) if m.chance() else shape)
    if m.chance(0.2):
        return m.op("RESHAPE", [x], x.like(shape), newShape=asked)
    return m.op("RESHAPE", [x, m.constant(asked)], x.like(shape))


@covers("RESHAPE", "float32 int8 int16 int32 int64 uint8 bool")
def reshaping(m: Model, op: str, dtype: str) -> None:
    x = m.input(dtype, m.shape(1, 5))
    reshape(m, x, m.pick(x.shape[::-1], (math.prod(x.shape),), (1, math.prod(x.shape[1:]), x.shape[0])))


@covers("SQUEEZE", "float32 int8 int16 int32")
def squeeze(m: Model, op: str, dtype: str) -> None:
    x = m.input(dtype, [m.pick(size, 1) for size in m.shape(1, 5)])
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    named = [axis for axis in ones if m.chance()]
    output = x.like([size for axis, size in enumerate(x.shape) if axis not in (named or ones)])
    m.op(op, [x], output, squeezeDims=[m.signed(axis, x.rank) for axis in named])


@covers("EXPAND_DIMS", "float32 int8 int16", litert="int32")
def expand_dims(m: Model, op: str, dtype: str) -> None:
    x = m.input(dtype, m.shape(0, 4))
    axis = m.between(0, x.rank)
    m.op(op, [x, m.constant(m.signed(axis, x.rank + 1))], x.like((*x.shape[:axis], 1, *x.shape[axis:])))


def transpose(m: Model, x: Tensor) -> Tensor:
    order = m.shuffled(x.rank)
    return m.op("TRANSPOSE", [x, m.constant(order)], x.like([x.shape[axis] for axis in order]))


@covers("TRANSPOSE", "float32 int8 int16", litert="int32 int64 uint8 bool")
def transposition(m: Model, op: str, dtype: str) -> None:
    transpose(m, m.input(dtype, m.shape(2, 5)))


def concatenate(m: Model, parts: list[Tensor], axis: int) -> Tensor:
    output = parts[0].like(replaced(parts[0].shape, axis, sum(part.shape[axis] for part in parts)))
    return m.op("CONCATENATION", parts, output, axis=m.signed(axis, output.rank))


@covers("CONCATENATION", "float32 int8 int16 int32 int64 bool", litert="uint8")
def concatenation(m: Model, op: str, dtype: str) -> None:
    x, axis = with_axis(m, dtype, 5)
    others = [m.operand(x.like(replaced(x.shape, axis, m.between(1, 4)))) for _ in range(m.between(0, 6))]
    concatenate(m, [x, *others, *m.pick([], [], [x])], axis)


@covers("CONCATENATION", litert="uint8_rescaled")
def rescaling_concatenation(m: Model, op: str, types: str) -> None:
    x, axis = with_axis(m, "uint8")
    concatenate(m, [x, m.input("uint8", x.shape, x.reach)], axis)


@covers("PACK", "float32 int8 int16 int32 int64", litert="uint8")
def pack(m: Model, op: str, dtype: str) -> None:
    x = m.input(dtype, m.shape(0, 3))
    parts, axis = [x, *(m.operand(x.like()) for _ in range(m.between(0, 4)))], m.between(0, x.rank)
    output = x.like((*x.shape[:axis], len(parts), *x.shape[axis:]))
    m.op(op, parts, output, valuesCount=len(parts), axis=m.signed(axis, output.rank))


@covers("UNPACK SPLIT SPLIT_V", "float32 int8 int16 int32", litert="uint8")
def split(m: Model, op: str, dtype: str) -> None:
    shape, count = m.shape(), m.between(1, 5)
    axis = m.between(0, len(shape) - 1)
    sizes = {"UNPACK": [1] * count, "SPLIT": [m.size(3, 9)] * count}.get(op) or m.integers(
        1, 5, (count,)
    ).tolist()
    x, signed = m.input(dtype, replaced(shape, axis, sum(sizes))), m.signed(axis, len(shape))
    parts = [x.like(replaced(shape, axis, *([] if op == "UNPACK" else [size]))) for size in sizes]
    if op == "UNPACK":
        m.node(op, [x], parts, num=count, axis=signed)
    elif op == "SPLIT":
        m.node(op, [m.constant(signed), x], parts, numSplits=count)
    else:
        asked = replaced(tuple(sizes), m.between(0, count - 1), -1) if m.chance() else sizes
        m.node(op, [x, m.constant(asked), m.constant(signed)], parts, numSplits=count)


def pad(m: Model, op: str, x: Tensor, amounts: Sequence[Sequence[int]], index: str = "int32") -> Tensor:
    inputs = [
        x,
        m.constant(amounts, index),
        *([m.operand(x.like(m.pick((), (1,))))] if op == "PADV2" else []),
    ]
    return m.op(op, inputs, x.like([size + sum(pair) for size, pair in zip(x.shape, amounts, strict=True)]))


@covers("PAD PADV2", "float32 int8 int16 int32", litert="uint8 int8_int64")
def padding(m: Model, op: str, types: str) -> None:
    dtype, index = index_type(types)
    x = m.input(dtype, m.shape(1, 5))
    pad(m, op, x, [m.pick([0, 0], [m.between(0, 2), m.between(0, 3)]) for _ in x.shape], index)


@covers("MIRROR_PAD", "float32 int8", litert="int16 int32 uint8 float32_int64")
def mirror_pad(m: Model, op: str, types: str) -> None:
    dtype, index = index_type(types)
    x, symmetric = m.input(dtype, m.shape()), m.between(0, 1)
    amounts = [m.integers(0, min(size - 1 + symmetric, 3), (2,)).tolist() for size in x.shape]
    pad(m, op, x, amounts, index)
    m.graph.nodes[-1].options = {"mode": symmetric}


@covers("SLICE", "float32 int8 int16 int32 bool int8_int64", litert="uint8 int64")
def slicing(m: Model, op: str, types: str) -> None:
    dtype, index = index_type(types)
    x = m.input(dtype, m.shape(1, 5))
    begin = [m.pick(0, m.between(0, size - 1)) for size in x.shape]
    rest = [size - start for size, start in zip(x.shape, begin, strict=True)]
    asked = [m.pick(-1, left, m.between(1, left)) for left in rest]
    shape = [left if size < 0 else size for left, size in zip(rest, asked, strict=True)]
    m.op(op, [x, m.constant(begin, index), m.constant(asked, index)], x.like(shape))


def random_slice(m: Model, size: int) -> slice:
    """Not empty. Its bounds may be absent, negative or out of range."""
    while True:
        start, stop = (m.pick(None, m.between(-size - 1, size + 1)) for _ in range(2))
        if range(size)[chosen := slice(start, stop, m.pick(1, 1, 1, 2, 3, -1, -2))]:
            return chosen


@covers("STRIDED_SLICE", "float32 int8 int16 int32 bool", litert="uint8 int64 float32_ellipsis")
def strided_slice(m: Model, op: str, types: str) -> None:
    dtype, _, ellipsis = types.partition("_")
    x = m.input(dtype, m.shape(1, 3 if ellipsis else 4))
    items: list[object] = [m.between(-n, n - 1) if m.chance(0.2) else random_slice(m, n) for n in x.shape]
    if ellipsis:
        start = m.between(0, x.rank - 1)
        items[start : m.between(start + 1, x.rank)] = [...]
        items.insert(m.between(0, len(items)), None)
    bounds = [
        (item.start or 0, item.stop or 0, item.step)
        if isinstance(item, slice)
        else ((item, item + 1, 1) if isinstance(item, int) else (0, 0, 1))
        for item in items
    ]
    flags = {
        "beginMask": [isinstance(item, slice) and item.start is None for item in items],
        "endMask": [isinstance(item, slice) and item.stop is None for item in items],
        "shrinkAxisMask": [isinstance(item, int) for item in items],
        "ellipsisMask": [item is ... for item in items],
        "newAxisMask": [item is None for item in items],
    }
    masks = {name: sum(bit << axis for axis, bit in enumerate(bits)) for name, bits in flags.items()}
    output = x.like(np.empty(x.shape)[tuple(items)].shape)  # type: ignore[arg-type]
    m.op(op, [x, *map(m.constant, zip(*bounds, strict=True))], output, **masks)


@covers("REVERSE_V2", "float32 int8 int16 int32 int64 uint8 bool")
def reverse(m: Model, op: str, dtype: str) -> None:
    x, axis = with_axis(m, dtype)
    # The oracles take only neighbouring axes.
    axes = [m.signed(each, x.rank) for each in range(axis, m.between(axis + 1, x.rank))]
    m.op(op, [x, m.constant(axes)], x.like())


@covers("REVERSE_SEQUENCE", litert="float32 int16 int32 uint8 float32_int64")
def reverse_sequence(m: Model, op: str, types: str) -> None:
    dtype, index = index_type(types)
    x = m.input(dtype, m.shape(2, 4))
    time, batch = m.shuffled(x.rank)[:2]
    lengths = m.operand(
        Tensor(index, (x.shape[batch],)), lambda: m.integers(0, x.shape[time], (x.shape[batch],))
    )
    m.op(op, [x, lengths], x.like(), seqDim=time, batchDim=batch)


@covers("TILE", litert="float32 int8 int32 uint8 bool float32_int64")
def tile(m: Model, op: str, types: str) -> None:
    dtype, index = index_type(types)
    x = m.input(dtype, m.shape())
    times = [m.pick(1, 1, 2, 1 if m.large else 3) for _ in x.shape]
    m.op(op, [x, m.constant(times, index)], x.like(np.multiply(x.shape, times).tolist()))


@covers("BROADCAST_TO", "float32 int8 int16 int32 bool float32_int64")
def broadcast_to(m: Model, op: str, types: str) -> None:
    (dtype, index), shape = index_type(types), m.shape(1, 5)
    x = m.input(dtype, m.broadcasting(shape))
    m.op(op, [x, m.constant(shape, index)], x.like(shape))


@covers("SPACE_TO_DEPTH DEPTH_TO_SPACE", "float32 int8", litert="uint8 int32")
def space_and_depth(m: Model, op: str, dtype: str) -> None:
    block, (batch, height, width, depth) = (
        m.between(1, 3),
        (m.between(1, 2), *(m.size(3, 16) for _ in range(3))),
    )
    shapes = [(batch, height * block, width * block, depth), (batch, height, width, depth * block * block)]
    x = m.input(dtype, shapes[op == "DEPTH_TO_SPACE"])
    m.op(op, [x], x.like(shapes[op == "SPACE_TO_DEPTH"]), blockSize=block)


# TFLM pads int8 with uninitialized memory.
@covers("SPACE_TO_BATCH_ND", "float32", litert="int8 uint8 int16")
@covers("BATCH_TO_SPACE_ND", "float32 int8", litert="uint8 int16")
def space_and_batch(m: Model, op: str, dtype: str) -> None:
    blocks = [m.between(1, 3) for _ in range(m.pick(1, 2, 2))]
    tiles, batch, depth = [m.size(4, 20) for _ in blocks], m.between(1, 2), m.size(4, 16)
    edges = [
        m.integers(0, min((n * block - 1) // 2, 2), (2,)) for n, block in zip(tiles, blocks, strict=True)
    ]
    space = [n * block - sum(pair) for n, block, pair in zip(tiles, blocks, edges, strict=True)]
    shapes = [(batch, *space, depth), (batch * math.prod(blocks), *tiles, depth)]
    x = m.input(dtype, shapes[op == "BATCH_TO_SPACE_ND"])
    m.op(op, [x, m.constant(blocks), m.constant(edges)], x.like(shapes[op == "SPACE_TO_BATCH_ND"]))
