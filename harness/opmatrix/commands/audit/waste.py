"""Adds up the time of a finding's cases: measured where results have it, and otherwise estimated."""

import json
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from opmatrix.planning.cost import milliseconds
from opmatrix.planning.plan import PlannedCase
from opmatrix.results.changes import code_of, with_stand_ins
from opmatrix.results.results_reader import RecordedRun


class Waste(NamedTuple):
    seconds: float
    measured: int
    """How many of the cases the results have a time for."""
    cases: int


class CaseTimes:
    """The measured times, by workload and resolved target. A duplicate has the time of its stand-in."""

    def __init__(self, runs: Sequence[RecordedRun]) -> None:
        self._seconds: dict[Hashable, float] = {}
        for run in runs:
            for record, standing in with_stand_ins(run):
                if standing.seconds:
                    code = code_of(record.op, record.params, record.resolved)
                    self._seconds[code, standing.emulated] = standing.seconds

    def waste(self, cases: Sequence[PlannedCase]) -> Waste | None:
        """Add up the cases' time. One compiled for several machines counts once, as in its finding."""
        cases = list({each.case.id: each for each in reversed(cases)}.values())
        times = [self._measured(each) for each in cases]
        total = sum(
            time or milliseconds(each.case.workload, each.resolved.cost) / 1000
            for time, each in zip(times, cases, strict=True)
        )
        return Waste(total, sum(map(bool, times)), len(cases)) if cases else None

    def _measured(self, planned: PlannedCase) -> float | None:
        if not self._seconds:
            return None
        workload = planned.case.workload
        code = code_of(workload.op, json.loads(workload.params), str(planned.resolved.target))
        return self._seconds.get((code, bool(planned.resolved.emulator)))
