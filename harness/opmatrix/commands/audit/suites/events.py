"""What following a test leaves to be judged."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum, auto

from opmatrix.commands.audit.suites.hardware import Guards
from opmatrix.commands.audit.suites.values import Spelled, Spot, Value


class UseKind(IntEnum):
    RUNS = auto()
    ALLOCATES = auto()
    """On the target's device."""
    HANDS_ON = auto()
    """To a function whose source isn't at hand."""
    BUILDS = auto()
    LISTS = auto()
    READS = auto()
    """The built code, or saves it."""
    MENTIONS = auto()
    """To a part of TVM that needs no hardware."""
    CONNECTS = auto()
    """To another machine, which then runs the code."""


@dataclass(frozen=True, slots=True)
class Use:
    how: UseKind
    target: Spelled | None
    guards: Guards


class Purpose(Enum):
    DECLARED = auto()
    ITERATED = auto()
    LOOKED_UP = auto()
    """Only searched, or given to something that drops repeats by itself."""
    MARKED = auto()
    """Given to `matrix_targets`, which drops repeats too."""


@dataclass(frozen=True, slots=True)
class ListEntry:
    target: Spelled
    rest: tuple[Value, ...] | None
    """The other columns of its row. None if they can't be compared."""


@dataclass(frozen=True, slots=True)
class Listing:
    purpose: Purpose
    entries: tuple[ListEntry, ...]
    guards: Guards


MODULE = "<module>"
Count = int | None
"""None if the source doesn't say."""
Events = dict[Use | Listing, Count]


@dataclass(frozen=True)
class Trace:
    """One test, or a module's own code, with everything that it calls."""

    where: Spot
    lines: range
    cases: tuple[tuple[tuple[Use, ...], Count], ...]
    """The uses in each case that has its own targets, and how many cases are like it."""
    parametrized: frozenset[str] = frozenset()
    """The targets that come as its parameters."""
    looped: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Reading:
    """One file."""

    tests: tuple[Trace, ...]
    listings: Mapping[Listing, Count]
    abandoned: tuple[Spot, ...]
    """Code that was too long or too deep to follow to its end."""


def iterated(events: Iterable[Use | Listing]) -> frozenset[str]:
    listings = (each for each in events if isinstance(each, Listing) and each.purpose is Purpose.ITERATED)
    return frozenset(entry.target.text for each in listings for entry in each.entries)


def product(first: Count, second: Count) -> Count:
    return None if first is None or second is None else first * second


def total(first: Count, second: Count) -> Count:
    return None if first is None or second is None else first + second
