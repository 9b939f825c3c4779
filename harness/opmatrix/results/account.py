"""Accounts for every selected case, and says why a run with no failed case still isn't green."""

from collections.abc import Iterator, Mapping, Sequence, Set

from opmatrix.base.outcome import Outcome
from opmatrix.planning.plan import Plan, PlannedCase, Requirement
from opmatrix.results.records import CaseResult
from opmatrix.results.result import identifying_fields
from opmatrix.results.summary import counted


class Account:
    def __init__(
        self, cases: Sequence[PlannedCase], reported: Mapping[str, Outcome], executed: Set[str]
    ) -> None:
        """`reported` and `executed` hold the ids of the cases that workers ran. Duplicates follow those."""
        ran_as = {each.case.id: (each.stand_in or each.case).id for each in cases}
        self.outcomes = {each.case.id: _outcome(each, reported.get(ran_as[each.case.id])) for each in cases}
        self.executed = {name for name, it in ran_as.items() if it in executed}
        self.only_compiled = {name for name, it in ran_as.items() if reported.get(it) is Outcome.COMPILED}

    def shortfalls(
        self, requirements: Sequence[Requirement], rerun: bool = False, idle: bool = False
    ) -> list[str]:
        """Lists what is unmet. A `rerun` (`--lf`) may skip a target, and an `idle` shard may run nothing."""
        problems = [
            f"{each.spelling} is required, but {problem}"
            for each in requirements
            if (problem := self._unmet(each, rerun))
        ]
        if self.outcomes and not (self.executed or idle):
            problems.append("no case was executed")
        return list(dict.fromkeys(problems))

    def _unmet(self, requirement: Requirement, rerun: bool) -> str:
        own = [self.outcomes[each] for each in requirement.ids if each in self.outcomes]
        if requirement.shared and set(own) <= {Outcome.UNSUPPORTED}:
            return ""
        if not own:
            return "no case of it is selected" if requirement.explicit and not rerun else ""
        if count := own.count(Outcome.UNAVAILABLE):
            return f"it is unavailable for {counted(count, 'case')}"
        if count := len(requirement.ids & self.only_compiled):
            return f"it is only compiled, not executed, for {counted(count, 'case')}"
        if count := own.count(Outcome.NOT_RUN):
            return f"{counted(count, 'case')} of it didn't run"
        if set(own) == {Outcome.UNSUPPORTED}:
            return "every case of it is unsupported"
        if requirement.shared or requirement.ids & self.executed:
            return ""
        if Outcome.KNOWN_FAILURE in own:
            return "its cases are known failures that checked no value, so none counts as executed"
        return "no kernel of it was launched"


def all_results(cases: Sequence[PlannedCase], reported: Mapping[str, CaseResult]) -> Iterator[CaseResult]:
    """Yields a result for each case: the one that a worker reported, or else one that says why none did."""
    for planned in cases:
        ran = reported.get((planned.stand_in or planned.case).id)
        if ran and planned.status.active:
            yield ran
            continue
        outcome = _outcome(planned, ran.outcome if ran else None)
        reason = ran.reason if ran and outcome is Outcome.UNSUPPORTED else planned.reason
        yield CaseResult(
            **identifying_fields(planned),
            outcome=outcome,
            reason="" if outcome is Outcome.NOT_RUN else reason,
            duplicate_of=ran.id if ran and outcome is Outcome.DUPLICATE else None,
        )


def foreseen_shortfalls(plan: Plan) -> list[str]:
    """Lists what `--require` would find unmet if every case that can run passed."""
    if not (demanded := [each for each in plan.requirements if each.explicit]):
        return []
    best = {
        each.case.id: Outcome.COMPILED if each.status is Outcome.COMPILE else Outcome.PASSED
        for each in plan.cases
        if each.status.active
    }
    executed = {name for name, outcome in best.items() if outcome is Outcome.PASSED}
    return Account(plan.cases, best, executed).shortfalls(demanded, idle=plan.idle)


def _outcome(planned: PlannedCase, reported: Outcome | None) -> Outcome:
    """`reported` is the case's outcome or, for a duplicate, that of the case which ran in its place."""
    if reported is None:
        return Outcome.NOT_RUN if planned.status.active or planned.stand_in else planned.status
    return reported if planned.status.active or reported is Outcome.UNSUPPORTED else planned.status
