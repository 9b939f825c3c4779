"""Groups cases by the target that a matrix lists, since that is what a user can edit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from opmatrix.base.errors import Location
from opmatrix.machine.target import Target
from opmatrix.planning.plan import PlannedCase
from opmatrix.results.findings.finding import scope_of


@dataclass(frozen=True, eq=False)
class ListedTarget:
    """A target of one matrix, in all the suites that list it and as every host resolves it."""

    matrix: str
    target: Target
    cases: tuple[PlannedCase, ...]


def entries_of(cases: Sequence[PlannedCase]) -> list[ListedTarget]:
    """Group the cases by matrix and target. Within a matrix, the targets are in the order of their lines."""
    matrices: dict[str, dict[Target, list[PlannedCase]]] = {}
    for each in cases:
        matrices.setdefault(each.case.matrix, {}).setdefault(each.case.declared.target, []).append(each)
    return [
        ListedTarget(matrix, target, tuple(own))
        for matrix, targets in matrices.items()
        for target, own in sorted(targets.items(), key=lambda item: lines_of(item[1])[0].line or 0)
    ]


def lines_of(cases: Iterable[PlannedCase]) -> list[Location]:
    """Return the lines on which these cases' target is listed."""
    return sorted({each.case.declared.where for each in cases}, key=lambda at: (at.line or 0, at.source))


def spelling_of(cases: Iterable[PlannedCase]) -> str:
    return min((each.case.declared for each in cases), key=lambda each: each.where.line or 0).spelling


def pair_of(planned: PlannedCase) -> tuple[str, str]:
    return planned.case.workload.op, planned.case.workload.dtype


def counted(cases: Iterable[PlannedCase]) -> dict[tuple[str, str], int]:
    """Count the cases by operator and dtype. One that was compiled for several machines counts once."""
    return scope_of({each.case.id: each for each in cases}.values())


def machines_of(cases: Iterable[PlannedCase]) -> str:
    targets = (each.resolved.target for each in cases)
    return ", ".join(
        dict.fromkeys(each.text("mtriple") or each.text("arch") or each.kind for each in targets)
    )
