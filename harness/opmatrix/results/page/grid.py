"""Counts by operator and target. Each job keeps its own targets: `llvm` on x86 isn't `llvm` on Arm."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from opmatrix.results.merge import Merged, Row
from opmatrix.results.page.legend import RED, Tally, tally
from opmatrix.results.records import Machine

_MOST_OPERATORS = 60
_MOST_TARGETS = 200
_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True)
class Line:
    target: str
    resolved: Sequence[str]
    total: Tally
    cells: Mapping[str, Tally]


@dataclass(frozen=True)
class Block:
    job: str
    machines: Sequence[str]
    lines: Sequence[Line]


@dataclass(frozen=True)
class Grid:
    operators: Sequence[str]
    blocks: Sequence[Block]
    operators_left_out: int
    targets_left_out: int


def grid_of(merged: Merged) -> Grid:
    by_op = _grouped(merged.rows, lambda row: row.op)
    by_target = _grouped(merged.rows, lambda row: (row.run.group, row.target))
    operators, targets = _kept(by_op, _MOST_OPERATORS), _kept(by_target, _MOST_TARGETS)
    lines: dict[str, list[Line]] = defaultdict(list)
    for job, target in targets:
        rows = by_target[job, target]
        cells = {op: tally(own) for op, own in _grouped(rows, lambda row: row.op).items()}
        resolved = dict.fromkeys(row.record.resolved for row in rows if row.record)
        lines[job].append(Line(target, list(resolved), tally(rows), cells))
    machines: dict[str, set[str]] = defaultdict(set)
    for run in merged.runs:
        machines[run.group].add(machine(run.header.host) if run.header.job else run.header.host.cpu)
    blocks = [Block(job, sorted(machines[job]), own) for job, own in lines.items()]
    operators.sort(key=lambda op: (not _red(by_op[op]), op))  # a red column is never scrolled out of sight
    return Grid(operators, blocks, len(by_op) - len(operators), len(by_target) - len(targets))


def machine(host: Machine) -> str:
    return f"{host}, {host.cpu}" if host.cpu else str(host)


def _grouped(rows: Sequence[Row], key: Callable[[Row], _Key]) -> dict[_Key, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _red(rows: Sequence[Row]) -> bool:
    return any(row.category in RED for row in rows)


def _kept(groups: Mapping[_Key, Sequence[Row]], most: int) -> list[_Key]:
    """Where some must go, the red ones stay."""
    kept = set(sorted(groups, key=lambda key: not _red(groups[key]))[:most])
    return [key for key in groups if key in kept]
