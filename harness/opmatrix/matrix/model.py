"""Cases, as plain data that pytest's process can hold without importing an operator."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from opmatrix.base.checks import Check, KnownFailure
from opmatrix.base.errors import Location
from opmatrix.machine.target import Target


class Numerous:
    """For a dataclass with slots of which a plan holds many. It pickles several times faster this way."""

    __slots__: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple([getattr(self, name) for name in self.__slots__])


@dataclass(frozen=True, slots=True)
class Workload(Numerous):
    """An operator with normalised parameters."""

    id: str
    op: str
    params: str
    """As JSON."""
    traits: tuple[tuple[str, str], ...]
    products: int
    """How many multiplications it takes."""
    elements: int
    """How many elements its tensors and a kernel's scratch space hold."""
    checks: tuple[Check, ...] = ()
    """Those that its kind of arithmetic has."""

    @property
    def dtype(self) -> str:
        return next(value for name, value in self.traits if name == "dtype")


class Variant(NamedTuple):
    """A workload that no matrix declares, with the shortest row that would."""

    workload: Workload
    row: Mapping[str, Any]
    """Without the parameters that have their defaults."""
    spelled: Mapping[str, Any]
    """The same, with one number where that will do for a list."""

    @property
    def params(self) -> dict[str, Any]:
        return dict(json.loads(self.workload.params))


@dataclass(frozen=True, slots=True)
class Declared:
    """A target as a matrix or the command line gives it."""

    target: Target
    spelling: str
    where: Location
    requires: frozenset[str] = frozenset()
    bundled: bool = False
    """A bundled matrix lists it: the user didn't ask for it."""


class HostTest(NamedTuple):
    """The part of a filter that only a host can answer. An empty one always holds."""

    archs: frozenset[str] = frozenset()
    versions: tuple[tuple[str, str], ...] = ()
    """Libraries, each with the specifier that its version must meet."""
    isas: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.archs or self.versions or self.isas)


class Exclusion(NamedTuple):
    when: HostTest
    reason: str
    where: Location


class Condition(NamedTuple):
    """On which hosts one declaration of a case holds."""

    requires: frozenset[str]
    unless: tuple[Exclusion, ...]


class Excuse(NamedTuple):
    """A known failure, and on which hosts it holds."""

    known: KnownFailure
    when: HostTest
    lifted: tuple[HostTest, ...]


@dataclass(frozen=True, slots=True)
class Case(Numerous):
    matrix: str
    name: str
    workload: Workload
    declared: Declared
    sources: tuple[Location, ...]
    suites: tuple[str, ...]
    pinned: bool
    conditions: tuple[Condition, ...]
    """A case that several suites declare runs if any of them allows it."""
    excuses: tuple[Excuse, ...]

    @property
    def id(self) -> str:
        return f"{matrix_id(self.matrix)}::{self.name}"


class Repeat(NamedTuple):
    """A second declaration of a case. The two are merged."""

    workload: str
    spelling: str
    cause: str
    """What stands twice: `target`, `row`, `suite` or a value of an axis."""
    first: Location
    again: Location


class Entry(NamedTuple):
    """An exclude, a known failure, or an exception to one."""

    role: str
    text: str
    """Its filter."""
    where: Location
    when: HostTest
    idle: str
    """Why it does nothing in this matrix, on any host."""
    fatal: bool
    """A run refuses the matrix for that."""
    known: KnownFailure | None


@dataclass(frozen=True)
class Expansion:
    cases: tuple[Case, ...]
    excluded: tuple[Exclusion, ...]
    """An entry for each case left out."""
    repeats: tuple[Repeat, ...] = ()
    entries: tuple[Entry, ...] = ()
    """Only a lenient expansion has these two."""


def matrix_id(name: str) -> str:
    return f"matrices/{name}.yaml"
