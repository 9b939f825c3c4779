"""The events that following a test records, from which the findings are made."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto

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


MODULE = "<module>"
Count = int | None
"""How many times something happens, or `None` if the source doesn't say."""
Event = tuple[Use | Listing, Count]


@dataclass(frozen=True)
class Trace:
    """The events of one test, or of a module's top-level code, including everything that it calls."""

    where: Spot
    lines: range
    cases: tuple[tuple[tuple[Use, ...], Count], ...]
    """The uses in each case that has targets of its own, with the number of cases like it."""
    listed: frozenset[str] = frozenset()
    """The targets that the test gets as parameters or in a loop."""

    @property
    def takes_unknown(self) -> bool:
        return any(use.how is UseKind.TAKES_UNKNOWN for uses, _ in self.cases for use in uses)


@dataclass(frozen=True)
class Reading:
    """Everything that was recorded in one file."""

    tests: tuple[Trace, ...]
    listings: tuple[tuple[Listing, Count, str], ...]
    """Each list with how often it is gone through, and by which test. The name is empty outside a test."""
    abandoned: tuple[Spot, ...]
    """The places of the code that was too long or too deep to follow to its end."""


def iterated(events: Iterable[Event]) -> frozenset[str]:
    listings = (each for each, _ in events if isinstance(each, Listing) and each.purpose is Purpose.ITERATED)
    return frozenset(entry.target.text for each in listings for entry in each.entries)


def merged(events: Iterable[Event]) -> list[Event]:
    """Add up the counts of equal events."""
    counts: dict[Use | Listing, Count] = {}
    for event, times in events:
        counts[event] = total(counts.get(event, 0), times)
    return list(counts.items())


def product(first: Count, second: Count) -> Count:
    return 0 if first == 0 else None if first is None or second is None else first * second


def total(first: Count, second: Count) -> Count:
    return None if first is None or second is None else first + second
