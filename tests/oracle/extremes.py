"""Writes models that random damage rarely reaches, since several of their numbers must be extreme together.

Run it as `python -m tests.oracle.extremes`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .draw import Quant, Shape
from .model import Model, Tensor

FOLDER = Path(__file__).resolve().parents[1] / "fixtures/damaged"
MOST = 2**31 - 1
HUGE = 2**29


def single(
    op: str, inputs: list[Shape | list[Any]], output: Shape, dtype: str = "float32", **options: Any
) -> Model:
    """One operator. A tuple is the shape of an input, and a list is an int32 constant."""
    m, quant = Model(op, large=False), Quant(0.1) if dtype == "int8" else None
    operands = [m.constant(x) if isinstance(x, list) else m.feed(Tensor(dtype, x, quant)) for x in inputs]
    m.op(op, operands, Tensor(dtype, output, quant), **options)
    return m


def windows() -> Iterator[tuple[str, Model]]:
    image = (1, 3, 3, 2)
    unit: dict[str, Any] = {"strideH": 1, "strideW": 1}
    for dtype in ("float32", "int8"):
        for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
            yield (
                f"wide_{dtype}",
                single(op, [image], image, dtype, filterHeight=MOST, filterWidth=MOST, **unit),
            )
        for op, weights in (("CONV_2D", (2, 2, 2, 2)), ("DEPTHWISE_CONV_2D", (1, 2, 2, 2))):
            dilation = {"dilationHFactor": HUGE, "dilationWFactor": HUGE}
            yield f"dilated_{dtype}", single(op, [image, weights], image, dtype, **dilation, **unit)
            yield f"zero_stride_{dtype}", single(op, [image, weights], image, dtype, strideH=0, strideW=0)
            leap = {"strideH": MOST, "strideW": MOST}
            yield f"long_stride_{dtype}", single(op, [image, weights], (1, 1, 1, 2), dtype, **leap)
    yield "no_channels", single("CONV_2D", [(1, 3, 3, 0), (2, HUGE, HUGE, 0)], image, **unit)
    yield (
        "no_rows",
        single(
            "MAX_POOL_2D", [(HUGE, 0, HUGE, 1)], (HUGE, 0, HUGE, 1), filterHeight=1, filterWidth=1, **unit
        ),
    )
    yield (
        "no_channels",
        single("TRANSPOSE_CONV", [list(image), (2, HUGE, HUGE, 0), (1, 3, 3, 0)], image, **unit),
    )
    yield "wide", single("LOCAL_RESPONSE_NORMALIZATION", [image], image, radius=MOST, bias=1.0)


def empty_inputs() -> Iterator[tuple[str, Model]]:
    """Tensors with no elements, but dimensions that a loop would take years to count."""
    empty = (HUGE, HUGE, 0)
    for dtype in ("float32", "int8"):
        for op in ("MEAN", "SUM", "REDUCE_MAX"):
            yield f"empty_{dtype}", single(op, [empty, [0, 1, 2]], (), dtype, keepDims=False)
    yield "empty", single("PAD", [empty, [[0, 0], [0, 0], [0, 0]]], empty)
    yield "empty", single("TRANSPOSE", [empty, [1, 0, 2]], empty)
    yield "empty", single("SOFTMAX", [empty], empty, beta=1.0)
    yield "empty", single("CUMSUM", [empty, [1]], empty, exclusive=True)
    yield "empty", single("CONCATENATION", [empty, empty], empty, axis=2)
    yield "empty", single("TILE", [(1, 1, 0), [HUGE, HUGE, HUGE]], empty)
    yield "empty", single("BATCH_MATMUL", [(2, 0), (0, 2)], (2, 2), adjX=False)
    yield "empty", single("FULLY_CONNECTED", [(2, 0), (2, 0)], (2, 2), keepNumDims=True)
    yield "empty", single("RESIZE_BILINEAR", [(1, 0, 0, 1), [2, 2]], (1, 2, 2, 1), alignCorners=True)
    yield "empty", single("MIRROR_PAD", [(0,), [[1, 1]]], (2,), mode=1)
    yield "empty", single("GATHER", [(0, 2), [0]], (1, 2), axis=0)


def bad_numbers() -> Iterator[tuple[str, Model]]:
    yield "overflowing_shape", single("RELU", [(65536, 65536, 65536, 65536)], (65536, 65536, 65536, 65536))
    yield "gigabyte", single("ADD", [(16000, 1), (1, 16000)], (16000, 16000), fusedActivationFunction=0)
    yield "overflowing", single("PAD", [(2,), [[MOST, MOST]]], (0,))
    yield "negative_axis", single("REVERSE_SEQUENCE", [(2, 2), [1, 1]], (2, 2), seqDim=-3, batchDim=0)
    yield "zero_stride", single("STRIDED_SLICE", [(4,), [0], [4], [0]], (4,), beginMask=0)
    yield (
        "longest_stride",
        single("STRIDED_SLICE", [(4,), [MOST], [-MOST - 1], [-MOST - 1]], (1,), beginMask=0),
    )

    m = Model("axis", large=False)
    m.op("DEQUANTIZE", [m.feed(Tensor("int8", (2, 2), Quant((0.1, 0.2), 0, 7)))], Tensor("float32", (2, 2)))
    yield "bad_axis", m


def nested(depth: int, width: int, last_callee: int | None) -> Model:
    """Each subgraph's IFs have the next in both branches, so inlining multiplies the plan at each level."""
    m = Model("nested", large=False)
    condition = m.input("bool", ())
    m.op("IF", [condition, condition], condition.like(), thenSubgraphIndex=1, elseSubgraphIndex=1)
    for _ in range(depth):
        with m.subgraph([condition]) as index:
            x, callee = m.graph.inputs[0], index + 1 if index < depth else last_callee
            if callee is None:
                m.op("LOGICAL_NOT", [x], x.like())
            for _ in range(width if callee else 0):
                x = m.op("IF", [x, x], x.like(), thenSubgraphIndex=callee, elseSubgraphIndex=callee)
    return m


def main() -> None:
    subgraphs = [
        ("cycle", nested(2, 1, 1)),
        ("deep", nested(40, 1, None)),
        ("branching", nested(7, 12, None)),
    ]
    for name, model in (*windows(), *empty_inputs(), *bad_numbers(), *subgraphs):
        (FOLDER / f"{model.graph.nodes[0].operator}.{name}.tflite").write_bytes(model.serialize())


if __name__ == "__main__":
    main()
