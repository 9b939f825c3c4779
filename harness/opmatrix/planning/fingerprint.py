"""Digests of the steps before the live host, by which a report knows that files belong together."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Hole:
    """Cases that no job runs."""

    subject: str
    """Their target, or their whole matrix."""
    where: str
    message: str
    cases: int
    accepted: str = ""
    """The reason that an accept comment gives."""
    remedy: str = ""
    """How to mend it. Only a hole that fails the report has one."""


@dataclass(frozen=True)
class Origin:
    """What the runs of different jobs must agree on, though their modes and matrices differ."""

    jobs: tuple[str, ...] = ()
    line_ups: tuple[Mapping[str, str], ...] = ()
    """For each kind of pipeline run, its jobs and their modes."""
    matrices: Mapping[str, str] = field(default_factory=dict)
    """A digest of each one's cases in full mode."""
    divisions: Mapping[str, str] = field(default_factory=dict)
    """A digest of which job has which of them, in this run's mode."""
    unassigned: Mapping[str, int] = field(default_factory=dict)
    """How many of them no job can run."""
    narrowed: bool = False
    """The command line left out some of the job's matrices, cases or tests."""
    targets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each job, the targets on which it has cases of these matrices."""
    testing: tuple[str, ...] = ()
    """The jobs that have hand-written tests."""
    holes: tuple[Hole, ...] | None = None
    """Those of the whole project, if this run has looked for them."""
    unsurveyed: str = ""
    """The error that kept it from finding them."""


def digest(items: Iterable[object]) -> str:
    """Their order doesn't count."""
    return hashlib.sha256("\n".join(sorted(map(json.dumps, items))).encode()).hexdigest()[:16]
