"""Accounts for every selected case or test, and says why a run with no failure still isn't green."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence

from opmatrix.base.outcome import Outcome
from opmatrix.planning.plan import Plan, Planned, PlannedCase, Requirement
from opmatrix.results.records import CaseResult
from opmatrix.results.result import identifying_fields
from opmatrix.results.summary import counted

_NEVER_STARTED = {Outcome.UNAVAILABLE, Outcome.UNSUPPORTED, Outcome.EXCLUDED}
_NOT_TRIED = {Outcome.UNSUPPORTED, Outcome.SKIPPED, Outcome.NOT_RUN}
_NEVER_ALLOWED = {
    Outcome.UNAVAILABLE: "it is unavailable for {}",
    Outcome.COMPILED: "it is only compiled, not executed, for {}",
    Outcome.NOT_RUN: "{} of it didn't run",
}
"""One of these outcomes fails a required target, whatever its other cases or tests did."""
_NONE_EXECUTED = {"case": "no kernel of it was launched", "test": "every test of it was skipped"}


class Account:
    """What became of a run's cases, or of its hand-written tests. A duplicate shares its stand-in's fate."""

    def __init__(
        self, noun: str, planned: Sequence[Planned], reported: Mapping[str, Outcome], executed: Container[str]
    ) -> None:
        """`noun` is `case` or `test`. `executed` holds the ids of those whose code ran and was checked."""
        self._noun = noun
        self._outcomes = {each.id: _ending(each, reported) for each in planned}
        self._executed = {each.id for each in planned if (each.stand_in or each.id) in executed}

    def met(self, requirements: Sequence[Requirement]) -> set[str]:
        """Returns the required targets that executed something here, or have something in another shard."""
        return {each.spelling for each in requirements if each.shared or each.ids & self._executed}

    def shortfalls(
        self, requirements: Sequence[Requirement], met_beside: Container[str], rerun: bool, owes_one: bool
    ) -> list[str]:
        """Lists the requirements that are unmet.

        Either a case or a hand-written test can meet a requirement, so `met_beside` has the targets that the
        run's other account has met. A `rerun` (`--lf`) may leave a target out. If `owes_one` is true, at
        least one case or test must have executed.
        """
        problems = [
            f"{each.spelling} is required, but {problem}"
            for each in requirements
            if (problem := self._unmet(each, each.spelling in met_beside, rerun))
        ]
        if owes_one and not self._executed:
            problems.append(f"no {self._noun} was executed")
        return list(dict.fromkeys(problems))

    def _unmet(self, requirement: Requirement, met_beside: bool, rerun: bool) -> str:
        own = Counter(self._outcomes[each] for each in requirement.ids if each in self._outcomes)
        for outcome, problem in _NEVER_ALLOWED.items():
            if own[outcome]:
                return problem.format(counted(own[outcome], self._noun))
        if met_beside or self.met([requirement]):
            return ""
        if not own:
            return f"no {self._noun} of it is selected" if requirement.explicit and not rerun else ""
        if set(own) == {Outcome.UNSUPPORTED}:
            return "every case of it is unsupported"
        if set(own) == {Outcome.EXCLUDED}:
            return "every test excludes it"
        if own[Outcome.KNOWN_FAILURE]:
            return "its cases are known failures that checked no value, so none counts as executed"
        return _NONE_EXECUTED[self._noun] + ", or raised an expected error" * bool(own[Outcome.UNCHECKED])


def outcome_of(planned: Planned, reported: Mapping[str, Outcome]) -> Outcome:
    """Returns the outcome of a case or test. It counts as a duplicate only if its stand-in was tried."""
    outcome = _ending(planned, reported)
    return Outcome.DUPLICATE if planned.stand_in and outcome not in _NOT_TRIED else outcome


def all_results(cases: Sequence[PlannedCase], reported: Mapping[str, CaseResult]) -> Iterator[CaseResult]:
    """Yields a result for each case: the one that a worker reported, or else one that says why none did."""
    outcomes = {name: each.outcome for name, each in reported.items()}
    for planned in cases:
        ran = reported.get(planned.stand_in or planned.id)
        if ran and planned.status.active:
            yield ran
            continue
        outcome = outcome_of(planned, outcomes)
        reason = ran.reason if ran and outcome is Outcome.UNSUPPORTED else planned.reason
        yield CaseResult(
            **identifying_fields(planned),
            outcome=outcome,
            reason="" if outcome is Outcome.NOT_RUN else reason,
            explored=planned.case.explored,
            duplicate_of=planned.stand_in if outcome is Outcome.DUPLICATE else None,
        )


def foreseen_shortfalls(plan: Plan) -> list[str]:
    """Lists what `--require` would find unmet if every case that can run passed."""
    if not (demanded := [each for each in plan.requirements if each.explicit]):
        return []
    best = {
        it.id: Outcome.PASSED if it.status.executes else Outcome.COMPILED
        for it in plan.cases
        if it.status.active
    }
    account = Account("case", plan.cases, best, {each.id for each in plan.cases if each.status.executes})
    return account.shortfalls(demanded, (), rerun=False, owes_one=bool(plan.cases) and not plan.idle)


def _ending(planned: Planned, reported: Mapping[str, Outcome]) -> Outcome:
    """Returns how a case or test ended or, for a duplicate, how its stand-in did."""
    if planned.status in _NEVER_STARTED:
        return planned.status
    return reported.get(planned.stand_in or planned.id, Outcome.NOT_RUN)
