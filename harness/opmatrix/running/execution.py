"""What happened when a case was run, before any known failure is applied to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opmatrix.api.code import Reuse
from opmatrix.base.checks import Check, Finding
from opmatrix.base.numerics import STRICT, Declaration, Numerics


@dataclass(frozen=True)
class Execution:
    findings: tuple[Finding, ...]
    judged: tuple[Check, ...]
    """The checks whose output was compared with the reference."""
    launched: bool
    complete: bool
    """Whether every launch ran to its end."""
    kept: Path | None = None
    """The folder of the files that `--matrix-keep` asked for, if the backend wrote any."""
    declined: str = ""
    """The reason, if the library declined the workload when it was built or first launched."""
    implementation: str = ""
    libraries: Mapping[str, str] = field(default_factory=dict)
    """The version of each library under test."""
    seconds: float = 0.0
    """The time for building, launching and judging. The start of the kernel's worker doesn't count."""
    reuse: Reuse | None = None
    threads: int | None = None
    """How many threads the worker's libraries were given."""
    declared: tuple[Declaration, ...] = ()
    """The numerics under which the outputs were judged."""
    used: Numerics = STRICT
    """The declared choices without which some output would have been wrong."""
    sampled: str = ""
    """For a large case, a sentence that says how it was checked."""
