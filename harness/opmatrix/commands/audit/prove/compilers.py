"""The workers that compile for a proof. One that crashes or hangs loses one compile, and is replaced."""

import threading
from typing import Self

from opmatrix.api.code import MachineCode
from opmatrix.base.checks import Check, Finding
from opmatrix.base.errors import InputError
from opmatrix.base.process.worker import START_SECONDS, Crashed, TimedOut, Worker, WorkerError
from opmatrix.base.project import Project
from opmatrix.commands.audit.prove.claims import Absent, Build, Compiled, CompileOrder, Failed
from opmatrix.commands.audit.prove.features import features_used
from opmatrix.running.messages import Answer
from opmatrix.running.threads import thread_environment

_CHECKS: dict[type[Exception], Check] = {Crashed: Check.CRASH, TimedOut: Check.TIMEOUT}


class Compilers:
    """Compiles cases in workers. Each thread that calls `build` gets its own worker on its first call."""

    def __init__(self, project: Project, timeout: float) -> None:
        self._project, self._timeout = project, timeout
        self._workers: dict[int, Worker] = {}
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.close()

    def build(self, order: CompileOrder) -> Build:
        planned, worker = order.planned, self._worker()
        arguments = planned.kernel, planned.case.workload.params, planned.resolved
        try:
            patience = max(self._timeout, START_SECONDS)
            worker.call("prepare", self._project, planned.kernel, planned.resolved, timeout=patience)
            code: MachineCode | Answer = worker.call(
                "read", *arguments, order.digest, order.features, timeout=self._timeout
            )
        except (WorkerError, InputError) as error:
            check = _CHECKS.get(type(error), Check.ERROR)
            first, *rest = str(error).splitlines()
            return Failed(Finding(check, first, (*rest, *getattr(error, "traceback", "").splitlines())))
        if isinstance(code, Answer):
            return Absent(code.declined) if code.declined else Failed(code.findings[0])
        return Compiled(code.digest, features_used(planned.resolved.arch, code.assembly))

    def _worker(self) -> Worker:
        thread = threading.get_ident()
        with self._lock:
            if self._closed:
                raise RuntimeError("the proof has ended")
            if thread in self._workers and not self._workers[thread].alive:
                self._workers.pop(thread).close()
            if thread not in self._workers:
                self._workers[thread] = Worker(
                    "opmatrix.running.code_service",
                    python_path=self._project.python_path,
                    environment=thread_environment(1),
                )
            return self._workers[thread]
