"""The measures of the harness alone: starting, and each case."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

import pytest

from bench.meter import BenchError, Usage, median
from bench.rows import Row
from bench.runs import FILES, PLAIN_PYTEST, PYTEST, Bench, Run
from bench.tables import Score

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


def collect(bench: Bench) -> Iterator[Score]:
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
    plain, collecting = _interleaved(bench, [empty, ours], rounds=9)
    cpu, wall = collecting.cpu - plain.cpu, collecting.wall - plain.wall
    result = f"{wall:.2f} s more ({cpu:.2f} s of CPU)"
    yield Score("collecting, against an empty folder", result, "at most 0.7 s", max(cpu, wall) <= 0.7)


def per_case(bench: Bench) -> Iterator[Score]:
    cache = bench.folder()
    bench.planned(bench.project(), "--matrix=conv2d", "--fast", cache=cache)

    def empty(cases: int) -> Run:
        project = bench.project()
        (project / "test_nothing.py").write_text(_EMPTY_TEST.format(cases))
        return bench.plain("empty parametrised tests", project, cases)[0]

    def trivial(op: str, cases: int) -> Run:
        rows = _WORKLOADS[op][:: _MANY // cases]  # the same spread of sizes in both runs
        project = bench.project("numpy", op=op, workloads=rows)
        (project / "ops").mkdir()
        shutil.copy(FILES / "trivial.py", project / "ops")
        return bench.matrix(f"trivial {op}", project, cases, "--matrix=m", cache=cache)

    sides: list[Callable[[int], Run]] = [empty, *(partial(trivial, op) for op in _WORKLOADS)]
    usages = _interleaved(
        bench, [partial(side, cases) for side in sides for cases in (_FEW, _MANY)], rounds=3
    )
    (plain_cpu, plain_wall), *slopes = map(_slope, usages[::2], usages[1::2])
    for op, (our_cpu, our_wall) in zip(_WORKLOADS, slopes, strict=True):
        cpu, wall = our_cpu - plain_cpu, our_wall - plain_wall
        result = f"{cpu:.2f} ms more CPU ({wall:.2f} ms of wall time)"
        yield Score(f"a trivial {op}, against an empty test", result, "at most 3 ms", max(cpu, wall) <= 3)


def _slope(few: Usage, many: Usage) -> tuple[float, float]:
    """The milliseconds of CPU and of wall time that one more case takes."""
    scale = 1000 / (_MANY - _FEW)
    return (many.cpu - few.cpu) * scale, (many.wall - few.wall) * scale


def _interleaved(bench: Bench, runs: Sequence[Callable[[], Run]], rounds: int) -> list[Usage]:
    """Each one's median. They take turns, so that a slow spell of the machine falls on all."""
    turns = [[run() for run in runs] for _ in range(rounds)]
    return [
        bench.keep(Run(f"{own[0].name}, median of {rounds}", own[0].cases, median([it.usage for it in own])))
        for own in zip(*turns, strict=True)
    ]
