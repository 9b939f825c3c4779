"""Accounts for every selected case, and says why a run with no failed case still isn't green."""

from collections.abc import Mapping, Sequence

from opmatrix.plan.model import Plan, PlannedCase, Requirement, Status
from opmatrix.report.summary import counted
from opmatrix.verdict import Outcome

_EXECUTED = {Outcome.PASSED, Outcome.FAILED, Outcome.KNOWN_FAILURE}


def outcomes_of(cases: Sequence[PlannedCase], reported: Mapping[str, Outcome]) -> dict[str, Outcome]:
    """A duplicate counts as one only if the case that stands for it has run."""

    def outcome(planned: PlannedCase) -> Outcome:
        if planned.status is Status.RUN:
            return reported.get(planned.case.id, Outcome.NOT_RUN)
        if planned.stand_in and planned.stand_in.id not in reported:
            return Outcome.NOT_RUN
        return Outcome(planned.status)

    return {planned.case.id: outcome(planned) for planned in cases}


def shortfalls(
    outcomes: Mapping[str, Outcome], requirements: Sequence[Requirement], rerun: bool
) -> list[str]:
    """`rerun` is `--lf`, which may rightly leave a required target no case."""
    problems = []
    for requirement in requirements:
        own = [outcomes[each] for each in requirement.ids if each in outcomes]
        if count := own.count(Outcome.UNAVAILABLE):
            problem = f"it is unavailable for {counted(count, 'case')}"
        elif count := own.count(Outcome.NOT_RUN):
            problem = f"{counted(count, 'case')} of it didn't run"
        elif own and set(own) == {Outcome.UNSUPPORTED}:
            problem = "every case of it is unsupported"
        elif not own and requirement.explicit and not rerun:
            problem = "no case of it is selected"
        else:
            continue
        problems.append(f"{requirement.spelling} is required, but {problem}")
    if outcomes and not _EXECUTED.intersection(outcomes.values()):
        problems.append("no case was executed")
    return list(dict.fromkeys(problems))


def foreseen_shortfalls(plan: Plan) -> list[str]:
    """What `--require` would find if every case that can run did."""
    demanded = [each for each in plan.requirements if each.explicit]
    outcomes = outcomes_of(plan.cases, {each.case.id: Outcome.PASSED for each in plan.cases})
    return shortfalls(outcomes, demanded, rerun=False) if demanded else []
