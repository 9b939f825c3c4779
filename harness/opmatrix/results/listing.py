"""Hosts and plans, as `opmatrix host` and `opmatrix plan` print them."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from opmatrix.machine.host import FORMAT_VERSION, Host
from opmatrix.planning.plan import Plan, PlannedCase
from opmatrix.results.result import identifying_fields
from opmatrix.results.summary import counted, plan_summary, scope

PLAN_VERSION = 1


def host_line(host: Host) -> str:
    cpu = f" ({host.cpu})" if host.cpu else ""
    return f"{host.os} {host.arch}{cpu}, {counted(host.cores, 'core')}"


def plan_header(plan: Plan) -> list[str]:
    """The machine, the TVM, and the files whose kernels will run."""
    compilers = " with ".join(f"{name.upper()} {version}" for name, version in plan.compilers.items())
    files = dict.fromkeys(each.implementation.where.source for each in plan.cases if each.implementation)
    return [
        f"opmatrix: {host_line(plan.host)}{compilers and f', {compilers}'}",
        f"kernels: {', '.join(files) or 'none'}",
    ]


def host_text(host: Host) -> list[str]:
    fields = {
        "host": host_line(host),
        "memory": f"{host.memory_bytes / 2**30:.1f} GiB",
        "features": " ".join(host.features) or "none that opmatrix can read",
        "hidden": " ".join(host.hidden),
        "gpus": ", ".join(f"{gpu.name} ({gpu.arch or gpu.kind})" for gpu in host.gpus) or "none",
        "libraries": ", ".join(f"{name} {version}" for name, version in host.libraries.items()) or "none",
    }
    return [f"{name:<11}{text}" for name, text in fields.items() if text]


def host_json(host: Host) -> dict[str, Any]:
    return {"version": FORMAT_VERSION, **asdict(host)}


def plan_text(plan: Plan, every_case: bool) -> list[str]:
    listed = [f"{each.status:<13}{each.case.id}" for each in plan.cases] if every_case else []
    headline = f"{counted(len(plan.cases), 'case')} in {scope(plan)} on {host_line(plan.host)}"
    return [*listed, *([""] if listed else []), headline, "", *plan_summary(plan)]


def plan_json_lines(plan: Plan) -> Iterator[str]:
    """Yields one JSON document with a case on each line, so that a large plan is never in memory twice."""
    head = {"version": PLAN_VERSION, "mode": plan.mode, "job": plan.job or None}
    rest = {"shard": plan.shard and str(plan.shard), "fingerprint": plan.fingerprint}
    yield json.dumps({**head, **rest, "host": host_json(plan.host), "cases": []}).removesuffix("]}")
    for number, planned in enumerate(plan.cases, 1):
        yield json.dumps(_case_json(planned)) + ("," if number < len(plan.cases) else "")
    yield "]}"


def _case_json(planned: PlannedCase) -> dict[str, Any]:
    return identifying_fields(planned) | {
        "status": planned.status,
        "reason": planned.reason,
        "checks": planned.checks,
        "needs": sorted(planned.resolved.needs),
        "duplicate_of": planned.stand_in or None,
        "pinned": planned.case.pinned,
        "sources": list(map(str, planned.case.sources)),
    }
