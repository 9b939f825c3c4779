"""A plan: every selected case, and what becomes of it on one host."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from opmatrix.api.registry import KernelKey
from opmatrix.checks import Check, KnownFailure
from opmatrix.errors import Location
from opmatrix.host.model import Host
from opmatrix.matrix.model import Case, Exclusion
from opmatrix.targets.target import Resolved


class Mode(StrEnum):
    FAST = "fast"
    FULL = "full"


class Status(StrEnum):
    RUN = "run"
    DUPLICATE = "duplicate"
    UNSUPPORTED = "unsupported"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True, slots=True)
class Implementation:
    """What the plan knows of a kernel: enough for a worker to import it."""

    key: KernelKey
    module: str
    operator_module: str
    requires: frozenset[str]
    inexact: float
    where: Location
    bundled: bool = False


@dataclass(frozen=True, slots=True)
class PlannedCase:
    case: Case
    resolved: Resolved
    status: Status
    reason: str = ""
    implementation: Implementation | None = None
    known: tuple[KnownFailure, ...] = ()
    checks: tuple[Check, ...] = ()
    """Those that compare its outputs with the reference."""
    stand_in: Case | None = None
    """For a duplicate, the case that runs in its place."""

    @property
    def kernel(self) -> KernelKey:
        return KernelKey(self.case.workload.op, self.resolved.backend, self.resolved.kernel)


@dataclass(frozen=True)
class Requirement:
    """A target whose cases must really execute."""

    spelling: str
    ids: frozenset[str]
    explicit: bool = False
    """From `--matrix-require`. It fails, too, when pytest's filters leave none of its cases."""


@dataclass(frozen=True)
class Plan:
    host: Host
    mode: Mode
    cases: tuple[PlannedCase, ...]
    excluded: Mapping[Exclusion, int]
    requirements: tuple[Requirement, ...]
    paths: Mapping[str, str]
    """The matrices that can't be found by name, with their paths as given."""
