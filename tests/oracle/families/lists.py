"""The operators that TensorFlow turns a list of tensors into."""

from ..model import Model, Tensor
from ..variants import covers


@covers("SET_ITEM", litert="float32 int8")
def set_item(m: Model, op: str, dtype: str) -> None:
    """The slices around the item change size, so their declared shapes mean nothing."""
    items = m.input(dtype, m.shape(1, 3))
    inner = items.rank - 1
    position = m.feed(Tensor("int32", (1,)), lambda: [m.between(0, items.shape[0] - 1)])
    after = m.op("ADD", [position, m.constant([1])], position.like(), fusedActivationFunction=0)

    def bounds(first: Tensor, rest: int) -> Tensor:
        parts = [first, *(m.constant([rest]) for _ in range(inner))]
        return m.op("CONCATENATION", parts, Tensor("int32", (items.rank,)), axis=0)

    item = m.operand(items.like((1, *items.shape[1:])))
    head = m.op("SLICE", [items, m.constant([0] * items.rank), bounds(position, -1)], item.like())
    tail = m.op("SLICE", [items, bounds(after, 0), m.constant([-1] * items.rank)], item.like())
    output = m.op("CONCATENATION", [head, item, tail], items.like(), axis=0)

    def convert() -> None:
        """LiteRT resizes only tensors that the file marks as dynamic."""
        m.graph.nodes.clear()
        m.op("DYNAMIC_UPDATE_SLICE", [items, item, bounds(position, 0)], output)

    m.workarounds.append(convert)
