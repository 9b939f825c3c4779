"""The three ways in which cases come to be required."""

from collections.abc import Sequence

from opmatrix.errors import InputError, suggestion
from opmatrix.matrix.model import Declared
from opmatrix.plan.model import PlannedCase, Requirement
from opmatrix.targets.target import Resolved


def named_case(planned: PlannedCase) -> Requirement:
    """By its node id."""
    return Requirement(planned.case.declared.spelling, frozenset([planned.case.id]))


def given_target(declared: Declared, plan: Sequence[PlannedCase]) -> Requirement:
    """By `--matrix-target`."""
    return Requirement(declared.spelling, _ids(declared, "", plan))


def demanded_target(declared: Declared, resolved: Resolved, plan: Sequence[PlannedCase]) -> Requirement:
    """By `--matrix-require`, which any target that resolves to the same code can meet."""
    return Requirement(declared.spelling, _ids(declared, resolved.identity, plan), explicit=True)


def _ids(declared: Declared, identity: str, plan: Sequence[PlannedCase]) -> frozenset[str]:
    ids = frozenset(
        each.case.id
        for each in plan
        if each.case.declared.target == declared.target or (identity and each.resolved.identity == identity)
    )
    if not ids:
        hint = suggestion(declared.spelling, (each.case.declared.spelling for each in plan))
        raise InputError(f"the plan has no case on {declared.spelling!r}; {hint}", declared.where)
    return ids
