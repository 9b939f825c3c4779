"""The long-lived workers of one pytest process, and the memory that they share."""

import os
from collections.abc import Sequence
from contextlib import ExitStack

from opmatrix.plan.model import Implementation
from opmatrix.process.memory import anonymous_file
from opmatrix.process.recorder import Record
from opmatrix.process.worker import Worker
from opmatrix.project import Project
from opmatrix.targets.parse import TVM_KINDS
from opmatrix.targets.target import Resolved

_THREAD_VARIABLES = (
    "TVM_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "POCL_MAX_PTHREAD_COUNT",
)
# Left alone, TVM pins every process's threads to the same cores, and all spin while the oracle works.
# OpenBLAS's spin for 0.1 s when NumPy is imported and after each product.
_IDLE_THREADS = {
    "TVM_BIND_THREADS": "0",
    "TVM_THREAD_POOL_SPIN_COUNT": "0",
    "OMP_WAIT_POLICY": "passive",
    "OPENBLAS_THREAD_TIMEOUT": "4",
}
_ORACLE = ("oracle", "")


class Pool:
    """A worker starts when it is first needed, and again after it has died."""

    def __init__(self, project: Project, threads: int, wrapper: Sequence[str]) -> None:
        self._project = project
        self._threads = threads
        self._wrapper = wrapper
        self._workers: dict[tuple[str, str], tuple[Worker, set[str]]] = {}
        self.memory = anonymous_file()

    def oracle(self, implementation: Implementation, timeout: float | None) -> Worker:
        self.start_oracle()
        return self._with(_ORACLE, [implementation.operator_module], timeout)

    def backend(self, implementation: Implementation, resolved: Resolved, timeout: float | None) -> Worker:
        slot = _slot(resolved)
        if fresh := not self._alive(slot):
            self._start(slot, "kernel_service", self._threads, self._wrapper)
        # The kernel's file comes first, since it may choose which build of a library is imported.
        worker = self._with(slot, [implementation.module, implementation.operator_module], timeout)
        if fresh:
            worker.call("load_backend", resolved.backend, timeout=timeout)
        return worker

    def retire(self, resolved: Resolved) -> None:
        """Make sure that the next case doesn't inherit this worker's damaged memory."""
        self._workers[_slot(resolved)][0].kill()

    def record(self, resolved: Resolved) -> Record:
        return self._workers[_slot(resolved)][0].record()

    def take_output(self) -> str:
        return "".join(worker.take_output() for worker, _ in self._workers.values())

    def close(self) -> None:
        with ExitStack() as stack:
            stack.callback(os.close, self.memory)
            for worker, _ in self._workers.values():
                stack.callback(worker.close)

    def _alive(self, slot: tuple[str, str]) -> bool:
        return slot in self._workers and self._workers[slot][0].alive

    def start_oracle(self) -> None:
        if not self._alive(_ORACLE):
            self._start(_ORACLE, "oracle_service", 1, ())

    def _start(self, slot: tuple[str, str], service: str, threads: int, wrapper: Sequence[str]) -> Worker:
        if slot in self._workers:
            self._workers.pop(slot)[0].close()
        worker = Worker(
            f"opmatrix.run.{service}",
            python_path=self._project.python_path,
            environment=thread_environment(threads),
            descriptors=[self.memory],
            wrapper=wrapper,
            recorded=slot != _ORACLE,
        )
        self._workers[slot] = worker, set()
        return worker

    def _with(self, slot: tuple[str, str], modules: Sequence[str], timeout: float | None) -> Worker:
        worker, loaded = self._workers[slot]
        for module in modules:
            if module and module not in loaded:
                worker.call("load", self._project, module, timeout=timeout)
                loaded.add(module)
        return worker


def thread_environment(threads: int) -> dict[str, str]:
    """Caps the thread pools, keeping any lower number that the user has set."""
    asked = {name: os.environ.get(name, "") for name in _THREAD_VARIABLES}
    capped = {
        name: min(threads, int(text) or threads) if text.isdecimal() else threads
        for name, text in asked.items()
    }
    idle = {name: os.environ.get(name, value) for name, value in _IDLE_THREADS.items()}
    return {name: str(count) for name, count in capped.items()} | idle


def _slot(resolved: Resolved) -> tuple[str, str]:
    """Two libraries may bring two OpenMP runtimes, and a library is set up once in a process. So each
    target that TVM doesn't compile has a process to itself.
    """
    if resolved.packed:
        return resolved.backend, resolved.target.kind
    return resolved.backend, "" if resolved.target.kind in TVM_KINDS else str(resolved.target)
