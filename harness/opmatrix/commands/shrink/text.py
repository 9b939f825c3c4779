"""Formats the report of `opmatrix shrink`."""

import math
from collections.abc import Mapping, Sequence

import yaml

from opmatrix.commands.shrink.case import Shrunk
from opmatrix.matrix.model import Variant
from opmatrix.results.causes.wording import titled
from opmatrix.results.summary import counted

_MOST_LISTS = 3


def shrunk_text(shrunk: Shrunk, seed: int) -> list[str]:
    """Format the shrunk case. It lists the values tried, since they can't prove a parameter irrelevant."""
    variant, finding, evidence = shrunk.variant, shrunk.finding, shrunk.evidence
    fields = {
        "case": [shrunk.planned.case.name],
        finding.check: [finding.summary, *finding.details],
        "matters": [
            f"{key}: {_values(key, [variant])} (not with {_values(key, [each.passing])})"
            for key, each in evidence.items()
            if each.passing
        ],
        "fails too": [
            f"{key}: {_values(key, each.failing)}"
            for key, each in evidence.items()
            if each.failing and not each.passing
        ],
        "unknown": _listed([key for key, each in evidence.items() if not (each.failing or each.passing)]),
        "untried": [f"{counted(shrunk.untried, 'large variant')}, to save time and memory"]
        * bool(shrunk.untried),
        "saved": shrunk.saved,
    }
    ending = "interrupted" if shrunk.interrupted else "shrunk"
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


def _values(key: str, variants: Sequence[Variant]) -> str:
    values = [each.params[key] for each in variants]
    shown = values[:_MOST_LISTS] if isinstance(values[0], list) else values
    rest = f" and {len(values) - len(shown)} more" if len(shown) < len(values) else ""
    return _flow(shown)[1:-1] + rest


def _listed(keys: list[str]) -> list[str]:
    return [", ".join(keys)] if keys else []


def _flow(value: Mapping[str, object] | list[object]) -> str:
    return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=math.inf).strip()
