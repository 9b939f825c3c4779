"""The events that following a test records, from which the findings are made."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto

from opmatrix.base.errors import Location
from opmatrix.commands.audit.suites.hardware import Guards
from opmatrix.commands.audit.suites.values import Spelled, Spot, Value


class UseKind(IntEnum):
    """What a test does with a target."""

    RUNS = auto()
    ALLOCATES = auto()
    """It allocates memory on the target's device."""
    HANDS_ON = auto()
    """It passes the target to a function whose source isn't available."""
    BUILDS = auto()
    LISTS = auto()
    READS = auto()
    """It reads or saves the built code."""
    MENTIONS = auto()
    """It passes the target to a part of TVM that needs no hardware."""
    CONNECTS = auto()
    """It connects to another machine, which then runs the code."""
    TAKES_UNKNOWN = auto()
    """It takes its targets from a list that the source doesn't give."""


@dataclass(frozen=True, slots=True)
class Use:
    how: UseKind
    target: Spelled | None
    guards: Guards


class Purpose(Enum):
    """What the code does with a list of targets."""

    DECLARED = auto()
    ITERATED = auto()
    CALLED = auto()
    """The list is a run of calls that differ only in their target."""
    LOOKED_UP = auto()
    """The list is only searched, or is given to something that drops repeats by itself."""
    MARKED = auto()
    """The list is given to `matrix_targets`, which drops repeats too."""


@dataclass(frozen=True, slots=True)
class ListEntry:
    target: Spelled
    rest: tuple[Value, ...] | None
    """The other columns of the target's row, or `None` if they can't be compared."""


@dataclass(frozen=True, slots=True)
class Listing:
    purpose: Purpose
    entries: tuple[ListEntry, ...]
    guards: Guards


Locate = Callable[[Spot], Location]
MODULE = "<module>"
Count = float
"""How many times something happens. It is `MANY` if the source doesn't say, and so are its sums."""
MANY = math.inf
Event = tuple[Use | Listing, Count]


@dataclass(frozen=True)
class Trace:
    """The events of one test, or of a module's code outside its tests, and of all that it calls."""

    where: Spot
    lines: range
    cases: list[tuple[list[Event], Count]]
    """The events of each case that has targets of its own, with the number of cases like it."""

    @property
    def events(self) -> list[Event]:
        return [event for events, _ in self.cases for event in events]


def uses_in(events: Iterable[Event]) -> list[Use]:
    return [each for each, _ in events if isinstance(each, Use)]


def iterated(events: Iterable[Event]) -> frozenset[str]:
    listings = (each for each, _ in events if isinstance(each, Listing) and each.purpose is Purpose.ITERATED)
    return frozenset(entry.target.text for each in listings for entry in each.entries)


def merged(events: Iterable[Event]) -> list[Event]:
    """Add up the counts of equal events."""
    counts: dict[Use | Listing, Count] = {}
    for event, times in events:
        counts[event] = counts.get(event, 0) + times
    return list(counts.items())


def exact(count: Count) -> int | None:
    return int(count) if 0 < count < MANY else None
