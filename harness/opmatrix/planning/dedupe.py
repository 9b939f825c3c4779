"""Runs each distinct case once."""

import functools
import sys
from collections.abc import Hashable, Sequence

from opmatrix.base.checks import Check
from opmatrix.base.outcome import Outcome
from opmatrix.planning.plan import PlannedCase, activity

_IN_ITS_PLACE = {
    Outcome.RUN: "runs in its place",
    Outcome.EMULATE: "is emulated in its place",
    Outcome.COMPILE: "is only compiled",
}


def dedupe(cases: Sequence[PlannedCase]) -> list[PlannedCase]:
    """Of the cases with one workload and one resolved target, the first runs and stands for the rest.

    It can be applied again to any subset of its result: that is how a duplicate comes to run when a
    filter has dropped the case that stood for it. Twins are the same code, so they share known failures
    and checks.
    """
    twins: dict[Hashable, list[int]] = {}
    for index, planned in enumerate(cases):
        if planned.status.active or planned.status is Outcome.DUPLICATE:
            code = planned.resolved.identity, planned.resolved.emulator
            twins.setdefault((planned.case.workload.id, code), []).append(index)
    result = list(cases)
    for indices in twins.values():
        first = cases[indices[0]]
        if len(indices) == 1 and first.status.active:
            continue
        known = tuple(dict.fromkeys([each for index in indices for each in cases[index].known]))
        checks = _in_order(frozenset([each for index in indices for each in cases[index].checks]))
        status, why = activity(first.resolved)
        result[indices[0]] = PlannedCase(
            first.case, first.resolved, status, why, first.implementation, known, checks
        )
        stand_in = first.case
        for index in indices[1:]:
            twin = cases[index]
            elsewhere = "" if twin.case.matrix == stand_in.matrix else f" in the matrix {stand_in.matrix}"
            reason = sys.intern(
                f"the same code as {stand_in.declared.spelling}{elsewhere}, which {_IN_ITS_PLACE[status]}"
            )
            result[index] = PlannedCase(
                twin.case,
                twin.resolved,
                Outcome.DUPLICATE,
                reason,
                twin.implementation,
                known,
                checks,
                stand_in,
            )
    return result


@functools.cache
def _in_order(checks: frozenset[Check]) -> tuple[Check, ...]:
    return tuple(each for each in Check if each in checks)
