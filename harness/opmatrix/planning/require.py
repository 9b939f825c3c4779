"""Works out which cases or tests must execute, for a run to be green."""

from collections.abc import Iterable, Mapping, Sequence

from opmatrix.base.errors import InputError, suggestion
from opmatrix.machine.target import Resolved
from opmatrix.matrix.model import Declared
from opmatrix.planning.plan import Planned, PlannedCase, Requirement


def by_id(planned: Planned) -> Requirement:
    """Requires one case or test, whose node id is on the command line."""
    return Requirement(planned.declared.spelling, frozenset([planned.id]))


def by_target(wanted: Declared, planned: Sequence[Planned], identity: str | None = None) -> Requirement:
    """Requires a target. With its `identity`, any target of the same code meets the requirement too."""
    ids = (
        each.id
        for each in planned
        if each.declared.target == wanted.target or (identity and each.resolved.identity == identity)
    )
    return Requirement(wanted.spelling, frozenset(ids), explicit=identity is not None)


def given_target(wanted: Declared, cases: Sequence[PlannedCase], identity: str | None = None) -> Requirement:
    """Requires a target as `by_target` does, and refuses one that none of the cases has."""
    if not (requirement := by_target(wanted, cases, identity)).ids:
        hint = suggestion(wanted.spelling, (each.declared.spelling for each in cases))
        raise InputError(f"the plan has no case on {wanted.spelling!r}; {hint}", wanted.where)
    return requirement


def demanded_targets(
    demands: Mapping[Declared, Resolved], cases: Sequence[PlannedCase], beside_tests: bool
) -> list[Requirement]:
    """Requires the targets of `--matrix-require`. One with no case is left to any hand-written tests."""
    require = by_target if beside_tests else given_target
    return [it for each, resolved in demands.items() if (it := require(each, cases, resolved.identity)).ids]


def promised_targets(share: Iterable[PlannedCase]) -> tuple[Requirement, ...]:
    """Requires the cases of a job's `share` that the host which it promises would execute."""
    ids: dict[str, set[str]] = {}
    for each in share:
        if each.status.executes:
            ids.setdefault(each.declared.spelling, set()).add(each.id)
    return tuple(Requirement(spelling, frozenset(each)) for spelling, each in ids.items())
