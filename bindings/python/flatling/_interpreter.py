"""An interpreter with the methods of LiteRT's."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import Runtime
from ._tensors import TensorDetails, Tensors


class Interpreter:
    """Runs a .tflite file. Integer results are those of every device that runs flatling.

    One thread at a time may use it. Other Python threads run while it invokes.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        *,
        num_threads: int | None = None,
        experimental_preserve_all_tensors: bool = False,
    ) -> None:
        if num_threads is not None and num_threads < 1:
            raise ValueError("num_threads must be at least 1")
        if model_path is not None and model_content is None:
            # Not mapped, since a notebook often writes the file again.
            try:
                model_content = Path(model_path).read_bytes()
            except OSError as error:
                raise ValueError(f"cannot read {model_path}: {error.strerror}") from error
        elif model_path is not None or model_content is None:
            raise ValueError("give either model_path or model_content")
        self._runtime = Runtime(bytes(model_content), num_threads or 1, experimental_preserve_all_tensors)
        self._tensors = Tensors(self._runtime)
        self._signatures = self._runtime.signatures()

    def allocate_tensors(self) -> None:
        """Plans for the inputs' present shapes. Call it before invoking, and after resizing."""
        if not self._runtime.is_prepared():
            self._tensors.release()
            self._runtime.prepare()

    def resize_tensor_input(self, input_index: int, tensor_size: Iterable[int], strict: bool = False) -> None:
        """Gives an input another shape. If `strict`, only the -1s of its shape signature may change."""
        self._resize(0, input_index, list(tensor_size), strict)

    def _resize(self, subgraph: int, index: int, dims: list[int], strict: bool) -> None:
        if dims != self._runtime.details(subgraph, index).shape:
            self._tensors.release()
            self._runtime.resize(subgraph, index, dims, strict)

    def get_input_details(self) -> list[TensorDetails]:
        """The main graph's inputs, in order."""
        return [self._tensors.describe(0, index) for index in self._signatures[0].inputs]

    def get_output_details(self) -> list[TensorDetails]:
        """The main graph's outputs, in order."""
        return [self._tensors.describe(0, index) for index in self._signatures[0].outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[TensorDetails]:
        """Every tensor of a subgraph."""
        indices = range(self._runtime.tensor_count(subgraph_index))
        return [self._tensors.describe(subgraph_index, index) for index in indices]

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies in an array of the tensor's own type and shape."""
        self._tensors.set(0, tensor_index, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """A copy of an input, an output or a constant, or of any tensor if all are preserved."""
        return self._tensors[subgraph_index, tensor_index].copy()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives a view of the tensor. No input can be resized while such a view exists."""
        return lambda: self._tensors.lend(0, tensor_index)

    def invoke(self) -> None:
        """Runs the main graph. The inputs keep their values."""
        self._runtime.invoke(0)

    def reset_all_variables(self) -> None:
        """Puts all state back to how it was before the first invocation."""
        self._runtime.reset()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's inputs and outputs."""
        return {
            signature.key: {
                "inputs": list(dict(signature.named_inputs)),
                "outputs": list(dict(signature.named_outputs)),
            }
            for signature in self._signatures
            if signature.key is not None
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        """The key can be left out if the model has only one signature."""
        positions = {
            each.key: position for position, each in enumerate(self._signatures) if each.key is not None
        }
        if signature_key is None and len(positions) == 1:
            (signature_key,) = positions
        if signature_key is None or signature_key not in positions:
            raise ValueError(f"signature_key must be one of the model's signatures: {list(positions)}")
        return SignatureRunner(self, positions[signature_key])


class SignatureRunner:
    """Calls one signature. All of a model's signatures share its state."""

    def __init__(self, interpreter: Interpreter, position: int) -> None:
        signature = interpreter._signatures[position]
        self._interpreter, self._position, self._subgraph = interpreter, position, signature.subgraph
        self._inputs, self._outputs = dict(signature.named_inputs), dict(signature.named_outputs)

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        """Resizes the inputs to fit the given arrays, and returns copies of the outputs."""
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes {list(self._inputs)}, not {list(inputs)}")
        interpreter, subgraph = self._interpreter, self._subgraph
        for name, value in inputs.items():
            interpreter._resize(subgraph, self._inputs[name], list(np.shape(value)), strict=False)
            interpreter._tensors.set(subgraph, self._inputs[name], value)
        interpreter.allocate_tensors()
        interpreter._runtime.invoke(self._position)
        return {name: interpreter.get_tensor(index, subgraph) for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, TensorDetails]:
        """The inputs, by their names in the signature."""
        return self._describe(self._inputs)

    def get_output_details(self) -> dict[str, TensorDetails]:
        """The outputs, by their names in the signature."""
        return self._describe(self._outputs)

    def _describe(self, tensors: dict[str, int]) -> dict[str, TensorDetails]:
        return {
            name: self._interpreter._tensors.describe(self._subgraph, index)
            for name, index in tensors.items()
        }
