"""The generators. Importing a family registers its variants."""

from . import arrays, binary, indexing, layers, reductions, unary

__all__ = ["arrays", "binary", "indexing", "layers", "reductions", "unary"]
