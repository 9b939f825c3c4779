"""Runs a case or a test only once on targets that resolve to the same code."""

import functools
import sys
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from opmatrix.base.checks import Check
from opmatrix.base.outcome import Outcome
from opmatrix.planning.plan import Planned, PlannedCase, activity

_IN_ITS_PLACE = {
    Outcome.RUN: "runs in its place",
    Outcome.EMULATE: "is emulated in its place",
    Outcome.COMPILE: "is only compiled",
}


def dedupe(planned: Sequence[Planned]) -> list[Planned]:
    """Marks as duplicates all but the first of the cases or tests with equal work and resolved target.

    It can be applied again to any subset of its result. That is how a duplicate comes to run when a filter
    has dropped its stand-in.
    """
    groups: dict[Hashable, list[int]] = {}
    for index, each in enumerate(planned):
        if each.status.active or each.stand_in:
            groups.setdefault((each.work, each.resolved.identity, each.resolved.emulator), []).append(index)
    result = list(planned)
    for indices in groups.values():
        first = planned[indices[0]]
        if len(indices) == 1 and not first.stand_in:
            continue
        pooled: dict[str, Any] = {}
        if isinstance(first, PlannedCase):
            pooled = _pooled([planned[index] for index in indices])
        status, reason = activity(first.resolved) if first.stand_in else (first.status, first.reason)
        result[indices[0]] = replace(first, status=status, reason=reason, stand_in="", **pooled)
        pooled |= {"status": Outcome.DUPLICATE, "stand_in": first.id}
        for index in indices[1:]:
            twin, name = planned[index], first.declared.spelling
            if isinstance(first, PlannedCase) and twin.case.matrix != first.case.matrix:
                name += f" in the matrix {first.case.matrix}"
            reason = sys.intern(f"the same code as {name}, which {_IN_ITS_PLACE[status]}")
            result[index] = replace(twin, reason=reason, **pooled)
    return result


def _pooled(twins: Sequence[PlannedCase]) -> dict[str, Any]:
    """Merges the known failures, numerics and checks of duplicates, since they all run one kernel."""
    return {
        "known": tuple(dict.fromkeys([each for twin in twins for each in twin.known])),
        "numerics": tuple(dict.fromkeys([each for twin in twins for each in twin.numerics])),
        "checks": _in_order(frozenset([each for twin in twins for each in twin.checks])),
    }


@functools.cache
def _in_order(checks: frozenset[Check]) -> tuple[Check, ...]:
    return tuple(each for each in Check if each in checks)
