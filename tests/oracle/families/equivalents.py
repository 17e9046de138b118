"""What neither oracle computes correctly. The oracle runs another model with the same meaning."""

from dataclasses import replace

import numpy as np

from ..draw import Quant
from ..model import Model, Tensor
from ..variants import VARIANTS, covers
from .layers import depthwise


@covers("DIV FLOOR_DIV FLOOR_MOD POW SQUARED_DIFFERENCE ADD_N ABS SIGN", litert="int64")
@covers("ARG_MAX ARG_MIN", litert="int16 int64")
def as_int32(m: Model, op: str, dtype: str) -> None:
    VARIANTS[f"{op}.int32"].generate(m, op, dtype)

    def convert() -> None:
        node = m.graph.nodes.pop()
        inputs = [m.op("CAST", [x], Tensor("int32", x.shape)) for x in node.inputs if x]
        result = m.op(op, inputs, Tensor("int32", node.outputs[0].shape), **node.options)
        m.op("CAST", [result], node.outputs[0])

    m.workarounds.append(convert)


@covers("RELU_N1_TO_1 RELU_0_TO_1", "int16")
def as_rescale_and_clamp(m: Model, op: str, dtype: str) -> None:
    x = m.input(dtype, m.shape())
    output = m.op(op, [x], m.tensor(dtype, x.shape, x.reach))

    def convert() -> None:
        def bound(real: int) -> Tensor:
            steps = np.floor(np.float32(1) / np.float32(output.affine.step) + 0.5)
            return m.fix(output.like(()), lambda: np.clip(real * steps, -32768, 32767))

        m.graph.nodes.clear()
        rescaled = m.op("QUANTIZE", [x], output.like())
        raised = m.op("MAXIMUM", [rescaled, bound(-1 if op == "RELU_N1_TO_1" else 0)], output.like())
        m.op("MINIMUM", [raised, bound(1)], output)

    m.workarounds.append(convert)


@covers("PRELU", "int16")
def as_int8_slopes(m: Model, op: str, dtype: str) -> None:
    x = m.input(dtype, m.shape())
    narrow = m.fix(Tensor("int8", m.broadcasting(x.shape), Quant(m.log_uniform(0.002, 0.02))))
    slopes = m.fix(Tensor(dtype, narrow.shape, narrow.quant), lambda: narrow.data)
    node = m.node(op, [x, slopes], [m.tensor(dtype, x.shape, x.reach)])
    m.workarounds.append(lambda: setattr(node, "inputs", [x, narrow]))


@covers("LOCAL_RESPONSE_NORMALIZATION", litert="float32")
def as_banded_product(m: Model, op: str, dtype: str) -> None:
    """LiteRT's reference kernel, unlike its optimized one, leaves out the window's last channel."""
    x, radius = m.input(dtype, m.image()), m.between(0, 5)
    bias, alpha, beta = m.log_uniform(0.5, 2), m.log_uniform(1e-4, 1), m.pick(0.5, 0.75, 1.0)
    output = m.op(op, [x], x.like(), radius=radius, bias=bias, alpha=alpha, beta=beta)

    def convert() -> None:
        m.graph.nodes.clear()
        channels = np.arange(x.shape[3])
        band = m.constant(alpha * (abs(channels - channels[:, None]) <= radius), dtype)
        inputs = [m.op("SQUARE", [x], x.like()), band, m.constant([bias] * len(channels), dtype)]
        sums = m.op("FULLY_CONNECTED", inputs, x.like(), keepNumDims=True)
        factors = m.op("POW", [sums, m.constant(-beta, dtype)], x.like())
        m.op("MUL", [x, factors], output, fusedActivationFunction=0)

    m.workarounds.append(convert)


@covers("DEPTHWISE_CONV_2D", "int16_bias32")
def as_grouped_convolution(m: Model, op: str, types: str) -> None:
    depthwise(m, m.input("int16", m.image()), "bias32")

    def convert() -> None:
        node = m.graph.nodes[0]
        w = node.inputs[1]
        assert w and w.data is not None
        w.data, w.quant = w.data.transpose(3, 1, 2, 0), replace(w.affine, axis=0)
        node.operator, w.shape = "CONV_2D", w.data.shape
        del node.options["depthMultiplier"]

    m.workarounds.append(convert)
