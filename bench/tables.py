"""What the benchmark prints at its end."""

import platform
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import NamedTuple

from bench.runs import Run
from opmatrix.machine.detect import detect_hardware
from opmatrix.results.listing import host_line

_PACKAGES = ("opmatrix", "apache-tvm", "numpy", "scipy", "pytest", "pytest-xdist")


class Score(NamedTuple):
    measure: str
    result: str
    goal: str
    met: bool


def machine() -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    host = detect_hardware()
    memory = f"{host.memory_bytes / 2**30:.0f} GiB"
    return f"On {host_line(host)}, {memory}, with Python {platform.python_version()}, {versions}."


def runs_table(runs: Sequence[Run]) -> str:
    rows = (
        (name, f"{cases:,}", f"{usage.cpu:.2f}", f"{usage.wall:.2f}", f"{usage.peak:.0f}")
        for name, cases, usage in runs
    )
    return _table(("run", "cases", "CPU, s", "wall, s", "largest process, MB"), rows)


def scores_table(scores: Sequence[Score]) -> str:
    rows = ((each.measure, each.result, each.goal, "met" if each.met else "**missed**") for each in scores)
    return _table(("measure", "result", "goal", "verdict"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
