"""A backend's worker: builds one kernel at a time, and launches it on the shared buffers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import cast

from opmatrix.api.buffers import Buffers
from opmatrix.api.code import Reuse
from opmatrix.api.registry import REGISTRY
from opmatrix.api.session import Backend, Died, Exporter, Poisoned, Source, Unsupported, WrongSignature
from opmatrix.backends.tvm.reuse.kernels import load
from opmatrix.base.checks import Check, Finding
from opmatrix.base.process import symbols
from opmatrix.base.process.float_mode import DEFAULT_MODE, FloatMode, SavedEnvironment, current_mode
from opmatrix.base.process.importing import import_module
from opmatrix.base.process.inventory import inventory_from_here
from opmatrix.base.project import Project
from opmatrix.machine.cpuinfo import request_amx
from opmatrix.running.backlog import Backlog
from opmatrix.running.job import Answer, Job

__all__ = [
    "build",
    "export",
    "has_changed_mode",
    "inventory",
    "launch",
    "load",
    "load_backend",
    "load_operator",
]

inventory = inventory_from_here()


@dataclass
class _Kernel:
    function: Callable[[], None]
    backlog: Backlog
    launches: int = 0
    mode: FloatMode = field(default_factory=current_mode)
    """The floating-point mode once its libraries were loaded, which every launch must leave as it is."""
    libraries: int = field(default_factory=lambda: len(symbols.libraries()))

    def launch(self) -> None:
        self.launches += 1
        try:
            self.function()
        finally:
            if (mode := current_mode()) != self.mode:
                self._adopt(mode)

    def _adopt(self, mode: FloatMode) -> None:
        """A kernel may import its library as it runs, and loading that may turn flushing on."""
        if mode.rounding != self.mode.rounding or (count := len(symbols.libraries())) <= self.libraries:
            raise _changed_mode(self.mode)
        self.mode, self.libraries = mode, count


_built: list[_Kernel] = []
_undone: list[str] = []
"""The operators' modules whose change of the floating-point mode was undone."""


def load_backend(name: str) -> None:
    _backend(name)


def load_operator(project: Project, module: str) -> None:
    """What an operator's file loads for itself is no part of a kernel that doesn't import that file."""
    before, environment = current_mode(), SavedEnvironment()
    load(project, module)
    if current_mode() != before:
        environment.restore()
        _undone.append(module)


def has_changed_mode() -> bool:
    """Whether another kernel could find a different mode here than in a new worker."""
    return bool(_undone) or current_mode() != DEFAULT_MODE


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
        return Answer(compiled_only=not built.launch, implementation=_with_mode(built.implementation))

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
    answer = _answer(lambda: kernel.backlog.launch_all(kernel.launch, waiting))
    if answer.declined and kernel.launches > 1:
        summary = f"the kernel took this workload, and then declined some values: {answer.declined}"
        return Answer((Finding(Check.ERROR, summary),))
    return answer


def _with_mode(implementation: str) -> str:
    if (mode := current_mode()) == DEFAULT_MODE:
        return implementation
    return "; ".join(filter(None, [implementation, f"loading it set the floating-point mode to '{mode}'"]))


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
    path = f"{name}.session" if name in {"mkl", "onednn", "library", "python"} else f"tvm.{name}"
    return import_module(f"opmatrix.backends.{path}")
