"""The table of what became of each target's cases, with the reason for every case that didn't run."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from opmatrix.planning.plan import Elsewhere, Plan, PlannedCase, Status
from opmatrix.results.result import Result
from opmatrix.results.verdict import Outcome

_TITLES = {Outcome.KNOWN_FAILURE: "known", Outcome.NOT_RUN: "not run"}
_EMULATED = "passed (emulated)"
_UNCHECKED = "unchecked"
_ONLY_IF_ANY = {_EMULATED, _UNCHECKED, "emulate", "compile", "compiled", "unsupported", "not run"}
_NOTES = {Status.EMULATE: "emulated", Status.COMPILE: "compiled only"}


def run_summary(plan: Plan, cases: Sequence[PlannedCase], results: Mapping[str, Result]) -> list[str]:
    titles = {outcome: _TITLES.get(outcome, str(outcome)) for outcome in Outcome}
    cells, notes = [], []
    for planned in cases:
        result = results[planned.case.id]
        emulated = result.outcome is Outcome.PASSED and result.emulator
        unchecked = result.outcome is Outcome.KNOWN_FAILURE and not result.executed
        cells.append(_EMULATED if emulated else _UNCHECKED if unchecked else titles[result.outcome])
        if unchecked:
            notes.append((_UNCHECKED, "known failures left no check of the values to pass"))
        elif result.outcome in {Outcome.UNSUPPORTED, Outcome.COMPILED}:
            notes.append((str(result.outcome).replace("compiled", "compiled only"), result.reason))
        else:
            notes.append((_NOTES.get(planned.status, planned.status), planned.reason))
    passed, failed, known, *others = titles.values()
    columns = [passed, _EMULATED, failed, known, _UNCHECKED, *others]
    return _summary(plan, cases, columns, cells, notes, _cache_lines(results.values()))


def plan_summary(plan: Plan) -> list[str]:
    notes = [(each.status, each.reason) for each in plan.cases]
    return _summary(plan, plan.cases, list(Status), [each.status for each in plan.cases], notes)


def scope(plan: Plan) -> str:
    """Which part of the matrices the plan holds."""
    parts = [f"{plan.mode} mode", plan.job and f"job {plan.job}", plan.shard and f"shard {plan.shard}"]
    return ", ".join(str(each) for each in parts if each)


def elsewhere_lines(plan: Plan) -> list[str]:
    endings = {Elsewhere.NOWHERE: "no job can run; 'opmatrix audit' lists them"}
    return [
        f"deselected {counted(count, 'case')} that {endings.get(place, f'{place} have')}"
        for place, count in sorted(Counter(plan.elsewhere.values()).items())
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sampled(names: Iterable[str], count: int, most: int = 3) -> str:
    """The first few of `count` names."""
    return ", ".join(itertools.islice(names, most)) + (f" and {count - most:,} more" if count > most else "")


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.2g} s"
    return f"{seconds:.0f} s" if seconds < 600 else f"{seconds / 60:,.0f} min"


def table(counts: Mapping[str, Counter[str]], columns: Sequence[str]) -> list[str]:
    width = max(map(len, ["target", *counts]))
    lines = ["  ".join(["target".ljust(width), *columns])]
    for target, row in counts.items():
        lines.append(
            "  ".join([target.ljust(width), *(str(row[column]).rjust(len(column)) for column in columns)])
        )
    return lines


def _summary(
    plan: Plan,
    cases: Sequence[PlannedCase],
    columns: Sequence[str],
    cells: Sequence[str],
    notes: Sequence[tuple[str, str]],
    last: Sequence[str] = (),
) -> list[str]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for planned, column in zip(cases, cells, strict=True):
        counts[planned.case.declared.spelling][column] += 1
    shown = [column for column in columns if column not in _ONLY_IF_ANY or column in cells]
    lines = table(counts, shown)
    reasons = _reasons(cases, notes)
    excluded = [
        f"{exclusion.where} excludes {counted(count, 'case')}{exclusion.reason and f': {exclusion.reason}'}"
        for exclusion, count in plan.excluded.items()
    ]
    remarks = [*reasons, *excluded, *elsewhere_lines(plan), *last]
    return [*lines, *([""] if remarks else []), *remarks]


def _cache_lines(results: Iterable[Result]) -> list[str]:
    asked = [each for each in results if each.cached is not None]
    found = sum(bool(each.cached) for each in asked)
    problems = Counter(each.cache_problem for each in asked if each.cache_problem)
    outsiders = Counter(each.cache_outsider for each in asked if each.cache_outsider)
    return [
        *[f"compile cache: reused {found:,} of {counted(len(asked), 'kernel')}"] * bool(asked),
        *(
            f"compile cache: TVM lowers {counted(count, 'kernel')} in every run, because of {outsider}"
            for outsider, count in outsiders.most_common(3)
        ),
        *(
            f"compile cache: didn't keep {counted(count, 'kernel')}: {why}"
            for why, count in problems.most_common(3)
        ),
    ]


def _reasons(cases: Sequence[PlannedCase], notes: Sequence[tuple[str, str]]) -> list[str]:
    """Reasons that differ only by the operator at their end share a line."""
    endings: dict[str, dict[str, None]] = defaultdict(dict)
    for planned, (title, reason) in zip(cases, notes, strict=True):
        if reason:
            case = planned.case
            op = case.workload.op if reason.endswith(f" for {case.workload.op}") else ""
            endings[f"{case.declared.spelling}: {title}: {reason.removesuffix(op)}"][op] = None
    return [start + ", ".join(ops) for start, ops in endings.items()]
