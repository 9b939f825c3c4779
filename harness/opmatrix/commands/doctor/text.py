"""Formats the doctor's checkup as text and as JSON."""

from dataclasses import asdict
from typing import Any

from opmatrix.base.styled import BAD, CAUTION, GOOD, Styled, heading
from opmatrix.commands.doctor.examine import Checkup, Health
from opmatrix.results.causes.wording import titled
from opmatrix.results.failure import diagnosis_fields
from opmatrix.results.listing import host_json, host_text
from opmatrix.results.summary import with_remarks

_VERSION = 1
_STYLES = {Health.OK: GOOD, Health.EMULATED: GOOD, Health.BROKEN: BAD}


def checkup_text(checkup: Checkup) -> list[str]:
    """Gives every verdict and its causes first, and then the host, the stacks and the libraries' paths."""
    lines: list[str] = []
    details: list[str] = []
    for visit in checkup.visits:
        fields = diagnosis_fields(visit.diagnosis)
        causes = titled(each for each in fields if each[0] == "cause")
        lines.append(Styled(heading(visit.target), ": ", (visit.health, _STYLES.get(visit.health, CAUTION))))
        lines += [f"  {each}" for each in (*visit.remarks, *causes)]
        if paths := titled(each for each in fields if each[0] != "cause"):
            details += ["", heading(f"the worker of {visit.target}"), *(f"  {each}" for each in paths)]
    notes = [Styled(("note:", CAUTION), f" {each}") for each in checkup.notes]
    return [*with_remarks(lines, notes), "", *host_text(checkup.host), *details]


def checkup_json(checkup: Checkup) -> dict[str, Any]:
    targets = [
        {"target": each.target, "resolved": each.resolved, "health": each.health, "remarks": each.remarks}
        | asdict(each.diagnosis)
        for each in checkup.visits
    ]
    return {"version": _VERSION, "host": host_json(checkup.host), "targets": targets, "notes": checkup.notes}
