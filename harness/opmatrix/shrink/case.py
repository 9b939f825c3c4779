"""Shrinks one planned case, by running variants of it on its own kernel and target."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from opmatrix.checks import Check, Finding
from opmatrix.matrix.model import Variant
from opmatrix.plan.model import PlannedCase
from opmatrix.plan.select import choose_checks
from opmatrix.planner.client import Planner
from opmatrix.run.runner import Runner, Unjudged
from opmatrix.shrink.moves import Row
from opmatrix.shrink.search import Search
from opmatrix.verdict import Execution, decide

_ALWAYS_AFFORDABLE = 2**20
"""Elements. A stride that goes back to 1 makes a row simpler, but its workload larger."""


@dataclass(frozen=True)
class Shrunk:
    planned: PlannedCase
    variant: Variant
    finding: Finding
    runs: int
    cures: Mapping[str, Variant | None] | None
    """`None` if the search was interrupted."""
    saved: Sequence[str] = ()


class Shrinker:
    def __init__(self, planner: Planner, runner: Runner, planned: PlannedCase) -> None:
        self._planner, self._runner, self._original = planner, runner, planned

    def first_finding(self, check: Check | None) -> Finding | None:
        """What the case fails by. One that no known failure excuses comes first."""
        execution = self._runner.run(self._original)
        unexcused = decide(execution, self._original.known, datetime.date.today()).findings
        return next((each for each in (*unexcused, *execution.findings) if check in {None, each.check}), None)

    def shrink(self, fault: Finding, progress: Callable[[str, str], None]) -> Shrunk:
        """Ctrl-C ends the search early, with the best so far. `progress` gets the phase and how far it is."""
        best, choices = self._planner.describe(self._original)
        findings = {best.workload.params: fault}
        failing: dict[str, bool | None] = {best.workload.params: True}
        phase = "shrinking"

        def fails(variant: Variant) -> bool | None:
            if (name := variant.workload.params) not in failing:
                failing[name] = None
                progress(phase, f"(run {len(failing)}) {best.workload.id}")
                with suppress(Unjudged):  # the reference can't take this workload
                    _, execution = self._run(fault, variant)
                    if same := _like(fault, execution):
                        findings[name], failing[name] = same[0], True
                    elif execution.complete:
                        failing[name] = False
            return failing[name]

        search, cures, saved = Search(self._validate, fails), None, []
        with suppress(KeyboardInterrupt):
            for simpler in search.descend(best):
                best = simpler
            phase = "finding what matters"
            cures = search.cures(best, choices)
            if self._runner.settings.save:
                progress("saving", best.workload.id)
                planned, execution = self._run(fault, best)
                saved = self._runner.save(planned, execution, _like(fault, execution))
        return Shrunk(self._as_case(best), best, findings[best.workload.params], len(failing), cures, saved)

    def _validate(self, rows: Sequence[Row]) -> list[Variant]:
        most = max(self._original.case.workload.elements, _ALWAYS_AFFORDABLE)
        return [
            each for each in self._planner.variants(self._original, rows) if each.workload.elements <= most
        ]

    def _run(self, fault: Finding, variant: Variant) -> tuple[PlannedCase, Execution]:
        planned = self._as_case(variant)
        if fault.check in {Check.EXACT, Check.RANDOM} and fault.check in planned.checks:
            planned = replace(planned, checks=(fault.check,))
        execution = self._runner.run(planned)
        self._runner.pool.take_output()  # or it would pile up
        return planned, execution

    def _as_case(self, variant: Variant) -> PlannedCase:
        """As its pinned row would be planned."""
        original, workload = self._original, variant.workload
        name = original.case.name.replace(original.case.workload.id, workload.id, 1)
        checks = (
            choose_checks(workload, original.implementation, fast=True) if original.implementation else ()
        )
        return replace(original, case=replace(original.case, name=name, workload=workload), checks=checks)


def _like(fault: Finding, execution: Execution) -> list[Finding]:
    return [each for each in execution.findings if (each.check, each.theme) == (fault.check, fault.theme)]
