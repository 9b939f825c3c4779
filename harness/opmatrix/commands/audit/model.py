"""What an audit is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from opmatrix.commands.audit.waste import Waste
from opmatrix.results.findings.finding import Acceptance, AuditFinding


@dataclass(frozen=True)
class AuditOptions:
    profiles: Sequence[str] = ()
    prove: bool = False
    timeout: float = 120
    tests: Sequence[Path] = ()
    results: Sequence[Path] = ()
    base: Sequence[Path] = ()
    baseline: Path | None = None
    reason: str | None = None
    """If given, the open findings are written to the baseline with it."""


@dataclass(frozen=True)
class AuditItem:
    finding: AuditFinding
    waste: Waste | None
    acceptance: Acceptance | None


@dataclass
class Audit:
    hosts: list[str]
    read: list[str]
    """What was looked at, in words."""
    items: list[AuditItem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """What couldn't be looked at."""

    @property
    def open(self) -> list[AuditItem]:
        return [each for each in self.items if not each.acceptance]
