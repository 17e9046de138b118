"""Builds .tflite files, with random inputs for them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from .draw import Array, Draw, Quant, Shape, limits

#: Operators whose options table is not named after them.
OPTIONS = {
    "Pool2D": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "Reducer": "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ALL REDUCE_ANY",
    "L2Norm": "L2_NORMALIZATION",
}
#: LiteRT registers no first version of these.
VERSIONS = {"BROADCAST_TO": 2}


@dataclass(eq=False)
class Tensor:
    dtype: str
    shape: Shape
    quant: Quant | None = None
    #: Roughly the largest real value, from which the next layer's scale is chosen.
    reach: float = 1
    data: Array | None = None
    variable: bool = False

    def __post_init__(self) -> None:
        self.shape = tuple(map(int, self.shape))
        if self.quant:
            self.reach = self.quant.step * (limits(self.dtype)[1] - limits(self.dtype)[0]) / 2

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def affine(self) -> Quant:
        return self.quant or Quant(1.0)

    def like(self, shape: Sequence[int] | None = None) -> "Tensor":
        """A new tensor with the same type and quantization."""
        return Tensor(self.dtype, self.shape if shape is None else tuple(shape), self.quant, self.reach)


@dataclass
class Node:
    operator: str
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: dict[str, Any]
    intermediates: Sequence[Tensor] = ()


@dataclass
class Graph:
    inputs: list[Tensor] = field(default_factory=list)
    #: If left empty, every result that no node reads.
    outputs: list[Tensor] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)

    def results(self) -> list[Tensor]:
        read = {tensor for node in self.nodes for tensor in node.inputs}
        return self.outputs or [
            tensor for node in self.nodes for tensor in node.outputs if tensor not in read
        ]

    def tensors(self) -> list[Tensor]:
        used = [t for node in self.nodes for t in (*node.inputs, *node.outputs, *node.intermediates) if t]
        return list(dict.fromkeys([*self.inputs, *used, *self.outputs]))


class Model(Draw):
    """A model under construction, and the random source that shapes it."""

    def __init__(self, seed: str, large: bool) -> None:
        super().__init__(seed, large)
        self.graph = Graph()
        self.graphs = [self.graph]
        self.samples = 1 if large else 2
        self.sources: list[Callable[[], Any]] = []
        #: Changes that keep the model's meaning and avoid a fault of the oracle, which alone sees them.
        self.workarounds: list[Callable[[], object]] = []

    def tensor(self, dtype: str, shape: Sequence[int], reach: float | None = None) -> Tensor:
        reach = reach or self.log_uniform(0.3, 12)
        return Tensor(dtype, tuple(shape), self.quant(dtype, reach), reach)

    def feed(self, tensor: Tensor, source: Callable[[], Any] | None = None) -> Tensor:
        """Makes `tensor` an input, with each sample's values from `source`."""
        self.graph.inputs.append(tensor)
        self.sources.append(source or (lambda: self.values(tensor.dtype, tensor.shape, tensor.reach)))
        return tensor

    def input(self, dtype: str, shape: Sequence[int], reach: float | None = None) -> Tensor:
        return self.feed(self.tensor(dtype, shape, reach))

    def fix(self, tensor: Tensor, source: Callable[[], Any] | None = None) -> Tensor:
        """Makes `tensor` a constant."""
        data = source() if source else self.values(tensor.dtype, tensor.shape, tensor.reach)
        tensor.data = np.asarray(data, "int8" if tensor.dtype == "int4" else tensor.dtype)
        return tensor

    def operand(self, tensor: Tensor, source: Callable[[], Any] | None = None) -> Tensor:
        """Makes `tensor` an input or a constant."""
        return self.fix(tensor, source) if self.chance(0.35) else self.feed(tensor, source)

    def constant(self, values: Any, dtype: str = "int32") -> Tensor:
        return self.fix(Tensor(dtype, np.shape(values)), lambda: values)

    def node(
        self, operator: str, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor], **options: Any
    ) -> Node:
        """Adds a builtin operator or, if the schema has none of that name, a custom one."""
        self.graph.nodes.append(Node(operator, inputs, outputs, options))
        return self.graph.nodes[-1]

    def op(self, operator: str, inputs: Sequence[Tensor | None], output: Tensor, **options: Any) -> Tensor:
        self.node(operator, inputs, [output], **options)
        return output

    @contextmanager
    def subgraph(self, inputs: Sequence[Tensor] = ()) -> Iterator[int]:
        """Adds nodes to a new subgraph, whose inputs are like `inputs`. Yields its index."""
        outer, self.graph = self.graph, Graph([tensor.like() for tensor in inputs])
        self.graphs.append(self.graph)
        yield len(self.graphs) - 1
        self.graph = outer

    def draw_samples(self) -> list[list[Array]]:
        pairs = list(zip(self.graph.inputs, self.sources, strict=True))
        return [[np.asarray(source(), x.dtype) for x, source in pairs] for _ in range(self.samples)]

    def serialize(self) -> bytes:
        file = table("Model", version=3, operatorCodes=[], buffers=[table("Buffer")])
        operators = list(dict.fromkeys(node.operator for graph in self.graphs for node in graph.nodes))
        file.operatorCodes = [operator_code(operator) for operator in operators]
        file.subgraphs = [subgraph_table(graph, operators, file.buffers) for graph in self.graphs]
        builder = flatbuffers.Builder()
        # Writers differ in whether they store a field that has its default.
        builder.ForceDefaults(self.chance())
        builder.Finish(file.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def table(kind: str, **fields: Any) -> Any:
    return getattr(schema, kind + "T")(**fields)


def operator_code(operator: str) -> Any:
    code = getattr(schema.BuiltinOperator, operator, schema.BuiltinOperator.CUSTOM)
    return table(
        "OperatorCode",
        builtinCode=code,
        deprecatedBuiltinCode=min(code, 127),
        customCode=operator if code == schema.BuiltinOperator.CUSTOM else None,
        version=VERSIONS.get(operator, 1),
    )


def subgraph_table(graph: Graph, operators: list[str], buffers: list[Any]) -> Any:
    tensors = {tensor: index for index, tensor in enumerate(graph.tensors())}

    def indices(some: Sequence[Tensor | None]) -> list[int]:
        return [tensors[tensor] if tensor else -1 for tensor in some]

    nodes = [
        table(
            "Operator",
            opcodeIndex=operators.index(node.operator),
            inputs=indices(node.inputs),
            outputs=indices(node.outputs),
            intermediates=indices(node.intermediates) or None,
            **option_fields(node),
        )
        for node in graph.nodes
    ]
    tables = [tensor_table(tensor, buffers) for tensor in tensors]
    inputs, outputs = indices(graph.inputs), indices(graph.results())
    return table("SubGraph", tensors=tables, inputs=inputs, outputs=outputs, operators=nodes)


def option_fields(node: Node) -> dict[str, Any]:
    if not node.options:
        return {}
    if not hasattr(schema.BuiltinOperator, node.operator):
        return {"customOptions": list(flexbuffers.Dumps(node.options))}
    stem = next((stem for stem, users in OPTIONS.items() if node.operator in users.split()), node.operator)
    wanted = stem.replace("_", "").lower() + "options"
    kind = next(kind for kind in vars(schema.BuiltinOptions) if kind.lower() == wanted)
    options = table(kind, **node.options)
    return {"builtinOptionsType": getattr(schema.BuiltinOptions, kind), "builtinOptions": options}


def tensor_table(tensor: Tensor, buffers: list[Any]) -> Any:
    dtype = getattr(schema.TensorType, tensor.dtype.upper())
    result = table("Tensor", shape=list(tensor.shape), type=dtype, isVariable=tensor.variable)
    if quant := tensor.quant:
        scales = np.ravel(quant.scale).tolist()
        zeros = [quant.zero] * len(scales)
        result.quantization = table(
            "QuantizationParameters", scale=scales, zeroPoint=zeros, quantizedDimension=quant.axis
        )
    if tensor.data is not None:
        data = np.frombuffer(tensor.data.tobytes(), np.uint8)
        if tensor.dtype == "int4":
            nibbles = np.pad(data & 15, (0, data.size % 2))
            data = nibbles[::2] | nibbles[1::2] << 4
        result.buffer = len(buffers)
        buffers.append(AlignedBuffer(data))
    return result


class AlignedBuffer:
    """The schema asks for 16-byte alignment, which its Python classes leave out."""

    def __init__(self, data: Array) -> None:
        self.data = data

    def Pack(self, builder: Any) -> int:
        builder.Prep(16, self.data.size)
        return table("Buffer", data=self.data).Pack(builder)
