"""Describes a host in text and in JSON, and the header of a run."""

from dataclasses import asdict
from typing import Any

from opmatrix.machine.host import FORMAT_VERSION, Host
from opmatrix.planning.plan import Plan
from opmatrix.results.summary import counted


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
