"""The table of what became of each target's cases, with the reason for every case that didn't run."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from opmatrix.plan.model import Plan, PlannedCase, Status
from opmatrix.verdict import Outcome

_TITLES = {Outcome.KNOWN_FAILURE: "known", Outcome.NOT_RUN: "not run"}
_ONLY_IF_ANY = {"unsupported", "not run"}


def run_summary(plan: Plan, cases: Sequence[PlannedCase], outcomes: Mapping[str, Outcome]) -> list[str]:
    titles = {outcome: _TITLES.get(outcome, str(outcome)) for outcome in Outcome}
    return _summary(plan, cases, list(titles.values()), [titles[outcomes[each.case.id]] for each in cases])


def plan_summary(plan: Plan) -> list[str]:
    columns = [Status.RUN, Status.DUPLICATE, Status.UNAVAILABLE, Status.UNSUPPORTED]
    return _summary(plan, plan.cases, columns, [each.status for each in plan.cases])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _summary(
    plan: Plan, cases: Sequence[PlannedCase], columns: Sequence[str], cells: Sequence[str]
) -> list[str]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for planned, column in zip(cases, cells, strict=True):
        counts[planned.case.declared.spelling][column] += 1
    shown = [column for column in columns if column not in _ONLY_IF_ANY or column in cells]
    width = max(map(len, ["target", *counts]))
    lines = ["  ".join(["target".ljust(width), *shown])]
    for target, row in counts.items():
        lines.append(
            "  ".join([target.ljust(width), *(str(row[column]).rjust(len(column)) for column in shown)])
        )
    reasons = _reasons(cases)
    excluded = [
        f"{exclusion.where} excludes {counted(count, 'case')}{exclusion.reason and f': {exclusion.reason}'}"
        for exclusion, count in plan.excluded.items()
    ]
    return [*lines, *([""] if reasons or excluded else []), *reasons, *excluded]


def _reasons(cases: Sequence[PlannedCase]) -> list[str]:
    """Reasons that differ only by the operator at their end share a line."""
    endings: dict[str, dict[str, None]] = defaultdict(dict)
    for each in cases:
        if each.reason:
            op = each.case.workload.op if each.reason.endswith(f" for {each.case.workload.op}") else ""
            endings[f"{each.case.declared.spelling}: {each.status}: {each.reason.removesuffix(op)}"][op] = (
                None
            )
    return [start + ", ".join(ops) for start, ops in endings.items()]
