"""Hosts and plans, as `opmatrix host` and `opmatrix plan` print them."""

import functools
import json
from collections.abc import Hashable, Iterator
from dataclasses import asdict
from typing import Any

from opmatrix.machine.host import FORMAT_VERSION, Host
from opmatrix.machine.target import Target
from opmatrix.planning.plan import Plan, PlannedCase
from opmatrix.results.summary import counted, plan_summary, scope

PLAN_VERSION = 1
_MARGIN = " " * 6
"""Of a case's members."""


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
    """With an indent of 2, and a case at a time: `json.dumps` would take gigabytes for a large plan."""
    document = {"version": PLAN_VERSION, "mode": plan.mode, **share_json(plan), "host": host_json(plan.host)}
    head = json.dumps(document | {"cases": []}, indent=2)
    if not plan.cases:
        yield head
        return
    yield head.removesuffix("]\n}")
    for number, planned in enumerate(plan.cases, 1):
        yield f"    {{\n{_case_json(planned)}\n    }}{',' if number < len(plan.cases) else ''}"
    yield "  ]\n}"


def share_json(plan: Plan) -> dict[str, Any]:
    return {"job": plan.job or None, "shard": plan.shard and str(plan.shard), "fingerprint": plan.fingerprint}


def _case_json(planned: PlannedCase) -> str:
    case = planned.case
    members = (
        _member("id", case.id),
        _member("op", case.workload.op),
        _params(case.workload.params),
        _member("target", case.declared.spelling),
        _member("status", planned.status),
        _member("reason", planned.reason),
        _resolved(planned.resolved.target),
        _member("checks", planned.checks),
        _member("needs", tuple(sorted(planned.resolved.needs))),
        _member("duplicate_of", planned.stand_in and planned.stand_in.id),
        _member("pinned", case.pinned),
        _member("sources", tuple(map(str, case.sources))),
    )
    return ",\n".join(members)


@functools.lru_cache(maxsize=1024)
def _member(name: str, value: Hashable) -> str:
    return f'{_MARGIN}"{name}": {_indented(value, _MARGIN)}'


@functools.lru_cache(maxsize=1)
def _params(params: str) -> str:
    return f'{_MARGIN}"params": {_indented(json.loads(params), _MARGIN)}'


@functools.cache
def _resolved(target: Target) -> str:
    return _member("resolved", str(target))


def _indented(value: object, margin: str) -> str:
    """As `json.dumps` with an indent, which is several times slower."""
    if type(value) is int:
        return str(value)
    if not (value and isinstance(value, dict | list | tuple)):
        return json.dumps(value)
    inner = f"{margin}  "
    if isinstance(value, dict):
        ends, items = "{}", [f"{json.dumps(key)}: {_indented(each, inner)}" for key, each in value.items()]
    else:
        ends, items = "[]", [_indented(each, inner) for each in value]
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{margin}{ends[1]}"
