"""Gives each piece of work, on each resolved target, to one CI job."""

from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from opmatrix.base.outcome import Outcome
from opmatrix.machine.target import Resolved
from opmatrix.matrix.model import Declared, Exclusion
from opmatrix.planning.plan import Elsewhere, Mode, PlannedCase, activity

_Item = TypeVar("_Item")
_BEST_FIRST = (Outcome.RUN, Outcome.EMULATE, Outcome.COMPILE)
LineUp = Mapping[str, str]
"""The jobs of one pipeline run, each with its mode."""


@dataclass(frozen=True, slots=True)
class Bid(Generic[_Item]):
    """A job has this item among its matrices or tests."""

    job: str
    item: _Item
    work: Hashable
    """What the item does, apart from its target."""
    resolved: Resolved
    """On the job's host."""
    listed: bool
    """The job lists the target."""
    fast: bool = True
    """Fast mode has it."""
    declined: bool = False
    """This job's kernel wouldn't take it."""


@dataclass(frozen=True)
class Division:
    """Cases are as each job's host would run them."""

    offered: Sequence[Bid[PlannedCase]]
    """Every case of each job's matrices that isn't excluded on its host."""
    excluded: Mapping[str, Mapping[str, Exclusion]]
    """By job and case id."""
    listed: Mapping[str, Mapping[str, Declared]]
    """By job and identity: the targets that a job lists."""

    def granted(self, line_up: LineUp) -> list[Bid[PlannedCase]]:
        """A job can't win a case that its own mode leaves out."""
        present = (bid for bid in self.offered if bid.job in line_up)
        return assign([bid for bid in present if bid.fast or line_up[bid.job] == Mode.FULL])

    def share(self, job: str, line_ups: Iterable[LineUp]) -> dict[str, PlannedCase]:
        """A run doesn't know which of these it is part of, so it takes what any of them gives it."""
        bids = (bid for each in line_ups for bid in self.granted(each))
        return {bid.item.case.id: bid.item for bid in bids if bid.job == job}

    def elsewhere(self, job: str, share: Container[str]) -> dict[str, Elsewhere]:
        """A job that can run a case loses it only to one that runs the same code."""
        able = {bid.item.case.id for bid in self.offered if not bid.resolved.unavailable}
        ids = (bid.item.case.id for bid in self.offered if bid.job == job)
        return {it: Elsewhere.JOB if it in able else Elsewhere.NOWHERE for it in ids if it not in share}


def assign(bids: Sequence[Bid[_Item]]) -> list[Bid[_Item]]:
    """The bids that are granted. Native beats emulated, which beats compiled, and ties go to the first.

    Listing a target takes it from no other job, so it is the way to overlap.
    """
    able = [bid for bid in bids if not bid.resolved.unavailable]
    winners: dict[Hashable, str] = {}
    for bid in sorted(able, key=lambda each: (each.declined, rank(each.resolved))):
        winners.setdefault((bid.work, bid.resolved.identity), bid.job)
    return [bid for bid in able if bid.listed or winners[bid.work, bid.resolved.identity] == bid.job]


def rank(resolved: Resolved) -> int:
    """Lower is better."""
    return len(_BEST_FIRST) if resolved.unavailable else _BEST_FIRST.index(activity(resolved)[0])
