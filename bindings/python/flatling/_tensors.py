"""The runtime's tensors as NumPy arrays and as LiteRT's descriptions."""

import weakref
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import Runtime


class QuantizationParameters(TypedDict):
    """One scale and zero point, or one for each index along `quantized_dimension`."""

    scales: NDArray[np.float32]
    zero_points: NDArray[np.int32]
    quantized_dimension: int


class TensorDetails(TypedDict):
    """`quantization` is the scale and the zero point, which are 0 unless there is exactly one scale."""

    name: str
    index: int
    shape: NDArray[np.int32]
    shape_signature: NDArray[np.int32]
    dtype: type[np.generic]
    quantization: tuple[float, int]
    quantization_parameters: QuantizationParameters
    sparsity_parameters: dict[str, Any]


def _scalar_type(name: str) -> type[np.generic]:
    """Types that NumPy lacks, such as INT4 and RESOURCE, count as objects."""
    try:
        return (
            np.dtype(name.lower()).type if name not in ("BFLOAT16", "INT4", "UINT4", "INT2") else np.object_
        )
    except TypeError:
        return np.object_


class _Memory:
    """The base of every array that views one tensor. It keeps the runtime alive."""

    def __init__(self, runtime: Runtime, subgraph: int, index: int) -> None:
        details = runtime.details(subgraph, index)
        dtype = np.dtype(_scalar_type(details.dtype))
        if dtype.hasobject:
            raise ValueError(f"tensor {index} holds {details.dtype}, which NumPy lacks")
        self.runtime = runtime
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(details.shape),
            "typestr": dtype.str,
            "data": runtime.locate(subgraph, index),
        }


class Tensors(dict[tuple[int, int], NDArray[Any]]):
    """Views of the runtime's memory by subgraph and index, each made when it is first needed."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lent: weakref.WeakSet[_Memory] = weakref.WeakSet()

    def __missing__(self, key: tuple[int, int]) -> NDArray[Any]:
        self[key] = view = self.lend(*key)
        return view

    def lend(self, subgraph: int, index: int) -> NDArray[Any]:
        memory = _Memory(self._runtime, subgraph, index)
        self._lent.add(memory)
        return np.asarray(memory)

    def release(self) -> None:
        """Makes sure that no view is left, so that the memory may move."""
        self.clear()
        if self._lent:
            raise RuntimeError("an array from tensor() still views the interpreter's memory: delete it first")

    def set(self, subgraph: int, index: int, value: ArrayLike) -> None:
        array = np.asarray(value)
        view = self[subgraph, index]
        if array.dtype != view.dtype or array.shape != view.shape:
            holds = f"{view.dtype} {list(view.shape)}"
            # The traceback would keep the view alive, and so forbid the resize that mends this.
            del view
            name = self._runtime.details(subgraph, index).name
            raise ValueError(f"tensor {index} ({name}) holds {holds}, not {array.dtype} {list(array.shape)}")
        view[...] = array

    def describe(self, subgraph: int, index: int) -> TensorDetails:
        details = self._runtime.details(subgraph, index)
        return {
            "name": details.name,
            "index": index,
            "shape": np.array(details.shape, np.int32),
            "shape_signature": np.array(details.shape_signature, np.int32),
            "dtype": _scalar_type(details.dtype),
            "quantization": details.quantization,
            "quantization_parameters": {
                "scales": np.array(details.scales, np.float32),
                "zero_points": np.array(details.zero_points, np.int32),
                "quantized_dimension": details.axis,
            },
            "sparsity_parameters": {},
        }
