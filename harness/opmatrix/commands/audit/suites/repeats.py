"""Finds the entries of target lists that repeat an earlier one on a host."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from opmatrix.commands.audit.suites import hardware, spelling
from opmatrix.commands.audit.suites.advice import advice
from opmatrix.commands.audit.suites.events import Count, Listing, Locate, Purpose, exact
from opmatrix.commands.audit.suites.meaning import SuiteTargetResolver
from opmatrix.commands.audit.suites.values import Spelled, Spot
from opmatrix.results.findings.finding import AuditFinding, Kind
from opmatrix.results.findings.wording import joined

Usage = list[tuple[str, Count]]
"""The tests that go through a list, and how often. The name is empty outside a test."""
Listings = Mapping[Listing, Usage]
_Pair = tuple[int, Spelled, Spelled]


@dataclass
class _RepeatedEntry:
    first: Spelled
    again: Spelled
    hosts: set[str] = field(default_factory=set)
    ignored: dict[str, str] = field(default_factory=dict)
    """The options that would tell the two apart if LLVM knew them, each with the target that has it."""
    usages: dict[tuple[Listing, int], Usage] = field(default_factory=dict)


def count_lists(listings: Iterable[Listing]) -> int:
    """Count the lists by their first entries, so that one that grows or is used twice counts once."""
    return len({each.entries[0].target.spot for each in listings if each.purpose is not Purpose.LOOKED_UP})


def repeats(listings: Listings, resolver: SuiteTargetResolver, locate: Locate) -> list[AuditFinding]:
    found: dict[tuple[Spot, str], _RepeatedEntry] = {}
    # How a list is used says more than how it was declared: a loop may skip an entry, or nothing may loop.
    used: dict[Spot, list[set[Spot]]] = {}
    for listing in listings:
        if listing.purpose is not Purpose.DECLARED:
            for spot in (spots := {entry.target.spot for entry in listing.entries}):
                used.setdefault(spot, []).append(spots)
    for listing, usage in listings.items():
        if listing.purpose in {Purpose.LOOKED_UP, Purpose.MARKED} or len(listing.entries) < 2:
            continue
        declared = listing.purpose is Purpose.DECLARED
        for host in resolver.hosts:
            for index, first, again in _pairs(listing, host, resolver):
                if declared and any(first.spot in spots for spots in used.get(again.spot, ())):
                    continue
                repeat = found.setdefault((again.spot, again.text), _RepeatedEntry(first, again))
                one, other = (resolver.of(each.text, host) for each in (repeat.first, again))
                if one.identity != other.identity:
                    continue  # here it repeats a third entry; the finding is about these two
                repeat.hosts.add(host)
                for option in dict.fromkeys(one.ignored + other.ignored):
                    if (option in one.ignored) != (option in other.ignored):
                        repeat.ignored[option] = (repeat.first if option in one.ignored else again).text
                repeat.usages[listing, index] = [] if declared else usage
    seen = Counter[tuple[str, str]]()
    findings = []
    for _, repeat in sorted(found.items()):
        subject = f"{repeat.again.spot.owner}: {repeat.again.text} repeats {repeat.first.text}"
        seen[repeat.again.spot.path, subject] += 1
        nth = seen[repeat.again.spot.path, subject]
        names = [name for name in resolver.hosts if name in repeat.hosts]
        findings.append(_finding(repeat, subject if nth == 1 else f"{subject} #{nth}", names, locate))
    return findings


def _pairs(listing: Listing, host: str, resolver: SuiteTargetResolver) -> Iterator[_Pair]:
    earlier: dict[object, Spelled] = {}
    for index, entry in enumerate(listing.entries):
        text, guards = entry.target.text, listing.guards | entry.target.guards
        if entry.rest is not None and hardware.admits(guards, resolver.hosts[host]):
            # An entry that is written twice is that one's repeat, whatever else it equals.
            written, meant = spelling.read(text) or text, resolver.of(text, host).identity
            keys = (written, entry.rest), (meant, entry.rest)
            if first := earlier.get(keys[0]) or earlier.get(keys[1]):
                yield index, first, entry.target
            for key in keys:
                earlier.setdefault(key, entry.target)


def _finding(repeat: _RepeatedEntry, subject: str, hosts: list[str], locate: Locate) -> AuditFinding:
    first, again = repeat.first, repeat.again
    is_row = all(listing.entries[index].rest for listing, index in repeat.usages)
    why, remedy = advice(first.text, again.text, repeat.ignored, is_row)
    usage = [each for usage in repeat.usages.values() for each in usage]
    return AuditFinding(
        Kind.REPEATED_TARGET,
        locate(again.spot),
        subject,
        f"{again.text!r} is a duplicate of {first.text!r} on {joined(hosts)}{why}",
        remedy,
        topic=again.text,
        targets=(again.text,),
        related=(locate(first.spot),),
        cases=exact(sum(times for _, times in usage)),
        ids=tuple(sorted({test for test, _ in usage if test})),
    )
