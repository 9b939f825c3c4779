"""What a results file says of its plan, so that a report can tell whether files belong together."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Hole:
    """A group of cases that no job runs."""

    subject: str
    """The target of the cases, or `the matrix` if no job has their matrix."""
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
    """For each matrix, a digest of its cases in full mode."""
    divisions: Mapping[str, str] = field(default_factory=dict)
    """For each matrix, a digest of which job has which case, in this run's mode."""
    unassigned: Mapping[str, int] = field(default_factory=dict)
    """For each matrix, how many of its cases no job can run."""
    narrowed: bool = False
    """Whether the command line left out some of the job's matrices, cases or tests."""
    whole_matrices: bool = False
    """Whether the plan was made from whole matrices, and not from node ids or a bundle."""
    targets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each job, the targets on which it has cases of these matrices."""
    testing: tuple[str, ...] = ()
    """The jobs that have hand-written tests."""
    holes: tuple[Hole, ...] | None = None
    """The holes of the whole project, or `None` if this run hasn't looked for them."""
    unsurveyed: str = ""
    """The error that kept the run from finding the holes, if there was one."""
    explore: int = 0
    """How many workloads the run was to draw from its seed for each operator."""
    unexplored: tuple[str, ...] = ()
    """A sentence for each operator for which fewer were found."""


def digest(items: Iterable[object]) -> str:
    """Returns a short hash of some JSON values, which doesn't depend on their order."""
    return hashlib.sha256("\n".join(sorted(map(json.dumps, items))).encode()).hexdigest()[:16]
