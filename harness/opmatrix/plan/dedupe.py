"""Runs each distinct case once."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from opmatrix.checks import Check, KnownFailure
from opmatrix.plan.model import PlannedCase, Status, activity

_IN_ITS_PLACE = {
    Status.RUN: "runs in its place",
    Status.EMULATE: "is emulated in its place",
    Status.COMPILE: "is only compiled",
}


def dedupe(cases: Sequence[PlannedCase]) -> list[PlannedCase]:
    """Of the cases with one workload and one resolved target, the first runs and stands for the rest.

    It can be applied again to any subset of its result: that is how a duplicate comes to run when a
    filter has dropped the case that stood for it. Twins are the same code, so they share known failures
    and checks.
    """
    twins: dict[Hashable, list[int]] = {}
    for index, planned in enumerate(cases):
        if planned.status.active or planned.status is Status.DUPLICATE:
            code = planned.resolved.identity, planned.resolved.emulator
            twins.setdefault((planned.case.workload.id, code), []).append(index)
    result = list(cases)
    for first, *others in twins.values():
        if not others and cases[first].status.active:
            continue
        known: dict[KnownFailure, None] = {
            each: None for index in (first, *others) for each in cases[index].known
        }
        checks = tuple(
            each for each in Check if any(each in cases[index].checks for index in (first, *others))
        )
        for index in (first, *others):
            result[index] = replace(cases[index], known=tuple(known), checks=checks)
        stand_in = cases[first].case
        status, why = activity(cases[first].resolved)
        result[first] = replace(result[first], status=status, reason=why, stand_in=None)
        for index in others:
            elsewhere = (
                "" if cases[index].case.matrix == stand_in.matrix else f" in the matrix {stand_in.matrix}"
            )
            reason = (
                f"the same code as {stand_in.declared.spelling}{elsewhere}, which {_IN_ITS_PLACE[status]}"
            )
            result[index] = replace(result[index], status=Status.DUPLICATE, reason=reason, stand_in=stand_in)
    return result
