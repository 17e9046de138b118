"""The converter. Its options are those of the command line, which checks them."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ._native import call_command

FilePath = str | os.PathLike[str]


class KerasModel(Protocol):
    def save(self, filepath: str, /) -> object: ...


def convert(
    source: FilePath | bytes | KerasModel,
    output: FilePath | None = None,
    *,
    quantize: Literal["int8", "int16x8", "dynamic", "float16"] | None = None,
    calibration: FilePath | ArrayLike | Mapping[str, ArrayLike] | None = None,
    quiet: bool = False,
    **options: Any,
) -> bytes:
    """Converts a model to a .tflite file, and returns its bytes. A failure is a ValueError.

    `source` is a path, the bytes of a file, or a Keras model. `calibration` is a path, an array of samples,
    or such an array for each input's name. Other keywords are the flags of `flatling convert`, as in
    `float_io=True`, `outputs=["scores"]` and `input_shape={"image": [1, 96, 96, 3]}`. Unless `quiet`, the
    summary is printed.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        target = folder / "model.tflite" if output is None else Path(output)
        options |= {"output": target, "quantize": quantize, "calibration": _samples_file(calibration, folder)}
        flags = [flag for option in options.items() for flag in _flags(*option)]
        path = os.fspath(_source_file(source, folder))
        summary, doubts = call_command(["flatling", "convert", *flags, "--", path])
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=2)
        if not quiet:
            print(summary.removeprefix(f"wrote {target}\n") if output is None else summary)
        return target.read_bytes()


def _source_file(source: FilePath | bytes | KerasModel, folder: Path) -> FilePath:
    if isinstance(source, str | os.PathLike):
        return source
    if isinstance(source, bytes):
        (folder / "source").write_bytes(source)
        return folder / "source"
    if not hasattr(source, "save"):
        raise ValueError(
            "the source must be a path, bytes or a Keras model: export other models to ONNX first"
        )
    source.save(str(folder / "source.keras"))
    return folder / "source.keras"


def _samples_file(samples: Any, folder: Path) -> FilePath | None:
    if samples is None or isinstance(samples, str | os.PathLike):
        return samples
    np.savez(
        folder / "calibration.npz", **(samples if isinstance(samples, Mapping) else {"input_0": samples})
    )
    return folder / "calibration.npz"


def _flags(name: str, value: Any) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if value is True:
        yield flag
    elif isinstance(value, Mapping):
        yield from (f"{flag}={key}={','.join(_words(item))}" for key, item in value.items())
    elif value is not None and value is not False:
        yield from (f"{flag}={word}" for word in _words(value))


def _words(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list | tuple | np.ndarray) else [value])]
