"""Times each operator on `flatling bench` and on LiteRT, on one thread and at two sizes."""

import argparse
import json
import statistics
import subprocess
import time
from collections import defaultdict
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .draw import Array
from .record import WORK
from .workloads import ENTRIES, Workload

#: An image's side and channels. The second has ten times the elements.
SIZES = ((20, 40), (50, 64))
SECONDS = 0.05


def time_litert(model: Path, sample: list[Array], resolver: OpResolverType) -> float:
    interpreter = Interpreter(str(model), num_threads=1, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    for port, values in zip(interpreter.get_input_details(), sample, strict=True):
        interpreter.set_tensor(port["index"], values)
    times: list[float] = []
    while len(times) < 5 or sum(times) < SECONDS:
        start = time.perf_counter()
        interpreter.invoke()
        times.append(time.perf_counter() - start)
    return min(times) * 1e6


def time_flatling(cli: str, model: Path, sample: list[Array]) -> float:
    inputs = model.with_suffix(".npz")
    np.savez(inputs, allow_pickle=False, **{f"input_{index}": values for index, values in enumerate(sample)})
    return float(
        json.loads(subprocess.check_output([cli, "bench", model, "--input", inputs, "--json"]))["min_us"]
    )


def race(cli: str, model: Path, workload: Workload) -> tuple[float, float]:
    """The microseconds of flatling, and of the faster of LiteRT's XNNPACK and built-in kernels."""
    model.write_bytes(workload.serialize())
    sample = workload.draw_samples()[0]
    resolvers = (OpResolverType.BUILTIN, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    peer = min(time_litert(model, sample, resolver) for resolver in resolvers)
    return time_flatling(cli, model, sample), peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'CONV_2D.*.int8'")
    parser.add_argument("--cli", default="target/release/flatling")
    arguments, folder = parser.parse_args(), WORK / "race"
    folder.mkdir(parents=True, exist_ok=True)
    gains = defaultdict(list)
    print(f"{'':38}" + f"{'flatling us':>12}{'LiteRT us':>10}{'gain':>7}" * len(SIZES))
    for entry in ENTRIES:
        if not any(fnmatch(entry.name, pattern) for pattern in arguments.patterns):
            continue
        line = f"{entry.name:38}"
        for side, channels in SIZES:
            workload = Workload(entry.operator, entry.dtype, side, channels)
            entry.build(workload, entry.use)
            own, peer = race(arguments.cli, folder / f"{entry.name}.{side}.tflite", workload)
            gains[entry.dtype].append(peer / own)
            line += f"{own:12.1f}{peer:10.1f}{peer / own:7.2f}"
        print(line, flush=True)
    for dtype, some in gains.items():
        mean, slower = statistics.geometric_mean(some), sum(gain < 1 for gain in some)
        print(f"{dtype}: geometric mean {mean:.2f}, slower in {slower} of {len(some)}")


if __name__ == "__main__":
    main()
