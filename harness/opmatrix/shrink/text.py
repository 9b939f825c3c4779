"""What `opmatrix shrink` prints."""

import math
from collections.abc import Mapping

import yaml

from opmatrix.report.failure import titled
from opmatrix.report.summary import counted
from opmatrix.shrink.case import Shrunk


def shrunk_text(shrunk: Shrunk, seed: int) -> list[str]:
    variant, finding, cures = shrunk.variant, shrunk.finding, shrunk.cures or {}
    matter = [
        f"{_flow({key: variant.params[key]})[1:-1]} (not with {_flow([cure.params[key]])[1:-1]})"
        for key, cure in cures.items()
        if cure
    ]
    fields = {
        "case": [shrunk.planned.case.name],
        finding.check: [finding.summary, *finding.details],
        "matters": matter or (["no one parameter"] if cures else []),
        "doesn't": _listed([key for key, cure in cures.items() if not cure]),
        "untried": _listed([key for key in variant.params if key not in cures and cures]),
        "saved": shrunk.saved,
    }
    ending = "interrupted" if shrunk.cures is None else "shrunk"
    return [
        f"{ending} after {counted(shrunk.runs, 'run')} with seed {seed}",
        "",
        *titled(fields.items()),
        "",
        "To keep it, add this to a matrix's suites:",
        "",
        f"  - op: {_flow([variant.workload.op])[1:-1]}",
        "    workloads:",
        f"      - {_flow({**variant.spelled, 'pinned': True})}",
    ]


def _listed(keys: list[str]) -> list[str]:
    return [", ".join(keys)] if keys else []


def _flow(value: Mapping[str, object] | list[object]) -> str:
    return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=math.inf).strip()
