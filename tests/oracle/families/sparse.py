"""Weights whose values decide which kernel is chosen."""

from ..model import Model
from ..variants import covers
from .layers import conv


@covers("CONV_2D", "int8_pruned")
def pruned(m: Model, op: str, types: str) -> None:
    """Most filters are all zeros."""
    x = m.input("int8", (1, m.size(5, 20), m.size(5, 20), m.between(4, 16)))
    conv(m, x, channels=m.between(24, 40))
    w = m.graph.nodes[0].inputs[1]
    assert w and w.data is not None
    w.data[m.shuffled(w.shape[0])[m.between(0, 9) :]] = 0
