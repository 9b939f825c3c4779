"""A backend's worker: builds one kernel at a time, and launches it on the shared buffers."""

import importlib
from collections.abc import Callable

from opmatrix.api.discovery import load
from opmatrix.api.registry import REGISTRY
from opmatrix.backends.base import Backend, WrongSignature
from opmatrix.checks import Check, Finding
from opmatrix.host.cpu import request_amx
from opmatrix.run.buffers import Buffers
from opmatrix.run.job import Job

__all__ = ["build", "launch", "load", "load_backend"]

_built: list[Callable[[], None]] = []


def load_backend(name: str) -> None:
    _backend(name)


def build(job: Job) -> list[Finding]:
    _built.clear()
    key = job.implementation.key
    params = REGISTRY.operators[key.op].params.model_validate_json(job.workload.params)
    if any(name.startswith("amx") for name in job.resolved.needs | job.implementation.requires):
        request_amx()
    if job.keep:
        job.keep.mkdir(parents=True, exist_ok=True)
    try:
        run = _backend(key.backend).build(
            REGISTRY.kernels[key].function, params, job.resolved.target, job.keep
        )
    except WrongSignature as error:
        return [Finding(Check.SIGNATURE, str(error))]
    buffers = Buffers(job.memory, params)
    # Fresh views each time, in case a kernel reshapes the ones that it gets.
    _built.append(lambda: run([array.view() for array in buffers.inputs.values()], buffers.output))
    return []


def launch() -> list[Finding]:
    try:
        _built[0]()
    except WrongSignature as error:
        return [Finding(Check.SIGNATURE, str(error))]
    return []


def _backend(name: str) -> Backend:
    return importlib.import_module(f"opmatrix.backends.{name}")
