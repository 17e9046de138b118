"""Layers whose state is in variable tensors."""

from ..draw import Quant, Shape
from ..model import Model, Tensor
from ..variants import covers
from .layers import bias, sums, weights

TANH = 4


def state(dtype: str, shape: Shape, quant: Quant | None) -> Tensor:
    return Tensor(dtype, shape, quant, variable=True)


@covers(
    "UNIDIRECTIONAL_SEQUENCE_LSTM", "float32 int8 int16 float32_stateless int8_stateless", "float32_hybrid"
)
def lstm(m: Model, op: str, types: str) -> None:
    dtype, _, kind = types.partition("_")
    m.samples = 3
    batch, steps, depth, units, time_major = (
        m.between(1, 3),
        m.size(4, 12),
        m.size(9, 30),
        m.size(9, 40),
        m.chance(),
    )
    outer = (steps, batch) if time_major else (batch, steps)
    x = m.input(dtype, (*outer, depth))
    hidden = state(dtype, (batch, units), m.quant(dtype, 1))
    cell_quant = Quant(2.0 ** m.between(-15, -9)) if x.quant else None
    cell = state("int16" if x.quant else dtype, (batch, units), cell_quant)
    if kind == "stateless":
        for variable in (hidden, cell):
            start = m.fix(variable.like(), lambda v=variable: [[v.affine.zero] * units] * batch)  # type: ignore[misc]
            m.op("TRANSPOSE", [start, m.constant([0, 1])], variable)

    # Small recurrent weights keep rounding errors from growing.
    from_input = [weights(m, x, kind, (units, depth), 4 * depth) for _ in range(4)]
    from_hidden = [weights(m, hidden, kind, (units, units), 16 * units) for _ in range(4)]
    biases = [bias(m, x, w, kind, units) for w in from_input]
    inputs = [x, *from_input, *from_hidden, *[None] * 3, *biases, None, None, hidden, cell, *[None] * 4]
    options = {"fusedActivationFunction": TANH, "cellClip": m.pick(0.0, 10.0, 0.7), "timeMajor": time_major}
    asymmetric = kind == "hybrid" and m.chance()
    node = m.node(op, inputs, [hidden.like((*outer, units))], asymmetricQuantizeInputs=asymmetric, **options)
    if x.quant:
        node.intermediates = [*(Tensor("float32", (0,)) for _ in range(4)), hidden.like((0,))]


@covers("SVDF", "float32 int8 int8_state8", litert="float32_hybrid")
def svdf(m: Model, op: str, types: str) -> None:
    dtype, _, kind = types.partition("_")
    m.samples = 5
    batch, depth, units, rank, memory = (
        m.between(1, 3),
        m.size(12, 90),
        m.size(6, 60),
        m.between(1, 3),
        m.size(5, 8),
    )
    x, filters = m.input(dtype, (batch, depth)), units * rank
    feature = weights(m, x, kind, (filters, depth), depth)
    stored = dtype if not x.quant or kind == "state8" else "int16"
    history = state(stored, (batch, memory * filters), m.quant(stored, x.reach * feature.reach * depth**0.5))
    time = weights(m, history, kind, (filters, memory), memory * rank)
    if stored == "int16":
        # Products of two full 16-bit values would overflow the oracle's 32-bit sums.
        shape, reach = time.shape, time.reach
        time = m.fix(Tensor(stored, shape, Quant(reach / 2000)), lambda: m.integers(-2000, 2000, shape))
        time.reach = reach
    offsets = bias(m, history, time, "bias32", units)
    output = m.tensor(dtype, (batch, units), sums(m, history, time, (), memory * rank).reach)
    # The integer kernels ignore the activation, and LiteRT insists that it is RELU.
    options = {"rank": rank, "fusedActivationFunction": 1 if x.quant else m.pick(0, 1, 3)}
    inputs = [x, feature, time, offsets, history]
    m.op(op, inputs, output, asymmetricQuantizeInputs=kind == "hybrid" and m.chance(), **options)
