"""Shrinks one planned case, by running variants of it on its own kernel and target."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from opmatrix.base.checks import CONDITION_CHECKS, OUTPUT_CHECKS, Check, Finding
from opmatrix.commands.shrink.moves import Row
from opmatrix.commands.shrink.search import Search, Sensitivity
from opmatrix.matrix.model import Variant
from opmatrix.planning.client import Planner
from opmatrix.planning.cost import is_large
from opmatrix.planning.plan import PlannedCase
from opmatrix.planning.select import choose_checks
from opmatrix.results.verdict import decide
from opmatrix.running.execution import Execution
from opmatrix.running.runner import Runner, Unjudged

_ALWAYS_AFFORDABLE = 2**20
"""A variant may have this many elements even if the case had fewer, since a simpler row can be larger."""
_QUICK_ELEMENTS = 2**22
_SLOW_SHARE = 4
"""The large variants of a case may together use this many times the case's own memory."""


class Unshrinkable(Exception):
    """The case has no failure that repeats. The message says what happened instead."""


@dataclass(frozen=True)
class Shrunk:
    planned: PlannedCase
    variant: Variant
    finding: Finding
    runs: int
    evidence: Mapping[str, Sensitivity]
    """The results of varying each parameter. It is empty until the shrunk case has been confirmed."""
    saved: Sequence[str]
    interrupted: bool
    untried: int
    """How many variants of a large case weren't run, for want of time or memory."""


class Shrinker:
    def __init__(self, planner: Planner, runner: Runner, planned: PlannedCase) -> None:
        self._planner, self._runner, self._original = planner, runner, planned
        self._memory = self._memory_of(planned)
        self._budget = _SLOW_SHARE * self._memory
        self._untried = 0

    def first_finding(self, check: Check | None) -> Finding:
        """Run the case and return the failure to shrink, preferring one that no known failure excuses."""
        self._first = execution = self._runner.run(self._original)
        unexcused = decide(execution, self._original.known, datetime.date.today()).findings
        # Prefer `cold`. It shows a fault of a worker's first launch every time, and other checks show it
        # once.
        for finding in sorted((*unexcused, *execution.findings), key=lambda it: it.check is not Check.COLD):
            if check in {None, finding.check}:
                return finding
        if execution.declined:
            raise Unshrinkable(f"the case is unsupported: {execution.declined}")
        what = "passes"
        if check:
            what = f"doesn't fail {check}" if _was_checked(check, execution) else f"didn't run {check}"
        raise Unshrinkable(f"the case {what} with seed {self._runner.settings.seed}; nothing to shrink")

    def shrink(self, fault: Finding, progress: Callable[[str, str], None]) -> Shrunk:
        """Search for the simplest variant that has this fault. Ctrl-C returns the best one so far."""
        best, choices = self._planner.describe(self._original)
        findings = {best.workload.params: fault}
        failing: dict[str, bool | None] = {best.workload.params: True}
        phase, runs = "shrinking", 1

        def run(variant: Variant) -> bool | None:
            nonlocal runs
            runs += 1
            progress(phase, f"(run {runs}) {best.workload.id}")
            try:
                _, execution = self._run(fault, variant)
            except Unjudged:  # the reference can't take this workload
                return None
            if same := _like(fault, execution):
                findings[variant.workload.params] = same[0]
                return True
            # A new way to fail the same check may be this fault in another form.
            changed = any(
                each.check is fault.check and not _like(each, self._first) for each in execution.findings
            )
            return False if _was_checked(fault.check, execution) and not changed else None

        def fails(variant: Variant) -> bool | None:
            if (name := variant.workload.params) not in failing:
                failing[name] = run(variant) if self._affords(variant) else None
            return failing[name]

        def confirm(variant: Variant, expected: bool) -> None:
            if run(variant) is not expected:
                raise Unshrinkable(
                    f"{variant.workload.id} {'failed' if expected else 'passed'} {fault.check}, but not when "
                    "it ran again. The failure is random or depends on earlier runs, so it can't be shrunk"
                )

        search, saved, interrupted = Search(self._validate, fails), [], True
        evidence: dict[str, Sensitivity] = {}
        with suppress(KeyboardInterrupt):
            for simpler in search.descend(best):
                best = simpler
            phase = "finding what matters"
            found = {key: search.vary(best, key, choices.get(key, ())) for key in best.params}
            # The row is meant to be run alone, so it must fail in a worker that has run nothing else.
            phase = "confirming"
            self._runner.pool.retire()
            confirm(best, True)
            for passing in filter(None, (each.passing for each in found.values())):
                confirm(passing, False)
            confirm(best, True)
            evidence = found
            if self._runner.settings.save:
                progress("saving", best.workload.id)
                planned, execution = self._run(fault, best)
                saved = self._runner.save(planned, execution, _like(fault, execution))
            interrupted = False
        finding = findings[best.workload.params]
        return Shrunk(self._as_case(best), best, finding, runs, evidence, saved, interrupted, self._untried)

    def _validate(self, rows: Sequence[Row]) -> list[Variant]:
        """Return the valid variants of these rows, without those that are too large or newly empty."""
        own = self._original.case.workload
        most = max(own.elements, _ALWAYS_AFFORDABLE)
        variants = self._planner.variants(self._original, rows)
        return [
            it for it in variants if it.workload.elements <= most and (own.empty or not it.workload.empty)
        ]

    def _affords(self, variant: Variant) -> bool:
        """Whether a variant fits a large case's memory budget. If it does, its memory is deducted.

        A variant with fewer elements may need more memory than the case, if it can't be checked in tiles.
        """
        if not is_large(self._original.case.workload) or variant.workload.elements <= _QUICK_ELEMENTS:
            return True
        most = min(self._budget, self._memory)
        if variant.workload.nbytes > most or (needed := self._memory_of(self._as_case(variant))) > most:
            self._untried += 1
            return False
        self._budget -= needed
        return True

    def _memory_of(self, planned: PlannedCase) -> int:
        tiled = self._planner.tiled_memory(planned) if is_large(planned.case.workload) else 0
        return replace(planned, tiled_memory=tiled).memory

    def _run(self, fault: Finding, variant: Variant) -> tuple[PlannedCase, Execution]:
        planned = self._as_case(variant)
        if fault.check in {Check.EXACT, Check.RANDOM} and fault.check in planned.checks:
            planned = replace(planned, checks=(fault.check,))
        execution = self._runner.run(planned, self._conditions(fault))
        self._runner.pool.take_output()  # discard it, or it would pile up
        return planned, execution

    def _conditions(self, fault: Finding) -> frozenset[Check]:
        """Return the conditions to run. A crash or a stray write may come from any, so it gets them all."""
        return (
            CONDITION_CHECKS & {fault.check, Check.REPEAT}
            if fault.check in OUTPUT_CHECKS
            else CONDITION_CHECKS
        )

    def _as_case(self, variant: Variant) -> PlannedCase:
        """Turn a variant into the case that a pinned row of it would give."""
        original, workload = self._original, variant.workload
        name = original.case.name.replace(original.case.workload.id, workload.id, 1)
        checks = (
            choose_checks(workload, original.implementation, fast=True) if original.implementation else ()
        )
        return replace(original, case=replace(original.case, name=name, workload=workload), checks=checks)


def _like(fault: Finding, execution: Execution) -> list[Finding]:
    return [each for each in execution.findings if (each.check, each.theme) == (fault.check, fault.theme)]


def _was_checked(check: Check, execution: Execution) -> bool:
    """Test whether the run could have failed this check. Not every workload has every value check."""
    return execution.complete and (check not in OUTPUT_CHECKS or check in execution.judged)
