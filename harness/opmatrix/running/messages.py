"""What the workers are told about a case, and what they answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opmatrix.api.code import Code, Reuse
from opmatrix.base.checks import Check, Finding, KnownFailure
from opmatrix.machine.target import Resolved
from opmatrix.matrix.model import Workload
from opmatrix.planning.plan import Implementation


@dataclass(frozen=True)
class Task:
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
    cached: bool
    """The kernel may come from the compile cache."""
    known: tuple[KnownFailure, ...]
    """The oracle holds each wrong element to the limits of these."""


@dataclass(frozen=True)
class Answer:
    """A backend's, to a build or a launch."""

    findings: tuple[Finding, ...] = ()
    declined: str = ""
    died: str = ""
    """How a process that the backend started has ended."""
    poisoned: bool = False
    """The worker must be replaced."""
    compiled_only: bool = False
    implementation: str = ""
    libraries: Mapping[str, str] = field(default_factory=dict)
    reuse: Reuse | None = None
    code: Code | None = None
    runtime: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def final(self) -> bool:
        """No launch can follow."""
        return bool(self.findings or self.declined or self.compiled_only)


@dataclass(frozen=True)
class Progress:
    upcoming: Check | None = None
    """The check whose inputs are in the buffers now. `None` after the last launch."""
    findings: tuple[Finding, ...] = ()
    judged: tuple[Check, ...] = ()
    waiting: int = 0
    """How many more launches are in the backlog. They may be those of a later check."""
