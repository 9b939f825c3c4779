"""A backend's worker: builds one kernel at a time, and launches it on the shared buffers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import cast

from opmatrix.api.registry import REGISTRY
from opmatrix.backends.base import Backend, Died, Exporter, Poisoned, Source, Unsupported, WrongSignature
from opmatrix.backends.reuse.kernels import load
from opmatrix.buffers import Buffers
from opmatrix.checks import Check, Finding
from opmatrix.code import Reuse
from opmatrix.host.cpu import request_amx
from opmatrix.process.float_mode import DEFAULT_MODE, FloatMode, current_mode
from opmatrix.process.importing import import_module
from opmatrix.process.inventory import inventory_from_here
from opmatrix.run.backlog import Backlog
from opmatrix.run.job import Answer, Job

__all__ = ["build", "export", "has_changed_mode", "inventory", "launch", "load", "load_backend"]

inventory = inventory_from_here()


@dataclass
class _Kernel:
    function: Callable[[], None]
    backlog: Backlog
    launches: int = 0
    mode: FloatMode = field(default_factory=current_mode)
    """The floating-point mode once its libraries were loaded, which every launch must leave as it is."""

    def launch(self) -> None:
        self.launches += 1
        try:
            self.function()
        finally:
            if current_mode() != self.mode:
                raise _changed_mode(self.mode)


_built: list[_Kernel] = []


def load_backend(name: str) -> None:
    _backend(name)


def has_changed_mode() -> bool:
    return current_mode() != DEFAULT_MODE


def build(job: Job) -> Answer:
    _built.clear()
    if any(name.startswith("amx") for name in job.resolved.needs | job.implementation.requires):
        request_amx()
    backend, source = _backend(job.resolved.backend), _source(job)
    libraries = backend.load(job.resolved)

    def attempt() -> Answer:
        before = current_mode()
        built = backend.build(source, buffers := Buffers(job.memory, source.params))
        if current_mode().rounding != before.rounding:  # loading a library may only turn flushing on
            raise _changed_mode(before)
        _built.extend([_Kernel(built.launch, Backlog(buffers))] if built.launch else [])
        return Answer(compiled_only=not built.launch, implementation=built.implementation)

    return replace(_answer(attempt), libraries=libraries, reuse=source.reuse)


def export(job: Job, with_runtime: bool) -> Answer:
    backend, source = cast(Exporter, _backend(job.resolved.backend)), _source(job)
    libraries = backend.load(job.resolved)

    def attempt() -> Answer:
        return Answer(
            code=backend.export(source), runtime=backend.runtime(job.resolved) if with_runtime else {}
        )

    return replace(_answer(attempt), libraries=libraries, reuse=source.reuse)


def launch(waiting: int) -> Answer:
    kernel = _built[0]
    answer = _answer(lambda: kernel.backlog.work_off(kernel.launch, waiting))
    if answer.declined and kernel.launches > 1:
        summary = f"the kernel took this workload, and then declined some values: {answer.declined}"
        return Answer((Finding(Check.ERROR, summary),))
    return answer


def _changed_mode(before: FloatMode) -> Poisoned:
    return Poisoned(
        f"the kernel changed the floating-point mode to '{current_mode()}', and didn't restore it\n"
        f"It was '{before}'. The change would affect all the arithmetic that its caller does next."
    )


def _answer(step: Callable[[], Answer | None]) -> Answer:
    try:
        return step() or Answer()
    except WrongSignature as error:
        return Answer((Finding(Check.SIGNATURE, str(error)),))
    except Unsupported as error:
        return Answer(declined=str(error) or "the library declines the workload")
    except Died as error:
        return Answer(died=str(error))
    except Poisoned as error:
        first, *rest = str(error).splitlines()
        return Answer((Finding(Check.ERROR, first, tuple(rest), theme=first[:40]),), poisoned=True)


def _source(job: Job) -> Source:
    implementation = job.implementation
    op = implementation.key.op
    if job.keep:
        job.keep.mkdir(parents=True, exist_ok=True)
    return Source(
        op,
        REGISTRY.kernels[implementation.key].function if implementation.module else None,
        REGISTRY.operators[op].params.model_validate_json(job.workload.params),
        job.resolved,
        job.keep,
        implementation.maybe_cpu_only,
        Reuse() if job.cached else None,
    )


def _backend(name: str) -> Backend:
    return import_module(f"opmatrix.backends.{name}")
