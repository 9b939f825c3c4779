"""Sums up the numerics under which cases were judged."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from opmatrix.base.numerics import written
from opmatrix.results.records import CaseResult


@dataclass
class AllowedChoice:
    """One key of a `numerics` entry, with counts of the cases that it applied to and that needed it."""

    choice: str
    where: str
    reason: str
    bundled: bool
    targets: dict[str, None] = field(default_factory=dict)
    cases: int = 0
    needed: int = 0

    def __str__(self) -> str:
        counts = f"needed by {self.needed:,} of {self.cases:,} case{'s' * (self.cases != 1)}"
        return f"{', '.join(self.targets)}: allowed {self.choice}, {counts}: {self.reason} ({self.where})"


def allowed_choices(cases: Iterable[CaseResult]) -> list[AllowedChoice]:
    found: dict[tuple[str, str, str, bool], AllowedChoice] = {}
    for case in cases:
        for declared in case.numerics:
            for key, value in declared.allows.items():
                name = written({key: value}), declared.where, declared.reason, declared.bundled
                own = found.setdefault(name, AllowedChoice(*name))
                own.targets[case.target] = None
                own.cases += 1
                own.needed += key in declared.used
    return list(found.values())
