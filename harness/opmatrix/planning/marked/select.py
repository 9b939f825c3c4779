"""Places tests on a host, dedupes them, and divides them among jobs and shards."""

from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace

from opmatrix.base.outcome import Outcome
from opmatrix.machine.host import Host
from opmatrix.machine.target import Resolved, Target
from opmatrix.matrix.model import Declared
from opmatrix.planning.assign import Bid, assign
from opmatrix.planning.marked.conditions import Condition
from opmatrix.planning.marked.model import Entry
from opmatrix.planning.plan import Elsewhere, Shard
from opmatrix.planning.shard import shard_by_name


@dataclass(frozen=True)
class Machine:
    """This one, or the one that a job promises."""

    host: Host
    resolve: Callable[[Declared], Resolved]
    unmet: Callable[[Condition], str]

    def lacks(self, entry: Entry) -> str:
        return next(filter(None, map(self.unmet, entry.conditions)), "")


@dataclass(frozen=True)
class Bidder:
    job: str
    machine: Machine
    covers: Callable[[str], bool]
    """Whether a file is among the job's tests."""
    listed: Set[str]
    """The identities of the job's own targets."""


def place(entry: Entry, machine: Machine) -> Entry:
    if entry.status is Outcome.EXCLUDED:
        return entry
    if entry.declared:
        resolved = machine.resolve(entry.declared)
        entry = replace(entry, identity=resolved.identity)
        if resolved.unavailable:
            return replace(entry, status=Outcome.UNAVAILABLE, reason=resolved.unavailable)
    cause = machine.lacks(entry)
    return replace(entry, status=Outcome.SKIPPED, reason=cause) if cause else entry


def dedupe(entries: Sequence[Entry]) -> list[Entry]:
    """Of one test's targets that are the same code, one runs. Filters have had their say by now."""
    result = list(entries)
    first: dict[tuple[int, str], tuple[str, str]] = {}
    for index, entry in sorted(enumerate(entries), key=lambda each: each[1].preference):
        if not entry.declared or entry.status is not Outcome.RUN or entry.elsewhere:
            continue
        if twin := first.get((entry.work, entry.identity)):
            reason = f"the same code as {twin[1]}, which runs in its place"
            result[index] = replace(entry, status=Outcome.DUPLICATE, reason=reason, stand_in=twin[0])
        else:
            first[entry.work, entry.identity] = entry.id, entry.declared.spelling
    return result


def take_shard(entries: Sequence[Entry], shard: Shard | None) -> list[Entry]:
    return [
        replace(each, elsewhere=Elsewhere.SHARD)
        if shard and not each.elsewhere and shard_by_name(each.name, shard.total) != shard.number
        else each
        for each in entries
    ]


def take_share(entries: Sequence[Entry], bidders: Sequence[Bidder], job: str) -> list[Entry]:
    """A marked test goes to one job for each distinct target, and any other to all that list it."""
    jobs: list[set[str]] = [set() for _ in entries]
    bids = []
    for bidder in bidders:
        for index, entry in enumerate(entries):
            if not bidder.covers(entry.file):
                continue
            if not entry.marked or entry.status is Outcome.EXCLUDED:
                jobs[index].add(bidder.job)
            elif not bidder.machine.lacks(entry):
                resolved = _on(bidder.machine, entry)
                work = entry.work, entry.conditions
                bids.append(Bid(bidder.job, index, work, resolved, resolved.identity in bidder.listed))
    takers: dict[int, set[str]] = defaultdict(set)
    for bid in assign(bids):
        jobs[bid.item].add(bid.job)
        takers[entries[bid.item].work].add(bid.job)
    able = {bid.item for bid in bids if not bid.resolved.unavailable}
    return [
        entry
        if job in jobs[index]
        else replace(
            entry,
            elsewhere=Elsewhere.JOB if jobs[index] or index in able else Elsewhere.NOWHERE,
            ceded_to=tuple(sorted((jobs[index] or takers[entry.work]) - {job})) if index in able else (),
        )
        for index, entry in enumerate(entries)
    ]


def _on(machine: Machine, entry: Entry) -> Resolved:
    """A test with no target is the host's own code, so it runs once for each kind of host."""
    if entry.declared:
        return machine.resolve(entry.declared)
    return Resolved(Target(""), machine.host.arch, identity=f"{machine.host.arch} {machine.host.os}")
