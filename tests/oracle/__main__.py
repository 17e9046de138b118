"""Compares flatling with Google's reference kernels on random models."""

import argparse
import fnmatch
import hashlib
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from . import families  # noqa: F401
from .record import WORK, Case, decode, recorded
from .variants import VARIANTS, Variant

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = ROOT / "tests/fixtures/operators"
#: What the smallest emulated board leaves for an arena.
MOST_SAMPLE_ARENA = 200_000


@dataclass
class Result:
    case: Case
    arena: int
    kernels: set[str]
    failure: str


def record(variants: list[Variant], numbers: range, folder: Path, verbose: bool) -> list[Case]:
    """Fills `folder` with the oracle's results."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    everything = []
    for variant in variants:
        path, refusals = recorded(variant, numbers)
        (folder / path.name).symlink_to(path)
        cases = list(decode(path.read_bytes()))
        everything += cases
        informative = sum(case.is_informative for case in cases)
        if verbose or not cases:
            print(
                f"{variant.name}: {variant.oracle} ran {len(cases)} of {len(numbers)}, {informative} varied"
            )
            print(*(f"    {refusal}\n" for refusal in refusals[:1]), end="")
    return everything


def compare(cases: list[Case], folder: Path) -> dict[str, list[Result]]:
    """Flatling's results for each variant."""
    test = "cargo xtask test -q --test operators recorded_results_hold".split()  # noqa: SIM905
    subprocess.run(
        test, cwd=ROOT, env=os.environ | {"FLATLING_CASES": str(folder)}, stdout=subprocess.DEVNULL
    )
    report = folder / "results.tsv"
    lines = report.read_text().splitlines() if report.exists() else []
    by_name, results = {case.name: case for case in cases}, defaultdict(list)
    for line in lines:
        name, arena, kernels, failure = line.split("\t")
        results[name.rpartition(".")[0]].append(
            Result(by_name[name], int(arena), set(kernels.split()), failure)
        )
    if len(lines) != len(cases):
        sys.exit(f"the test stopped after {len(lines)} of {len(cases)} cases: {lines[-1:]}")
    return results


def summarize(results: dict[str, list[Result]], folder: Path) -> bool:
    """Prints the smallest failure of each variant. True if there is none."""
    agreeing = total = 0
    for name, group in results.items():
        failed = [result for result in group if result.failure]
        agreeing, total = agreeing + len(group) - len(failed), total + len(group)
        if failed:
            smallest = min(failed, key=lambda result: len(result.case.encode()))
            print(f"{name}: {len(failed)} of {len(group)} fail; {smallest.case.name}: {smallest.failure}")
    operators = {name.partition(".")[0] for name in results}
    print(f"{agreeing} of {total} cases agree, in {len(results)} variants of {len(operators)} generators")
    if agreeing < total:
        print(f"each failure's model and values are in {folder / 'failed'}; --show CASE describes a model")
    return agreeing == total


def preference(case: Case) -> tuple[int, ...]:
    """Orders cases from small to large, except that those with an element or two prove little."""
    size = len(case.encode())
    return (size > 12_000, not case.is_informative, len(case.outputs) < 48, size)


def write_sample(results: dict[str, list[Result]]) -> None:
    """Keeps a passing case of each variant, several chains, and a case for each kernel that those miss."""
    files: dict[str, bytes] = defaultdict(bytes)
    covered: set[str] = set()
    for name, group in results.items():
        usable = [result for result in group if not result.failure and result.arena <= MOST_SAMPLE_ARENA]
        usable.sort(key=lambda result: preference(result.case))
        wanted = range(0, len(usable) // 2, 2) if name.startswith("CHAIN") else [len(usable) // 8]
        for position, result in enumerate(usable):
            if position in wanted or not result.kernels <= covered:
                covered |= result.kernels
                files[VARIANTS[name].family] += result.case.encode()
    SAMPLE.mkdir(parents=True, exist_ok=True)
    for family, data in files.items():
        (SAMPLE / f"{family}.cases").write_bytes(data)
    print(f"wrote {sum(map(len, files.values()))} bytes, which use {len(covered)} kernels, to {SAMPLE}")


def show(case: str) -> None:
    name, _, number = case.rpartition(".")
    for index, graph in enumerate(VARIANTS[name].model(int(number)).graphs):
        tensors = graph.tensors()
        print(f"subgraph {index}")
        for position, tensor in enumerate(tensors):
            data = "" if tensor.data is None else f"= {tensor.data.ravel()[:12].tolist()}"
            print(f"  {position}: {tensor.dtype} {list(tensor.shape)} {tensor.quant or ''} {data}")
        for node in graph.nodes:
            inputs, outputs = (
                [tensors.index(t) if t else -1 for t in ts] for ts in (node.inputs, node.outputs)
            )
            print(f"  {outputs} = {node.operator}{inputs} {node.options}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.oracle", description=__doc__)
    parser.add_argument("globs", nargs="*", default=["*"], help="operators, OPERATOR.types or families")
    parser.add_argument("--count", type=int, default=18, help="cases for each operator and type")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first case")
    parser.add_argument("--list", action="store_true", help="only count the cases that the oracle runs")
    parser.add_argument("--show", metavar="CASE", help="only describe a case's model, such as ADD.int8.3")
    parser.add_argument("--write-sample", action="store_true", help="rewrite the families' committed cases")
    args = parser.parse_args()
    if args.show:
        return show(args.show)

    def is_chosen(variant: Variant) -> bool:
        return any(
            fnmatch.filter([variant.name, variant.operator, variant.family], glob) for glob in args.globs
        )

    variants = list(filter(is_chosen, VARIANTS.values()))
    if not variants:
        parser.error("nothing matches; --list shows what there is")
    folder = WORK / f"run-{hashlib.sha256(bytes(ROOT)).hexdigest()[:6]}"
    cases = record(variants, range(args.seed, args.seed + args.count), folder, args.list)
    if not args.list:
        results = compare(cases, folder)
        if args.write_sample:
            write_sample(results)
        sys.exit(not summarize(results, folder))


if __name__ == "__main__":
    main()
