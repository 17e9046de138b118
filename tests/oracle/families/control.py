"""Subgraphs, resource variables, and arithmetic on shapes."""

import math
from functools import partial

from ..model import Graph, Model, Node, Tensor
from ..variants import covers
from .arrays import concatenate
from .binary import combine
from .layers import conv


def update(m: Model, x: Tensor, other: Tensor) -> Tensor:
    """A new value with the shape and quantization of `x`."""
    y = combine(m, m.pick("ADD", "SUB"), x, other)
    if m.chance():
        y = combine(m, "ADD", y, m.fix(x.like()))
    y.quant = x.quant
    return y


def branch(m: Model, condition: Tensor, values: list[Tensor]) -> list[Tensor]:
    indices = []
    for _ in range(2):
        with m.subgraph(values) as index:
            a, b = m.graph.inputs
            # A branch may also pass a value through, or return a constant.
            second = m.pick(a, b, b, m.fix(a.like())) if m.chance() else update(m, b, a)
            m.graph.outputs = [update(m, a, b), second]
            indices.append(index)
    results = [value.like() for value in values]
    m.node("IF", [condition, *values], results, thenSubgraphIndex=indices[0], elseSubgraphIndex=indices[1])
    return results


@covers("IF", "float32 int8 int16 int32")
def conditional(m: Model, op: str, dtype: str) -> None:
    m.samples = 2 if m.large else 4
    x = m.input(dtype, m.shape())
    a, b = branch(m, m.input("bool", m.pick((), (1,))), [x, m.operand(x.like())])
    m.graph.outputs = [combine(m, "ADD", a, x) if m.chance() else a, b]


def copy_passed_values(body: Graph) -> None:
    """LiteRT assigns a body's results to its inputs one by one, which spoils a value that changes place."""
    for position, value in enumerate(body.outputs):
        if value in body.inputs:
            body.outputs[position] = value.like()
            body.nodes.append(Node("MAXIMUM", [value, value], [body.outputs[position]], {}))


def loop(m: Model, limit: Tensor, values: list[Tensor], depth: int) -> list[Tensor]:
    carried = [m.constant(0), limit, *values]
    with m.subgraph(carried) as condition:
        m.op("LESS", m.graph.inputs[:2], Tensor("bool", ()))
    with m.subgraph(carried) as body:
        counter, bound, a, b = m.graph.inputs
        following = m.op("ADD", [counter, m.constant(1)], counter.like(), potScaleInt16=False)
        if depth and m.chance():
            a, b = loop(m, counter, [a, b], depth - 1)
        elif depth:
            a, b = branch(m, m.op("LESS", [counter, m.constant(2)], Tensor("bool", ())), [a, b])
        y = update(m, a, b)
        m.workarounds.append(partial(copy_passed_values, m.graph))
        # Results that swap places must not overwrite each other.
        m.graph.outputs = [following, bound, *m.pick([y, b], [y, a], [b, y])]
    results = [value.like() for value in carried]
    m.node("WHILE", carried, results, condSubgraphIndex=condition, bodySubgraphIndex=body)
    return results[2:]


# TFLM shares memory between subgraphs wrongly, so LiteRT decides.
@covers("WHILE", litert="float32 int8 int32 float32_nested int32_nested")
def repetition(m: Model, op: str, types: str) -> None:
    dtype, _, nested = types.partition("_")
    m.samples = 1 if m.large else 3
    x, limit = m.input(dtype, m.shape()), m.operand(Tensor("int32", ()), lambda: m.between(0, 4))
    values = loop(m, limit, [x, m.operand(x.like())], depth=int(bool(nested)))
    if nested and m.chance():
        values = loop(m, limit, values, depth=0)
    m.graph.outputs = [combine(m, "ADD", values[0], x) if m.chance() else values[0], values[1]]


def handle(m: Model, name: str) -> Tensor:
    return m.op("VAR_HANDLE", [], Tensor("resource", ()), container="", sharedName=name)


def declare(m: Model, variables: dict[str, Tensor]) -> None:
    with m.subgraph() as index:
        for name, like in variables.items():
            m.node("ASSIGN_VARIABLE", [handle(m, name), m.fix(like.like())], [])
    m.node("CALL_ONCE", [], [], initSubgraphIndex=index)


@covers("VAR_HANDLE", "float32 int8 int16 int32")
def variables(m: Model, op: str, dtype: str) -> None:
    m.samples = 2 if m.large else 4
    x = m.input(dtype, m.shape())
    names = ["first", "second"][: m.between(1, 2)]
    declare(m, dict.fromkeys(names, x))
    for name in names:
        variable = handle(m, name)
        old = m.op("READ_VARIABLE", [variable], x.like())
        m.node("ASSIGN_VARIABLE", [variable, update(m, old, x)], [])
        # What was read before the assignment must keep its value.
        x = update(m, x, old if m.chance() else m.op("READ_VARIABLE", [variable], x.like()))


@covers("VAR_HANDLE", "float32_streaming int8_streaming")
def streaming(m: Model, op: str, types: str) -> None:
    """A convolution over the latest frames, as in wake-word models."""
    m.samples = 5
    x = m.input(types.partition("_")[0], (1, m.between(1, 3), 1, m.size(8, 40)))
    kept = x.like((1, m.between(1, 6), *x.shape[2:]))
    declare(m, {"frames": kept})
    variable = handle(m, "frames")
    frames = concatenate(m, [m.op("READ_VARIABLE", [variable], kept), x], 1)
    bounds = map(m.constant, ([0, -kept.shape[1], 0, 0], [0] * 4, [1] * 4))
    latest = m.op("STRIDED_SLICE", [frames, *bounds], kept.like(), beginMask=13, endMask=15)
    m.node("ASSIGN_VARIABLE", [variable, latest], [])
    conv(m, frames)


@covers("SHAPE", "float32_arithmetic int8_arithmetic")
def shape_arithmetic(m: Model, op: str, types: str) -> None:
    """A flatten that keeps the batch size, as TensorFlow writes it."""
    x = m.input(types.partition("_")[0], m.shape(2, 4))
    shape = m.op(op, [x], Tensor("int32", (x.rank,)), outType=2)

    def size(axis: int) -> Tensor:
        bounds = map(m.constant, ([axis], [axis + 1], [1]))
        return m.op("STRIDED_SLICE", [shape, *bounds], Tensor("int32", ()), shrinkAxisMask=1)

    rest = math.prod(x.shape[1:])
    second = m.constant(m.pick(rest, -1))
    if m.chance():
        second = m.op(
            "MUL", [size(1), m.constant(rest // x.shape[1])], second.like(), fusedActivationFunction=0
        )
    packed = m.op("PACK", [size(0), second], Tensor("int32", (2,)), valuesCount=2, axis=0)
    m.op("RESHAPE", [x, packed], x.like((x.shape[0], rest)))
