"""Runs models on their oracle, and keeps the results as .cases files."""

import functools
import hashlib
import multiprocessing
import os
import signal
import struct
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

from .draw import Array
from .variants import Variant

WORK = Path(tempfile.gettempdir()) / "flatling-oracle"
CPU_SECONDS_PER_CASE = 5


@dataclass
class Case:
    name: str
    model: bytes
    inputs: bytes
    outputs: bytes

    def encode(self) -> bytes:
        chunks = (self.name.encode(), self.model, self.inputs, self.outputs)
        return b"".join(struct.pack("<I", len(chunk)) + chunk + bytes(-len(chunk) % 4) for chunk in chunks)

    @property
    def is_informative(self) -> bool:
        """False if the outputs repeat one value, as when all saturate."""
        return self.outputs[4:] != self.outputs[:-4] or len(set(self.outputs)) > 2


def decode(data: bytes) -> Iterator[Case]:
    chunks, at = [], 0
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at)
        chunks.append(data[at + 4 : at + 4 + size])
        at += 4 + size + -size % 4
    for first in range(0, len(chunks), 4):
        yield Case(chunks[first].decode(), *chunks[first + 1 : first + 4])


def run_tflm(file: bytes, samples: list[list[Array]], outputs: int) -> Iterator[Array]:
    interpreter = runtime.Interpreter.from_bytes(file, arena_size=4 << 20)
    for sample in samples:
        for index, values in enumerate(sample):
            interpreter.set_input(values, index)
        interpreter.invoke()
        yield from map(interpreter.get_output, range(outputs))


def run_litert(file: bytes, samples: list[list[Array]], outputs: int) -> Iterator[Array]:
    interpreter = Interpreter(model_content=file, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for sample in samples:
        for port, values in zip(interpreter.get_input_details(), sample, strict=True):
            interpreter.set_tensor(port["index"], values)
        interpreter.invoke()
        yield from (
            interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()[:outputs]
        )


def record_case(variant: Variant, number: int) -> Case:
    model = variant.model(number)
    file, samples, results = model.serialize(), model.draw_samples(), model.graph.results()
    for workaround in model.workarounds:
        workaround()
    run = {"tflm": run_tflm, "litert": run_litert}[variant.oracle]
    outputs = list(run(model.serialize() if model.workarounds else file, samples, len(results)))
    for output, declared in zip(outputs, results, strict=False):
        if output.shape != declared.shape:
            raise ValueError(f"an output has shape {output.shape}, not {declared.shape}")
    inputs = b"".join(values.tobytes() for sample in samples for values in sample)
    return Case(f"{variant.name}.{number}", file, inputs, b"".join(output.tobytes() for output in outputs))


def serve(variant: Variant, numbers: range, log: int, results: Connection) -> None:
    os.dup2(log, 1)
    os.dup2(log, 2)
    for number in numbers:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_CASE)
        try:
            results.send(record_case(variant, number))
        except (RuntimeError, ValueError) as error:
            results.send(str(error))
    results.close()


def record_isolated(variant: Variant, numbers: range) -> Iterator[Case | str]:
    """Each case, or why there is none. A child runs the oracles, which may abort or hang."""
    while numbers:
        with tempfile.TemporaryFile() as log:
            results, sender = multiprocessing.Pipe(duplex=False)
            arguments = (variant, numbers, log.fileno(), sender)
            child = multiprocessing.get_context("fork").Process(target=serve, args=arguments)
            child.start()
            sender.close()
            alive = True
            while alive and numbers:
                try:
                    result = results.recv()
                except EOFError:
                    child.join()
                    result, alive = f"exit status {child.exitcode}", False
                if isinstance(result, str):
                    said = os.pread(log.fileno(), 1 << 16, 0).decode(errors="replace")
                    result = " ".join(f"{variant.name}.{numbers[0]}: {result[:200]} {said[-300:]}".split())
                yield result
                numbers = numbers[1:]
            child.join()


@functools.cache
def fingerprint() -> str:
    """Changes with the generators."""
    files = sorted(file for file in Path(__file__).parent.rglob("*.py") if file.name != "__main__.py")
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def recorded(variant: Variant, numbers: range) -> tuple[Path, list[str]]:
    """A .cases file of the models that the oracle ran, and its complaints about others. Cached."""
    path = WORK / "cache" / fingerprint() / f"{variant.name}.{numbers.start}-{numbers.stop}.cases"
    refusals = path.with_suffix(".refused")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        results = list(record_isolated(variant, numbers))
        refusals.write_text("\n".join(result for result in results if isinstance(result, str)))
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(b"".join(result.encode() for result in results if isinstance(result, Case)))
        partial.replace(path)
    return path, refusals.read_text().splitlines()
