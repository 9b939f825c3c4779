"""Counts the cases by operator and target. Each job has its own rows, since their machines differ."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from opmatrix.results.merge import MergedReport
from opmatrix.results.page.legend import RED, OutcomeCounts, tally
from opmatrix.results.records import CaseResult

_MOST_OPERATORS = 60
_MOST_TARGETS = 200
_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True)
class GridRow:
    target: str
    resolved: Sequence[str]
    total: OutcomeCounts
    cells: Mapping[str, OutcomeCounts]


@dataclass(frozen=True)
class JobRows:
    job: str
    machines: Sequence[str]
    lines: Sequence[GridRow]


@dataclass(frozen=True)
class Grid:
    operators: Sequence[str]
    blocks: Sequence[JobRows]
    operators_left_out: int
    targets_left_out: int


def grid_of(merged: MergedReport) -> Grid:
    by_op = _grouped((case.op, case) for _, case in merged.cases)
    by_target = _grouped(((run.group, case.target), case) for run, case in merged.cases)
    operators, targets = _kept(by_op, _MOST_OPERATORS), _kept(by_target, _MOST_TARGETS)
    lines: dict[str, list[GridRow]] = defaultdict(list)
    for job, target in targets:
        cases = by_target[job, target]
        cells = {op: tally(own) for op, own in _grouped((case.op, case) for case in cases).items()}
        resolved = dict.fromkeys(case.resolved for case in cases if case.resolved)
        lines[job].append(GridRow(target, list(resolved), tally(cases), cells))
    machines: dict[str, set[str]] = defaultdict(set)
    for run in merged.runs:
        machines[run.group].add(str(run.host) if run.header.job else run.host.cpu)
    blocks = [JobRows(job, sorted(machines[job]), own) for job, own in lines.items()]
    operators.sort(key=lambda op: (not _red(by_op[op]), op))  # a red column is never scrolled out of sight
    return Grid(operators, blocks, len(by_op) - len(operators), len(by_target) - len(targets))


def _grouped(keyed: Iterable[tuple[_Key, CaseResult]]) -> dict[_Key, list[CaseResult]]:
    groups = defaultdict(list)
    for key, case in keyed:
        groups[key].append(case)
    return groups


def _red(cases: Sequence[CaseResult]) -> bool:
    return any(case.outcome in RED for case in cases)


def _kept(groups: Mapping[_Key, Sequence[CaseResult]], most: int) -> list[_Key]:
    """Picks at most `most` keys in their order, preferring those with a failed or missing case."""
    kept = set(sorted(groups, key=lambda key: not _red(groups[key]))[:most])
    return [key for key in groups if key in kept]
