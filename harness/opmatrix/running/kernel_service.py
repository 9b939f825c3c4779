"""A backend's worker: builds one kernel at a time, and launches it on the shared buffers."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace

from opmatrix.api.buffers import Buffers
from opmatrix.api.code import Reuse
from opmatrix.api.session import (
    Built,
    Died,
    LaunchFunction,
    Poisoned,
    Session,
    Source,
    Unsupported,
    WrongSignature,
)
from opmatrix.base.checks import Check, Finding
from opmatrix.base.conditions import LaunchCondition, accepted_words
from opmatrix.base.numerics import Declaration
from opmatrix.base.process import symbols
from opmatrix.base.process.float_mode import DEFAULT_MODE, FloatMode, SavedEnvironment, current_mode
from opmatrix.base.process.inventory import inventory_from_here
from opmatrix.base.project import Project
from opmatrix.machine.cpuinfo import request_amx
from opmatrix.machine.target import Resolved
from opmatrix.running.backlog import Backlog
from opmatrix.running.messages import Answer, Task
from opmatrix.running.sessions import load, session_for, source_of

__all__ = ["load"]

inventory = inventory_from_here()


@dataclass
class _BuiltKernel:
    function: LaunchFunction
    buffers: Buffers
    backlog: Backlog
    session: Session
    source: Source
    launches: int = 0
    mode: FloatMode = field(default_factory=current_mode)
    """The floating-point mode after the kernel's libraries were loaded. No launch may change it."""
    libraries: int = field(default_factory=lambda: len(symbols.loaded_libraries()))

    def launch(self) -> None:
        self.launches += 1
        try:
            # Each launch gets new views, in case a kernel reshapes the ones that it is given.
            self.function(
                [each.view() for each in self.buffers.inputs.values()],
                [each.view() for each in self.buffers.outputs.values()],
            )
        finally:
            if (mode := current_mode()) != self.mode:
                self._adopt(mode)

    def _adopt(self, mode: FloatMode) -> None:
        """Handle a launch that changed the floating-point mode.

        The new mode is accepted if the launch loaded a library and only flushing changed. Otherwise this
        raises.
        """
        if (
            mode.rounding != self.mode.rounding
            or (count := len(symbols.loaded_libraries())) <= self.libraries
        ):
            raise _changed_mode(self.mode)
        self.mode, self.libraries = mode, count


_built: list[_BuiltKernel] = []
_versions: dict[Session, tuple[int, Mapping[str, str]]] = {}
"""Each session's cached list of libraries, with the number of imported modules when it was made."""
_undone: list[str] = []
"""The operators' modules whose change of the floating-point mode was undone."""


def open_session(resolved: Resolved, threads: int) -> None:
    session_for(resolved, threads)


def load_operator(project: Project, module: str) -> None:
    """Import an operator's file, and undo any change of floating-point mode, which isn't the kernel's."""
    before, environment = current_mode(), SavedEnvironment()
    load(project, module)
    if current_mode() != before:
        environment.restore()
        _undone.append(module)


def has_changed_mode() -> bool:
    """Whether an import changed this worker's floating-point mode, so other kernels need a new worker."""
    return bool(_undone) or current_mode() != DEFAULT_MODE


def build(task: Task) -> Answer:
    _built.clear()
    if any(name.startswith("amx") for name in task.resolved.needs | task.implementation.requires):
        request_amx()
    session, source = session_for(task.resolved), _source(task)
    libraries = _libraries(session)

    def attempt() -> Answer:
        before = current_mode()
        if not isinstance(built := session.build(source), Built):
            raise TypeError(f"the session's build() returned {type(built).__name__}, not an opmatrix.Built")
        if current_mode().rounding != before.rounding:  # loading a library may only turn flushing on
            raise _changed_mode(before)
        if built.launch is not None:
            _built.append(
                _BuiltKernel(built.launch, source.buffers, Backlog(source.buffers), session, source)
            )
        implementation = _with_mode(str(built.implementation))
        accepted = {*source.accepts, *accepted_words(built.accepts), Check.THREADS}
        return Answer(
            compiled_only=not _built,
            implementation=implementation,
            declared=_declared(built),
            conditions=frozenset(map(Check, accepted.intersection(session.conditions))),
        )

    return replace(_answer(attempt), libraries=libraries, reuse=source.reuse)


def _declared(built: Built) -> tuple[Declaration, ...]:
    if not built.numerics:
        return ()
    from opmatrix.matrix.numerics import read_device_numerics  # here, since few devices declare any

    return (read_device_numerics(built.numerics),)


def export(task: Task, with_runtime: bool) -> Answer:
    session, source = session_for(task.resolved), _source(task)
    libraries = _libraries(session)

    def attempt() -> Answer:
        return Answer(code=session.export(source), runtime=session.runtime() if with_runtime else {})

    return replace(_answer(attempt), libraries=libraries, reuse=source.reuse)


def launch(waiting: int) -> Answer:
    kernel = _built[0]
    answer = _answer(lambda: kernel.backlog.launch_all(kernel.launch, waiting))
    if answer.declined and kernel.launches > 1:
        summary = f"the kernel took this workload, and then declined some values: {answer.declined}"
        return Answer((Finding(Check.ERROR, summary),))
    if _versions[kernel.session][0] != len(sys.modules):
        return replace(answer, libraries=_libraries(kernel.session))
    return answer


def launch_under(condition: LaunchCondition) -> Answer:
    """Build the last kernel again for a condition, and launch it once. It may decline the condition."""
    kernel = _built[0]
    source = replace(kernel.source, _condition=condition, _folder=None, reuse=kernel.source.reuse and Reuse())

    def attempt() -> None:
        with _threads_of(source, kernel.libraries):
            if (function := kernel.session.build(source).launch) is None:
                raise Unsupported
            replace(kernel, function=function, buffers=source.buffers).launch()

    return _answer(attempt)


def _threads_of(source: Source, libraries: int) -> AbstractContextManager[None]:
    if not source.threads:
        return nullcontext()
    from opmatrix.running.thread_limit import thread_limit  # here, since only this condition needs it

    return thread_limit(source.threads, source.resolved.thread_variables, libraries)


def _libraries(session: Session) -> Mapping[str, str]:
    """Return the session's libraries. They are listed again after any import, as by a running kernel."""
    if session not in _versions or _versions[session][0] != len(sys.modules):
        found = {str(name): str(version) for name, version in session.libraries().items()}
        _versions[session] = len(sys.modules), found
    return _versions[session][1]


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
        return Answer(died=str(error) or "the process that ran the kernel has ended")
    except Poisoned as error:
        first, *rest = str(error).splitlines() or ["the backend says that its process is spoilt"]
        return Answer((Finding(Check.ERROR, first, tuple(rest), theme=first[:40]),), poisoned=True)


def _source(task: Task) -> Source:
    return source_of(
        task.implementation, task.workload.params, task.resolved, task.cached, task.keep, task.memory
    )
