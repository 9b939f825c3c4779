"""The measure of how planning scales."""

import re
from collections.abc import Iterator
from pathlib import Path

from bench.meter import BenchError, Usage
from bench.runs import Bench, Run
from bench.tables import Score

_FEW, _MANY = 10_000, 100_000
_AXES = {
    "in_channels": [1, 3, 5, 8, 16, 19, 32, 64, 65, 128],
    "out_channels": [1, 3, 5, 8, 16, 19, 32, 64, 65, 128],
    "kernel": [1, 2, 3, 5, 7],
    "stride": [1, 2],
    "dtype": ["float32", "float16"],
}
_CASES_A_SIZE = 2000


def scaling(bench: Bench) -> Iterator[Score]:
    cache = bench.folder()
    bench.planned(bench.project(), "--matrix=conv2d", "--fast", cache=cache)
    for mode in ("--fast", "--full"):
        few, many = (_plan(bench, cases, mode, cache) for cases in (_FEW, _MANY))
        cpu, wall = many.cpu / few.cpu, many.wall / few.wall
        measure = f"`plan {mode}`, {_MANY:,} cases"
        result = f"{cpu:.1f} times the CPU ({wall:.1f} in wall time)"
        yield Score(f"{measure} against {_FEW:,}", result, "at most 12 times", max(cpu, wall) <= 12)
        yield Score(f"{measure}, largest process", f"{many.peak:.0f} MB", "under 500 MB", many.peak < 500)


def _plan(bench: Bench, cases: int, mode: str, cache: Path) -> Usage:
    """One target, so that each case is a workload of its own, which is the dearest way to have so many."""
    rows = [{"size": 8 + index} for index in range(cases // _CASES_A_SIZE)]
    project = bench.project("llvm", op="conv2d", workloads=rows, axes=_AXES)
    usage, output = bench.command(project, "opmatrix", "plan", "--matrix=m", mode, cache=cache)
    headline = re.search(r"(?m)^([\d,]+) cases in", output)
    found = int(headline[1].replace(",", "")) if headline else 0
    if not (found == cases if mode == "--full" else 0 < found < cases):
        raise BenchError(f"opmatrix plan {mode} found {found} cases in a matrix of {cases}")
    return bench.keep(Run(f"`opmatrix plan {mode}`", cases, usage))
