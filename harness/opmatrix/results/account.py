"""Accounts for every selected case, and says why a run with no failed case still isn't green."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from opmatrix.planning.plan import Plan, PlannedCase, Requirement, Status
from opmatrix.results.result import Result
from opmatrix.results.summary import counted
from opmatrix.results.verdict import Outcome


@dataclass(frozen=True)
class Account:
    results: Mapping[str, Result]
    """By id, for every selected case."""
    executed: Set[str]
    """The cases whose kernel was launched and checked, and their duplicates."""
    only_compiled: Set[str]
    """The cases that this host can't execute after it has compiled them, and their duplicates."""

    def shortfalls(
        self, requirements: Sequence[Requirement], rerun: bool = False, idle: bool = False
    ) -> list[str]:
        """`rerun` is `--lf`, which may rightly leave a required target no case. `idle` is the plan's."""
        problems = [
            f"{each.spelling} is required, but {problem}"
            for each in requirements
            if (problem := self._unmet(each, rerun))
        ]
        if self.results and not (self.executed or idle):
            problems.append("no case was executed")
        return list(dict.fromkeys(problems))

    def _unmet(self, requirement: Requirement, rerun: bool) -> str:
        own = [self.results[each].outcome for each in requirement.ids if each in self.results]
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


def account_for(cases: Sequence[PlannedCase], reported: Mapping[str, Result]) -> Account:
    """A duplicate counts as one only if the case that stands for it has run."""

    def result(planned: PlannedCase) -> Result:
        standing = reported.get((planned.stand_in or planned.case).id)
        if not standing and (planned.status.active or planned.stand_in):
            return Result(planned.case.id, Outcome.NOT_RUN)
        if standing and planned.status.active:
            return standing
        if standing and standing.outcome is Outcome.UNSUPPORTED:
            return Result(planned.case.id, Outcome.UNSUPPORTED, standing.reason)
        stand_in = planned.stand_in.id if planned.stand_in else None
        return Result(planned.case.id, Outcome(planned.status), planned.reason, duplicate_of=stand_in)

    ended = {each.case.id: reported.get((each.stand_in or each.case).id) for each in cases}
    return Account(
        {each.case.id: result(each) for each in cases},
        {name for name, each in ended.items() if each and each.executed},
        {name for name, each in ended.items() if each and each.outcome is Outcome.COMPILED},
    )


def foreseen_shortfalls(plan: Plan) -> list[str]:
    """What `--require` would find if every case that can run passed."""
    if not (demanded := [each for each in plan.requirements if each.explicit]):
        return []
    best = {
        each.case.id: Result(each.case.id, Outcome.COMPILED)
        if each.status is Status.COMPILE
        else Result(each.case.id, Outcome.PASSED, executed=True)
        for each in plan.cases
        if each.status.active
    }
    return account_for(plan.cases, best).shortfalls(demanded, idle=plan.idle)
