"""The options of an audit, and its results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from opmatrix.commands.audit.waste import Waste
from opmatrix.results.findings.finding import Acceptance, AuditFinding


@dataclass(frozen=True)
class AuditOptions:
    profiles: Sequence[str]
    prove: bool
    timeout: float
    tests: Sequence[Path]
    results: Sequence[Path]
    base: Sequence[Path]
    baseline: Path | None
    reason: str | None
    """If this is given, the open findings are written to the baseline with it as their reason."""


@dataclass(frozen=True)
class AuditItem:
    finding: AuditFinding
    waste: Waste | None
    acceptance: Acceptance | None


@dataclass
class Audit:
    hosts: list[str]
    read: list[str]
    """A phrase for each thing that the audit read."""
    items: list[AuditItem] = field(default_factory=list)
    unjudged: list[str] = field(default_factory=list)
    """The tests that take targets from a list that the audit can't know."""
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """A message for each thing that the audit couldn't examine."""

    @property
    def open(self) -> list[AuditItem]:
        return [each for each in self.items if not each.acceptance]
