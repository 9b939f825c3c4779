"""Formats the doctor's checkup as text and as JSON."""

from dataclasses import asdict
from typing import Any

from opmatrix.commands.doctor.examine import Checkup
from opmatrix.results.causes.wording import titled
from opmatrix.results.failure import diagnosis_fields
from opmatrix.results.listing import host_json, host_text

_VERSION = 1


def checkup_text(checkup: Checkup) -> list[str]:
    lines = host_text(checkup.host)
    for visit in checkup.visits:
        fields = [("", visit.remarks), *diagnosis_fields(visit.diagnosis)]
        lines += ["", f"{visit.target}: {visit.health}", *(f"  {line}" for line in titled(fields))]
    return [*lines, *([""] if checkup.notes else []), *(f"note: {each}" for each in checkup.notes)]


def checkup_json(checkup: Checkup) -> dict[str, Any]:
    targets = [
        {"target": each.target, "resolved": each.resolved, "health": each.health, "remarks": each.remarks}
        | asdict(each.diagnosis)
        for each in checkup.visits
    ]
    return {"version": _VERSION, "host": host_json(checkup.host), "targets": targets, "notes": checkup.notes}
