"""The measures of the harness alone: starting, and each case."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import pytest

from bench.meter import BenchError, Usage
from bench.rows import Row
from bench.runs import PLAIN_PYTEST, PYTEST, Bench, Run

_FEW, _MANY = 200, 1000
_EMPTY_TEST = "import pytest\n\n@pytest.mark.parametrize('n', range({}))\ndef test_nothing(n):\n    pass\n"
_WORKLOADS: dict[str, list[Row]] = {
    "negate": [{"size": size} for size in range(1, _MANY + 1)],
    "relu": [{"shape": shape} for shape in product(range(1, 26), range(1, 41))],
    "conv2d": [
        {"in_channels": inputs, "out_channels": outputs, "size": size, "kernel": 3}
        for inputs, outputs, *size in product((1, 2), range(1, 6), range(3, 13), range(3, 13))
    ],
}


def collect(bench: Bench) -> Iterator[str]:
    project, cache, options = bench.project(), bench.folder(), ("--matrix=conv2d", "--fast")
    cases = bench.planned(project, *options, cache=cache)

    def empty() -> Run:
        usage, _ = bench.command(project, *PLAIN_PYTEST, status=pytest.ExitCode.NO_TESTS_COLLECTED)
        return Run("plain pytest on an empty folder", 0, usage)

    def ours() -> Run:
        usage, output = bench.command(project, *PYTEST, *options, "--collect-only", cache=cache)
        if (found := len(re.findall(r"(?m)^matrices/conv2d\.yaml::", output))) != cases:
            raise BenchError(f"{cases} cases should have been collected, and {found} were")
        return Run(f"`{' '.join(options)} --collect-only`", cases, usage)

    ours()
    plain, collecting = (each.usage for each in bench.medians(lambda: [empty(), ours()], repeats=3))
    cpu, wall = collecting.cpu - plain.cpu, collecting.wall - plain.wall
    yield f"Collecting takes {wall:.2f} s more than an empty folder ({cpu:.2f} s of CPU)."


def per_case(bench: Bench) -> Iterator[str]:
    cache = bench.folder()
    bench.planned(bench.project(), "--matrix=conv2d", "--fast", cache=cache)

    def empty(cases: int) -> Run:
        project = bench.project()
        (project / "test_nothing.py").write_text(_EMPTY_TEST.format(cases))
        return bench.plain("empty parametrised tests", project, passing=cases)

    def trivial(op: str, cases: int) -> Run:
        rows = _WORKLOADS[op][:: _MANY // cases]  # the same spread of sizes in both runs
        project = bench.project("numpy", ops="trivial.py", op=op, workloads=rows)
        return bench.matrix(f"trivial {op}", project, "--matrix=m", passing=cases, cache=cache)

    sides: list[Callable[[int], Run]] = [empty, *(partial(trivial, op) for op in _WORKLOADS)]
    runs = bench.medians(lambda: [side(cases) for side in sides for cases in (_FEW, _MANY)])
    usages = [each.usage for each in runs]
    (plain_cpu, plain_wall), *slopes = map(_slope, usages[::2], usages[1::2])
    for op, (our_cpu, our_wall) in zip(_WORKLOADS, slopes, strict=True):
        cpu, wall = our_cpu - plain_cpu, our_wall - plain_wall
        yield f"A trivial {op} takes {cpu:.2f} ms more CPU than an empty test ({wall:.2f} ms of wall time)."


def _slope(few: Usage, many: Usage) -> tuple[float, float]:
    """The milliseconds of CPU and of wall time that one more case takes."""
    scale = 1000 / (_MANY - _FEW)
    return (many.cpu - few.cpu) * scale, (many.wall - few.wall) * scale
