"""A finding about a project's coverage or waste, as the audit reports it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from opmatrix.base.errors import Location
from opmatrix.matrix.model import Case
from opmatrix.planning.plan import PlannedCase


class Kind(StrEnum):
    DUPLICATE_TARGET = "duplicate-target"
    DUPLICATE_WORKLOAD = "duplicate-workload"
    JOB_OVERLAP = "job-overlap"
    SAME_CODE = "same-code"
    UNUSED_FEATURE = "unused-feature"
    NOT_EXECUTED = "not-executed"
    ONLY_COMPILED = "only-compiled"
    ONLY_EMULATED = "only-emulated"
    BLIND_SPOT = "blind-spot"
    STALE = "stale"
    NO_LONGER_RUN = "no-longer-run"
    REPEATED_TARGET = "repeated-target"
    UNGUARDED_TARGET = "unguarded-target"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class AuditFinding:
    kind: Kind
    where: Location
    """The line to edit, which is also where a comment can accept it."""
    subject: str
    """With the kind and the file, it identifies the finding in a baseline, so it has no line or count."""
    message: str
    remedy: str
    topic: str = ""
    """A feature, target or job that distinguishes findings of the same kind on the same line."""
    targets: tuple[str, ...] = ()
    """The targets on its line that it concerns."""
    related: tuple[Location, ...] = ()
    """The other lines that it is about, such as the first of two duplicates."""
    cases: int | None = None
    scope: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """How many of the cases each operator and dtype has."""
    wasted: tuple[PlannedCase, ...] = ()
    """The cases whose time it wastes."""
    ids: tuple[str, ...] = ()
    """The ids of its cases or tests, if the matrices can't show which they are."""
    jobs_file: str = ""
    """For a target that the jobs leave out, their file. A comment anywhere in it can accept the finding."""


@dataclass(frozen=True)
class Acceptance:
    reason: str
    where: Location


def scope_of(cases: Iterable[PlannedCase]) -> dict[tuple[str, str], int]:
    return scope_of_cases(each.case for each in cases)


def scope_of_cases(cases: Iterable[Case]) -> dict[tuple[str, str], int]:
    return dict(Counter((each.workload.op, each.workload.dtype) for each in cases))
