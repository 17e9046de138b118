"""The generators. Importing a family registers its variants."""

from . import arrays, binary, chains, control, custom, indexing, layers, recurrent, reductions, unary

__all__ = [
    "arrays",
    "binary",
    "chains",
    "control",
    "custom",
    "indexing",
    "layers",
    "recurrent",
    "reductions",
    "unary",
]
