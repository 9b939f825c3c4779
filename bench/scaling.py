"""The measures of how opmatrix scales: with the mode, the workers and the number of cases."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from bench.meter import BenchError, Usage
from bench.runs import Bench, Run

_FEW, _MANY = 10_000, 100_000
_AXES = {
    "in_channels": [1, 3, 5, 8, 16, 19, 32, 64, 65, 128],
    "out_channels": [1, 3, 5, 8, 16, 19, 32, 64, 65, 128],
    "kernel": [1, 2, 3, 5, 7],
    "stride": [1, 2],
    "dtype": ["float32", "float16"],
}
_CASES_A_SIZE = 2000


def fast(bench: Bench) -> Iterator[str]:
    full, fast = _bundled(bench, "--full"), _bundled(bench, "--fast")
    cpu, wall = fast.cpu / full.cpu, fast.wall / full.wall
    yield f"Fast mode takes {cpu:.1%} of full mode's CPU ({wall:.1%} of its wall time)."


def parallel(bench: Bench) -> Iterator[str]:
    one, two = _bundled(bench, "--full"), _bundled(bench, "--full", "-n2")
    yield f"`-n 2` is {one.wall / two.wall:.2f} times as fast, for {two.cpu / one.cpu:.2f} times the CPU."


def memory(bench: Bench) -> Iterator[str]:
    yield f"The largest process in full conv2d has {_bundled(bench, '--full').peak:.0f} MB."
    few, many = _one_size(bench, 64).peak, _one_size(bench, 256).peak
    each = (many - few) * 1000 / (256 - 64)
    yield f"From 64 to 256 cases of one size, it grows by {many / few - 1:+.1%} ({each:+.0f} kB a case)."


def plan(bench: Bench) -> Iterator[str]:
    cache = bench.folder()
    bench.planned(bench.project(), "--matrix=conv2d", "--fast", cache=cache)
    for mode in ("--fast", "--full"):
        few, many = (_plan(bench, cases, mode, cache) for cases in (_FEW, _MANY))
        ratios = f"{many.cpu / few.cpu:.1f} times the CPU ({many.wall / few.wall:.1f} times the wall time)"
        yield f"`plan {mode}`, {_MANY:,} cases against {_FEW:,}: {ratios}."


@lru_cache
def _bundled(bench: Bench, mode: str, *more: str) -> Usage:
    """Several measures share the full run, which is made and listed once."""
    project = bench.project()
    cases = bench.planned(project, "--matrix=conv2d", "--target=llvm", mode)
    options = "--matrix=conv2d", "--matrix-target=llvm", mode, *more
    return bench.keep(bench.matrix(f"`{' '.join(options)}`", project, *options, passing=cases))


def _one_size(bench: Bench, cases: int) -> Usage:
    """Only the padding's split differs, so each case has its own kernel and all have the same tensors."""
    paddings = [[top, left, 15 - top, 15 - left] for top in range(16) for left in range(16)]
    row = {"in_channels": 16, "size": 28, "out_channels": 32, "kernel": 3}
    project = bench.project("llvm", op="conv2d", workloads=[row], axes={"padding": paddings[:cases]})
    return bench.keep(bench.matrix("conv2d of one size", project, "--matrix=m", passing=cases))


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
