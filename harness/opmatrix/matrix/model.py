"""Cases, as plain data that pytest's process can hold without importing an operator."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from opmatrix.base.checks import Check, KnownFailure
from opmatrix.base.errors import Location
from opmatrix.base.numerics import Declaration
from opmatrix.machine.target import Target

EXPLORED = "(explored)"
"""The suite name that explored cases get, so that `pytest -k explored` selects them."""


class Numerous:
    """A base for the slotted dataclasses of which a plan holds many. It makes pickling them faster."""

    __slots__: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple([getattr(self, name) for name in self.__slots__])


@dataclass(frozen=True, slots=True)
class Workload(Numerous):
    """An operator with normalised parameters."""

    id: str
    op: str
    params: str
    """The parameters as JSON."""
    traits: tuple[tuple[str, str], ...]
    products: int
    """How many multiplications the workload takes."""
    elements: int
    """How many elements its tensors and a kernel's scratch space hold."""
    checks: tuple[Check, ...] = ()
    """The checks that its kind of arithmetic allows."""
    nbytes: int = 0
    """How many bytes its tensors hold."""
    empty: bool = False
    """Whether one of its tensors has no elements."""
    derived_in: str = ""
    """The module that registers its operator, if its bound is derived from the reference."""

    @property
    def dtype(self) -> str:
        return next(value for name, value in self.traits if name == "dtype")


class Variant(NamedTuple):
    """A workload that no matrix declares, with the shortest row that would declare it."""

    workload: Workload
    row: Mapping[str, Any]
    """Its parameters, without those that have their default values."""
    spelled: Mapping[str, Any]
    """The row as a user would write it, with one number in place of a list where that means the same."""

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
    """Whether a bundled matrix lists it, so that the user didn't ask for it."""
    optional: bool = False
    """Whether a job takes it only if the job's `libraries` lists its backend."""


class HostTest(NamedTuple):
    """The part of a filter that only a host can answer. An empty one always holds."""

    archs: frozenset[str] = frozenset()
    versions: tuple[tuple[str, str], ...] = ()
    """Libraries, each with the specifier that its version must meet."""
    isas: frozenset[str] = frozenset()
    features: frozenset[str] = frozenset()
    """CPU features, of which the machine that runs the code must have one."""

    def __bool__(self) -> bool:
        return bool(self.archs or self.versions or self.isas or self.features)


class Exclusion(NamedTuple):
    when: HostTest
    reason: str
    where: Location

    def sentence(self, cases: str) -> str:
        return f"{self.where} excludes {cases}{self.reason and f': {self.reason}'}"


class ExcludedCase(NamedTuple):
    """A case that an exclude removes on every host."""

    exclusion: Exclusion
    name: str = ""
    """The name that the case would have. It is empty if the operator refuses the workload."""
    suites: tuple[str, ...] = ()
    spelling: str = ""


class Condition(NamedTuple):
    """What one declaration of a case asks of the host: CPU features, and that no exclude applies there."""

    requires: frozenset[str]
    unless: tuple[Exclusion, ...]


class Excuse(NamedTuple):
    """A known failure or numerics. It applies on a host that meets all of `when` and none of `lifted`."""

    said: KnownFailure | Declaration
    when: tuple[HostTest, ...]
    lifted: tuple[HostTest, ...]


@dataclass(frozen=True, slots=True)
class Case(Numerous):
    """One workload of a matrix on one declared target. It is the same on every host."""

    matrix: str
    name: str
    workload: Workload
    declared: Declared
    sources: tuple[Location, ...]
    suites: tuple[str, ...]
    pinned: bool
    conditions: tuple[Condition, ...]
    """One condition for each declaration of the case. The case runs if the host meets any of them."""
    excuses: tuple[Excuse, ...]

    @property
    def id(self) -> str:
        return f"{matrix_id(self.matrix)}::{self.name}"

    @property
    def explored(self) -> bool:
        return EXPLORED in self.suites


class Repeat(NamedTuple):
    """A second declaration of a case. The two are merged."""

    workload: str
    spelling: str
    cause: str
    """What is written twice: `target`, `row`, `suite` or a value of an axis."""
    first: Location
    again: Location


class FilterEntry(NamedTuple):
    """An exclude, a known failure, a declaration of numerics, or an exception to one."""

    role: str
    text: str
    """Its filter, as a matrix would write it."""
    where: Location
    when: HostTest
    idle: str
    """The reason why the entry has no effect in this matrix on any host. It is empty if the entry has one."""
    fatal: bool
    """Whether a run refuses the matrix for that reason."""
    known: KnownFailure | None


@dataclass(frozen=True)
class Expansion:
    cases: tuple[Case, ...]
    excluded: tuple[ExcludedCase, ...]
    repeats: tuple[Repeat, ...] = ()
    entries: tuple[FilterEntry, ...] = ()
    """Only a lenient expansion, for the audit, fills in `repeats` and `entries`."""
    unexplored: tuple[str, ...] = ()
    """A sentence for each operator that has fewer explored workloads than were asked for."""


def matrix_id(name: str) -> str:
    return f"matrices/{name}.yaml"
