"""Audits the Python files of an existing suite."""

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.base.errors import Location
from opmatrix.commands.audit.suites import files
from opmatrix.commands.audit.suites.batches import read_all
from opmatrix.commands.audit.suites.defaults import CONSTANT, VARIABLE
from opmatrix.commands.audit.suites.events import MODULE, Listing, UseKind
from opmatrix.commands.audit.suites.meaning import SuiteTargetResolver
from opmatrix.commands.audit.suites.repeats import Usage, count_lists, repeats
from opmatrix.commands.audit.suites.unguarded import unguarded
from opmatrix.commands.audit.suites.values import Spot
from opmatrix.machine.host import Host
from opmatrix.results.findings.finding import AuditFinding, Kind


class Scan(NamedTuple):
    findings: list[AuditFinding]
    files: list[Path]
    """Every file that was examined, including the unreadable ones."""
    lists: int
    unjudged: list[str]
    """The tests that take targets from a list that can't be known."""
    defaults: list[str]
    """Where the default targets that tests took come from."""
    notes: list[str]
    """A message for each thing that the scan couldn't judge."""


def scan(paths: Sequence[Path], hosts: Mapping[str, Host], show: Callable[[Path], str]) -> Scan:
    found = files.find(paths, show)
    shown = functools.cache(lambda path: path if path == VARIABLE else show(Path(path)))

    def locate(spot: Spot) -> Location:
        return Location(shown(spot.path), spot.line or None)

    findings: list[AuditFinding] = []
    listings: dict[Listing, Usage] = defaultdict(list)
    tests, notes, unjudged = [], [], dict[str, None]()
    for path, reading in zip(found, read_all(found), strict=True):
        if isinstance(reading, files.UnreadableError):
            where = Location(show(path), reading.line)
            message = f"this file wasn't audited, because {reading.cause}"
            findings.append(AuditFinding(Kind.UNREADABLE, where, "file", message, reading.remedy))
            continue
        traces, abandoned = reading
        tests += traces
        notes += [f"{locate(it)}: {it.owner} is too involved to follow to its end" for it in abandoned]
    for test in tests:
        file, name = shown(test.where.path), test.where.owner
        test_id = "" if name == MODULE else f"{file}::{name.replace('.', '::')}"
        for event, times in test.events:
            if isinstance(event, Listing):
                listings[event].append((test_id, times))
            elif event.how is UseKind.TAKES_UNKNOWN:
                unjudged[test_id] = None
    with closing(Toolchain()) as toolchain:
        resolver = SuiteTargetResolver(toolchain, hosts)
        findings += filter(None, (unguarded(test, resolver, locate) for test in tests))
        findings += repeats(listings, resolver, locate)
    findings.sort(key=lambda each: (each.where.source, each.where.line or 0, each.kind))
    spots = (entry.target.spot for listing in listings for entry in listing.entries)
    defaults = sorted({shown(spot.path) for spot in spots if spot.owner in {VARIABLE, CONSTANT}})
    return Scan(findings, found, count_lists(listings), [*unjudged], defaults, [*resolver.notes, *notes])
