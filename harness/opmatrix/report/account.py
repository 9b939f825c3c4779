"""Accounts for every selected case, and says why a run with no failed case still isn't green."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from opmatrix.plan.model import Plan, PlannedCase, Requirement, Status
from opmatrix.report.summary import counted
from opmatrix.verdict import Outcome


@dataclass(frozen=True)
class Account:
    outcomes: Mapping[str, Outcome]
    """By id, for every selected case."""
    executed: Set[str]
    """The cases whose kernel was launched, and their duplicates. A known failure to build isn't one."""

    def shortfalls(self, requirements: Sequence[Requirement], rerun: bool = False) -> list[str]:
        """`rerun` is `--lf`, which may rightly leave a required target no case."""
        problems = [
            f"{each.spelling} is required, but {problem}"
            for each in requirements
            if (problem := self._unmet(each, rerun))
        ]
        if self.outcomes and not self.executed:
            problems.append("no case was executed")
        return list(dict.fromkeys(problems))

    def _unmet(self, requirement: Requirement, rerun: bool) -> str:
        own = [self.outcomes[each] for each in requirement.ids if each in self.outcomes]
        if not own:
            return "no case of it is selected" if requirement.explicit and not rerun else ""
        if count := own.count(Outcome.UNAVAILABLE):
            return f"it is unavailable for {counted(count, 'case')}"
        if count := own.count(Outcome.NOT_RUN):
            return f"{counted(count, 'case')} of it didn't run"
        if set(own) == {Outcome.UNSUPPORTED}:
            return "every case of it is unsupported"
        return "" if requirement.ids & self.executed else "no kernel of it was launched"


def account_for(cases: Sequence[PlannedCase], reported: Mapping[str, Outcome], launched: Set[str]) -> Account:
    """A duplicate counts as one only if the case that stands for it has run."""

    def outcome(planned: PlannedCase) -> Outcome:
        if planned.status is Status.RUN:
            return reported.get(planned.case.id, Outcome.NOT_RUN)
        if planned.stand_in and planned.stand_in.id not in reported:
            return Outcome.NOT_RUN
        return Outcome(planned.status)

    return Account(
        {each.case.id: outcome(each) for each in cases},
        {each.case.id for each in cases if (each.stand_in or each.case).id in launched},
    )


def foreseen_shortfalls(plan: Plan) -> list[str]:
    """What `--require` would find if every case that can run passed."""
    demanded = [each for each in plan.requirements if each.explicit]
    passed = {each.case.id: Outcome.PASSED for each in plan.cases if each.status is Status.RUN}
    return account_for(plan.cases, passed, passed.keys()).shortfalls(demanded) if demanded else []
