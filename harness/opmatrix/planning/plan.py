"""A plan: every selected case, and what becomes of it on one host."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

from opmatrix.api.registry import KernelKey
from opmatrix.base.checks import PLAIN_CHECKS, Check, KnownFailure
from opmatrix.base.errors import Location
from opmatrix.base.numerics import Declaration
from opmatrix.base.outcome import Outcome
from opmatrix.machine.host import Host
from opmatrix.machine.target import Resolved
from opmatrix.matrix.model import Case, Declared, Exclusion, Numerous, matrix_id
from opmatrix.planning.cost import BYTES_PER_ELEMENT
from opmatrix.planning.fingerprint import Origin

if TYPE_CHECKING:
    from opmatrix.planning.marked.model import PlannedTest

Planned = TypeVar("Planned", "PlannedCase", "PlannedTest")
"""A case or a hand-written test. The rules for duplicates, jobs, shards and required targets take either.

Both have `id`, `declared`, `resolved`, `status`, `reason`, `stand_in`, `may_check_nothing` and `work`, which
is equal for two of them that differ only in their target.
"""
_ENDS_A_CASE = frozenset({Check.SIGNATURE, Check.ERROR, Check.CRASH, Check.TIMEOUT})


class Mode(StrEnum):
    FAST = "fast"
    FULL = "full"


class Elsewhere(StrEnum):
    """Where a case or test belongs if another job or shard has it. The summary prints these words."""

    SHARD = "other shards"
    JOB = "other jobs"
    NOWHERE = "no job"


class Shard(NamedTuple):
    number: int
    """The first shard is number 1."""
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


@dataclass(frozen=True, slots=True)
class Implementation:
    """A kernel as plain data, with enough for a worker to import it."""

    key: KernelKey
    module: str
    """The module that registers it. It is empty if the backend finds the code by itself."""
    operator_module: str
    where: Location
    requires: frozenset[str] = frozenset()
    inexact: float = 0.0
    bundled: bool = False

    @property
    def for_any_kind(self) -> bool:
        """Whether the kernel replaces a bundled one, and doesn't say which kinds of target it is for."""
        return not (self.bundled or self.key.name or self.key.kind)


@dataclass(frozen=True, slots=True)
class PlannedCase(Numerous):
    """A case, with what its target means on one host and what will become of it there."""

    case: Case
    resolved: Resolved
    status: Outcome
    reason: str = ""
    implementation: Implementation | None = None
    known: tuple[KnownFailure, ...] = ()
    checks: tuple[Check, ...] = ()
    """The checks that will compare its outputs with the reference."""
    stand_in: str = ""
    """For a duplicate, the id of the case that runs in its place."""
    numerics: tuple[Declaration, ...] = ()
    tiled_memory: int = 0
    """The bytes that the case needs when it is checked in tiles, or 0 if it fits its host without that."""

    @property
    def memory(self) -> int:
        """An estimate of the bytes that the case needs, over all processes."""
        return self.tiled_memory or self.case.workload.elements * BYTES_PER_ELEMENT

    @property
    def id(self) -> str:
        return self.case.id

    @property
    def matrix(self) -> str:
        return self.case.matrix

    @property
    def declared(self) -> Declared:
        return self.case.declared

    @property
    def work(self) -> str:
        return self.case.workload.id

    @property
    def kernel(self) -> Implementation:
        if self.implementation is None:
            raise ValueError(f"{self.case.id} is {self.status} and has no kernel")
        return self.implementation

    @property
    def may_check_nothing(self) -> bool:
        """Whether known failures could let the case end without any check of its values passing."""
        if not self.known:
            return False
        excused = {each.check for each in self.known if not each.within}
        sure_to_run = PLAIN_CHECKS.intersection(self.checks) or self.checks
        return not excused.isdisjoint(_ENDS_A_CASE) or excused.issuperset(sure_to_run)


class Absence(StrEnum):
    """Why a plan doesn't have one of its matrices' cases. `opmatrix plan` prints these words."""

    FULL_ONLY = "full only"
    EXCLUDED = "excluded"
    OTHER_JOB = "other job"
    NO_JOB = "no job"
    OTHER_SHARD = "other shard"


class Omitted(NamedTuple):
    """A case that a plan doesn't have, with enough of it for `-k` to match."""

    matrix: str
    name: str
    suites: tuple[str, ...]
    spelling: str
    """Its target, as the matrix declares it."""
    absence: Absence
    reason: str
    status: Outcome | None = None
    """What would become of it on the plan's host, if that is known."""
    exclusion: Exclusion | None = None

    @classmethod
    def of(cls, case: Case, absence: Absence, reason: str, status: Outcome | None = None) -> Self:
        return cls(case.matrix, case.name, case.suites, case.declared.spelling, absence, reason, status)

    @classmethod
    def excluded(cls, case: Case, exclusion: Exclusion) -> Self:
        return cls.of(case, Absence.EXCLUDED, exclusion.sentence("it"))._replace(exclusion=exclusion)

    @property
    def id(self) -> str:
        return f"{matrix_id(self.matrix)}::{self.name}"


def activity(resolved: Resolved) -> tuple[Outcome, str]:
    """Says whether a case on an available target is run, emulated or only compiled, and why."""
    if resolved.compile_only:
        return Outcome.COMPILE, resolved.compile_only
    if resolved.emulator:
        return Outcome.EMULATE, f"under {' '.join(resolved.emulator)}, not on that hardware"
    return Outcome.RUN, ""


@dataclass(frozen=True)
class Requirement:
    """A target that must really execute for the run to be green, with the ids of its cases or tests."""

    spelling: str
    ids: frozenset[str]
    explicit: bool = False
    """Whether it comes from `--matrix-require`, and so fails if pytest's filters leave none of `ids`."""
    shared: bool = False
    """Whether other shards can meet it, so that this shard need not."""


@dataclass(frozen=True)
class Plan:
    host: Host
    mode: Mode
    cases: tuple[PlannedCase, ...]
    excluded: Mapping[Exclusion, int] = field(default_factory=dict)
    requirements: tuple[Requirement, ...] = ()
    paths: Mapping[str, str] = field(default_factory=dict)
    """The matrices that can't be found by name, with their paths as given."""
    operator_modules: Mapping[str, str] = field(default_factory=dict)
    job: str = ""
    shard: Shard | None = None
    elsewhere: Mapping[str, Elsewhere] = field(default_factory=dict)
    """The ids of the cases that the job or the shard leaves out, and where each belongs."""
    omitted: tuple[Omitted, ...] = ()
    """The cases that the plan doesn't have, as far as `Request.list_beyond` and `Request.explain` ask."""
    beyond: int = 0
    """How many more cases its matrices have in full mode, if `Request.count_beyond` asks."""
    idle: bool = False
    """Whether every runnable case went to other shards, so that this shard may execute none."""
    fingerprint: str = ""
    """A digest that is equal for all shards of one plan, on any host."""
    origin: Origin = field(default_factory=Origin)
    compilers: Mapping[str, str] = field(default_factory=dict)
    """The versions of the compilers that targets were resolved with, such as TVM and its LLVM."""
    drivers: tuple[str, ...] = ()
    """The names of the libraries that belong to the machine, such as a GPU's driver."""
    imported: tuple[str, ...] = ()
    """The files under the rootdir that its operators and kernels import."""

    @property
    def with_omitted(self) -> list[PlannedCase | Omitted]:
        return [*self.cases, *self.omitted]
