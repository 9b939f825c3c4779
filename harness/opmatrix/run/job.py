"""What the workers are told about a case, and what the oracle answers."""

from dataclasses import dataclass
from pathlib import Path

from opmatrix.checks import Check, Finding
from opmatrix.matrix.model import Workload
from opmatrix.plan.model import Implementation
from opmatrix.targets.target import Resolved


@dataclass(frozen=True)
class Job:
    workload: Workload
    implementation: Implementation
    resolved: Resolved
    checks: tuple[Check, ...]
    seed: int
    memory: int
    """The file descriptor of the shared memory."""
    keep: Path | None
    saving: bool
    """The oracle will be asked to save the arrays behind its findings."""


@dataclass(frozen=True)
class Progress:
    upcoming: Check | None = None
    """The check whose inputs are in the buffers now. `None` after the last launch."""
    findings: tuple[Finding, ...] = ()
    judged: tuple[Check, ...] = ()
