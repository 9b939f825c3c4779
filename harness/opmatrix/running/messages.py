"""The messages that tell the workers about a case, and their replies."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opmatrix.api.code import Code, Reuse
from opmatrix.base.checks import Check, Finding, KnownFailure
from opmatrix.base.conditions import LaunchCondition
from opmatrix.base.numerics import STRICT, Declaration, Numerics
from opmatrix.machine.target import Resolved
from opmatrix.matrix.model import Workload
from opmatrix.planning.plan import Implementation


@dataclass(frozen=True)
class Task:
    """What the oracle and the kernel's worker need to know about one case."""

    workload: Workload
    implementation: Implementation
    resolved: Resolved
    checks: tuple[Check, ...]
    seed: int
    memory: int
    """The file descriptor of the shared memory."""
    keep: Path | None
    saving: bool
    """Whether the oracle will be asked to save the arrays behind its findings."""
    cached: bool
    """Whether the cache may give the kernel, and say which outputs have passed before."""
    known: tuple[KnownFailure, ...]
    """The known failures against whose limits the oracle tests each wrong element."""
    numerics: Numerics = STRICT
    conditions: frozenset[Check] = frozenset()
    thorough: bool = True
    """Whether the case gets every view under its conditions, rather than the few of fast mode."""
    threads: int = 1


@dataclass(frozen=True)
class Answer:
    """The reply of a kernel's worker to a request to build, export or launch."""

    findings: tuple[Finding, ...] = ()
    declined: str = ""
    died: str = ""
    """How a process that the backend started has ended, if one has crashed."""
    poisoned: bool = False
    """Whether the worker must be replaced."""
    compiled_only: bool = False
    implementation: str = ""
    libraries: Mapping[str, str] = field(default_factory=dict)
    reuse: Reuse | None = None
    code: Code | None = None
    runtime: Mapping[str, bytes] = field(default_factory=dict)
    declared: tuple[Declaration, ...] = ()
    """The numerics that the session has learned from its device."""
    conditions: frozenset[Check] = frozenset()
    """The conditions that both the kernel and its session can take."""

    @property
    def final(self) -> bool:
        """Whether this answer ends the case, so that no launch can follow."""
        return bool(self.findings or self.declined or self.compiled_only)


@dataclass(frozen=True)
class Progress:
    """The oracle's reply: what it has judged so far, and which launch comes next."""

    upcoming: Check | None = None
    """The check whose inputs are in the buffers now, or `None` after the last launch."""
    findings: tuple[Finding, ...] = ()
    judged: tuple[Check, ...] = ()
    waiting: int = 0
    """How many more launches are in the backlog. They may be those of a later check."""
    used: Numerics = STRICT
    """The declared choices that the outputs so far have needed."""
    input_kind: str = ""
    """The kind of the inputs that are in the buffers now."""
    sampled: str = ""
    """For a large case, a sentence that says how it is checked."""
    condition: LaunchCondition | None = None
    """The condition of the next launch, if it has one."""
