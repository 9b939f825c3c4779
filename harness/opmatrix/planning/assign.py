"""Gives each case and each marked test, on each resolved target, to one CI job."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic

from opmatrix.base.outcome import Outcome
from opmatrix.machine.target import Resolved
from opmatrix.matrix.model import Declared, Exclusion
from opmatrix.planning.plan import Absence, Elsewhere, Mode, Omitted, Planned, PlannedCase, activity

_BEST_FIRST = (Outcome.RUN, Outcome.EMULATE, Outcome.COMPILE)
LineUp = Mapping[str, str]
"""The names of the jobs of one pipeline run, each with its mode."""


@dataclass(frozen=True, slots=True)
class Bid(Generic[Planned]):
    """A job's offer to run one of the cases of its matrices, or one of its tests."""

    job: str
    item: Planned
    """The case or test as the job's host would run it."""
    work: Hashable
    """Bids compete if this is equal and their targets resolve to the same code."""
    listed: bool
    """Whether the job gets the item even if another job wins it, as when it lists the target."""
    fast: bool = True
    """Whether fast mode has the item."""

    @property
    def resolved(self) -> Resolved:
        return self.item.resolved


@dataclass(frozen=True)
class Division:
    """All jobs' bids for the cases of some matrices."""

    offered: Sequence[Bid[PlannedCase]]
    """A bid for each case of each job's matrices that isn't excluded on that job's host."""
    excluded: Mapping[str, Mapping[str, Exclusion]]
    """For each job, the ids of the cases that are excluded on its host, each with the entry that does it."""
    listed: Mapping[str, Mapping[str, Declared]]
    """The targets that each job lists, by their identities."""

    def granted(self, line_up: LineUp) -> list[Bid[PlannedCase]]:
        """Returns the winning bids of one pipeline run. A job can't win a case that its mode leaves out."""
        present = (bid for bid in self.offered if bid.job in line_up)
        return assign([bid for bid in present if bid.fast or line_up[bid.job] == Mode.FULL])

    def share(self, job: str, line_ups: Iterable[LineUp]) -> dict[str, PlannedCase]:
        """Returns by id the cases that the job wins in any of these runs, since it may be part of any."""
        bids = (bid for each in line_ups for bid in self.granted(each))
        return {bid.item.id: bid.item for bid in bids if bid.job == job}

    def elsewhere(self, job: str, share: Container[str]) -> dict[str, Elsewhere]:
        """Says, for each of the job's cases outside its share, whether any job can run it."""
        able = {bid.item.id for bid in self.offered if not bid.resolved.unavailable}
        ids = (bid.item.id for bid in self.offered if bid.job == job)
        return {it: Elsewhere.JOB if it in able else Elsewhere.NOWHERE for it in ids if it not in share}

    def given_away(self, job: str, line_ups: Iterable[LineUp]) -> Iterator[Omitted]:
        """Yields the cases that the job bids for and wins in none of these runs, with the jobs that do."""
        owners: dict[Hashable, dict[str, None]] = defaultdict(dict)
        for bid in (bid for each in line_ups for bid in self.granted(each)):
            owners[bid.item.id][bid.job] = owners[bid.work, bid.resolved.identity][bid.job] = None
        able: dict[str, list[str]] = defaultdict(list)
        for bid in (bid for bid in self.offered if not bid.resolved.unavailable):
            able[bid.item.id].append(bid.job)
        for bid in (bid for bid in self.offered if bid.job == job and job not in owners[bid.item.id]):
            absence, id = Absence.OTHER_JOB, bid.item.id
            if winners := owners[id]:
                reason = f"the job {' or '.join(winners)} has it"
            elif winners := owners[bid.work, bid.resolved.identity]:
                reason = f"the job {' or '.join(winners)} runs the same code under another target"
            elif able[id]:
                reason = f"the job {' or '.join(able[id])} can run it, but not in this job's pipeline runs"
            else:
                absence = Absence.NO_JOB
                reason = f"no job can run it; on this job's host: {bid.resolved.unavailable}"
            yield Omitted.of(bid.item.case, absence, reason)


def assign(bids: Sequence[Bid[Planned]]) -> list[Bid[Planned]]:
    """Returns the bids that are granted: the best of those that compete, and every listed one.

    A job whose kernel takes the case is best. Then native beats emulated, which beats compiled only, and
    ties go to the first bid.
    """
    able = [bid for bid in bids if not bid.resolved.unavailable]
    winners: dict[Hashable, str] = {}
    for bid in sorted(able, key=lambda each: (each.item.status is Outcome.UNSUPPORTED, rank(each.resolved))):
        winners.setdefault((bid.work, bid.resolved.identity), bid.job)
    return [bid for bid in able if bid.listed or winners[bid.work, bid.resolved.identity] == bid.job]


def rank(resolved: Resolved) -> int:
    """Says how well a host runs a target: 0 for natively, then emulated, compiled only, and not at all."""
    return len(_BEST_FIRST) if resolved.unavailable else _BEST_FIRST.index(activity(resolved)[0])
