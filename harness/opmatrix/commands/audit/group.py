"""Gathers the cases that one finding about duplicates covers."""

from dataclasses import dataclass, field
from typing import Any

from opmatrix.base.errors import Location
from opmatrix.planning.plan import PlannedCase
from opmatrix.results.findings.finding import AuditFinding, Kind, scope_of


@dataclass
class DuplicateGroup:
    """The duplicate cases of one finding. A line that several matrices inherit counts once."""

    cases: dict[tuple[str, str], PlannedCase] = field(default_factory=dict)
    places: list[str] = field(default_factory=list)
    """The hosts or the matrices in which the cases were seen."""

    def add(self, planned: PlannedCase, place: str = "") -> None:
        self.cases.setdefault((planned.case.workload.id, planned.case.declared.spelling), planned)
        if place not in self.places:
            self.places.append(place)

    @property
    def workload(self) -> str:
        return min(each.case.workload.id for each in self.cases.values())

    def finding(self, kind: Kind, where: Location, first: Location, **words: Any) -> AuditFinding:
        cases = tuple(self.cases.values())
        return AuditFinding(
            kind, where, related=(first,), cases=len(cases), scope=scope_of(cases), wasted=cases, **words
        )
