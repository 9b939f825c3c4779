"""What the workers are told about a case."""

from dataclasses import dataclass
from pathlib import Path

from opmatrix.matrix.model import Workload
from opmatrix.plan.model import Implementation
from opmatrix.targets.target import Resolved


@dataclass(frozen=True)
class Job:
    workload: Workload
    implementation: Implementation
    resolved: Resolved
    seed: int
    memory: int
    """The file descriptor of the shared memory."""
    keep: Path | None
