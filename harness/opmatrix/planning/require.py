"""The ways in which cases come to be required."""

from collections.abc import Iterable, Mapping, Sequence

from opmatrix.base.errors import InputError, suggestion
from opmatrix.machine.target import Resolved
from opmatrix.matrix.model import Declared
from opmatrix.planning.plan import PlannedCase, Requirement


def named_case(planned: PlannedCase) -> Requirement:
    """By its node id."""
    return Requirement(planned.case.declared.spelling, frozenset([planned.case.id]))


def given_target(declared: Declared, plan: Sequence[PlannedCase]) -> Requirement:
    """By `--matrix-target`."""
    return Requirement(declared.spelling, _ids(declared, "", plan))


def demanded_targets(
    demands: Mapping[Declared, Resolved], plan: Sequence[PlannedCase], beside_tests: bool
) -> list[Requirement]:
    """By `--matrix-require`, which any target that resolves to the same code can meet.

    Beside hand-written tests, a target that has no case is left to them.
    """
    return [
        Requirement(declared.spelling, _ids(declared, resolved.identity, plan), explicit=True)
        for declared, resolved in demands.items()
        if not beside_tests or _matching(declared, resolved.identity, plan)
    ]


def promised_targets(share: Iterable[PlannedCase]) -> list[Requirement]:
    """By `--matrix-job`. `share` is as the job's host would run it: it owes no more than that."""
    ids: dict[str, set[str]] = {}
    for each in share:
        if each.status.executes:
            ids.setdefault(each.case.declared.spelling, set()).add(each.case.id)
    return [Requirement(spelling, frozenset(each)) for spelling, each in ids.items()]


def _matching(declared: Declared, identity: str, plan: Sequence[PlannedCase]) -> frozenset[str]:
    return frozenset(
        each.case.id
        for each in plan
        if each.case.declared.target == declared.target or (identity and each.resolved.identity == identity)
    )


def _ids(declared: Declared, identity: str, plan: Sequence[PlannedCase]) -> frozenset[str]:
    if not (ids := _matching(declared, identity, plan)):
        hint = suggestion(declared.spelling, (each.case.declared.spelling for each in plan))
        raise InputError(f"the plan has no case on {declared.spelling!r}; {hint}", declared.where)
    return ids
