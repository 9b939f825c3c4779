"""Accounts for hand-written tests, and says why a run with no failed test still isn't green."""

from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass
from functools import cached_property

from opmatrix.base.outcome import Outcome
from opmatrix.planning.marked.model import Entry, Roster
from opmatrix.planning.plan import Elsewhere, Requirement
from opmatrix.results.summary import counted, table

_COLUMNS = (
    *(Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED, Outcome.DUPLICATE, Outcome.UNAVAILABLE),
    *(Outcome.XFAILED, Outcome.UNCHECKED, Outcome.EXCLUDED, Outcome.NOT_RUN),
)
CHECKED = {Outcome.PASSED, Outcome.FAILED, Outcome.XFAILED}
RAN = CHECKED | {Outcome.UNCHECKED}
"""The outcomes of a test whose body ran."""
_PLACES = {Elsewhere.NOWHERE: "no job can run"}


@dataclass(frozen=True)
class Cases:
    """What the matrix cases of the same run did, since they too can make a run of tests green."""

    selected: bool = False
    in_other_shards: bool = False
    met: Set[str] = frozenset()
    """The required targets that executed a case, here or in another shard."""


@dataclass(frozen=True)
class Tally:
    roster: Roster
    outcomes: Mapping[str, str]
    """By node id, the `Outcome` of each test that pytest reported."""
    cases: Cases

    @property
    def idle(self) -> bool:
        """Whether this shard has nothing to execute because the other shards have it all."""
        running = {each.elsewhere for each in self.roster.entries if each.status is Outcome.RUN}
        others = Elsewhere.SHARD in running or self.cases.in_other_shards
        return bool(self.roster.entries) and others and None not in running and not self.cases.selected

    def met(self) -> set[str]:
        """The required targets that executed a test, here or in another shard."""
        return {each.spelling for each in self.roster.requirements if each.shared or self._executed(each)}

    def shortfalls(self, rerun: bool) -> list[str]:
        """Lists what is unmet. A `rerun` (`--lf`) may leave a required target with no test."""
        roster = self.roster
        problems = [
            f"{each.spelling} is required, but {problem}"
            for each in roster.requirements
            if (problem := self._unmet(each, rerun))
        ]
        ours = any(each.marked or roster.job or roster.shard for each in roster.entries)
        if ours and not (self._ended_as(RAN) or self.cases.selected or self.idle):
            problems.append("no test was executed")
        return list(dict.fromkeys(problems))

    def table(self) -> list[str]:
        tests = [(each.declared.spelling, self._outcome(each)) for each in self.roster.own if each.declared]
        return table(tests, _COLUMNS) if tests else []

    def remarks(self) -> list[str]:
        """Gives a line for each reason why some test didn't run."""
        own = self.roster.own
        reasons = {
            f"{each.declared.spelling}: {each.status}: {each.reason}": None
            for each in own
            if each.declared and not each.kept
        }
        skips = Counter(each.reason for each in own if each.status is Outcome.SKIPPED)
        places = Counter(each.elsewhere for each in self.roster.entries if each.elsewhere)
        return [
            *sorted(reasons),
            *(f"skipped {counted(count, 'test')}: {reason}" for reason, count in sorted(skips.items())),
            *(
                f"deselected {counted(count, 'test')} that {_PLACES.get(place, f'{place} have')}"
                for place, count in sorted(places.items())
            ),
            *([f"this shard {'has nothing that can run here' if own else 'is empty'}"] if self.idle else []),
        ]

    def _outcome(self, entry: Entry) -> Outcome:
        """A duplicate counts as one only if the test that runs in its place was executed."""
        if entry.status in {Outcome.UNAVAILABLE, Outcome.EXCLUDED}:
            return entry.status
        outcome = Outcome(self.outcomes.get(entry.stand_in or entry.id, Outcome.NOT_RUN))
        return entry.status if entry.stand_in and outcome in RAN else outcome

    def _executed(self, requirement: Requirement) -> bool:
        """An expected error has checked nothing, so it meets no requirement."""
        return bool(requirement.ids & self._checked)

    @cached_property
    def _checked(self) -> set[str]:
        return self._ended_as(CHECKED)

    def _ended_as(self, outcomes: Set[Outcome]) -> set[str]:
        return {it.id for it in self.roster.own if self.outcomes.get(it.stand_in or it.id) in outcomes}

    def _unmet(self, requirement: Requirement, rerun: bool) -> str:
        fates = Counter(each.status for each in self.roster.own if each.id in requirement.ids)
        if count := fates[Outcome.UNAVAILABLE]:
            return f"it is unavailable for {counted(count, 'test')}"
        if self._executed(requirement) or requirement.spelling in self.cases.met:
            return ""
        # If each shard left --matrix-require to the others, a target whose tests all skip would pass.
        if requirement.shared and not (
            requirement.explicit and (fates[Outcome.RUN] or fates[Outcome.DUPLICATE])
        ):
            return ""
        if not fates:
            return "no test of it is selected" if requirement.explicit and not rerun else ""
        if requirement.ids & self._ended_as({Outcome.UNCHECKED}):
            return "every test of it was skipped, or raised an expected error"
        return (
            "every test excludes it" if set(fates) == {Outcome.EXCLUDED} else "every test of it was skipped"
        )
