"""The long-lived workers of one pytest process, and the memory that they share."""

import os
from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opmatrix.base.process.inventory import Inventory
from opmatrix.base.process.memory import anonymous_file
from opmatrix.base.process.worker import START_SECONDS, Crashed, Worker, WorkerError
from opmatrix.base.project import Project
from opmatrix.machine.spelling import TVM_KINDS
from opmatrix.machine.target import Resolved
from opmatrix.planning.plan import Implementation, PlannedCase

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
_ORACLE = "oracle"


class Served(NamedTuple):
    """A case that a worker has run, and how long it took."""

    planned: PlannedCase
    seconds: float


@dataclass
class Member:
    """A worker of the pool, with what it has done so far."""

    worker: Worker
    loaded: set[str] = field(default_factory=set)
    modules: tuple[str, ...] = ()
    """The modules of the kernel that it was last given."""
    served: list[Served] = field(default_factory=list)


class Pool:
    """A worker starts when it is first needed, and again after it has died."""

    def __init__(self, project: Project, threads: int, wrapper: Sequence[str]) -> None:
        self._project = project
        self._threads = threads
        self._wrapper = wrapper
        self._members: dict[Hashable, Member] = {}
        self.memory = anonymous_file()
        self.current: Member
        """The worker that `backend` gave last."""
        self.deaths: list[str] = []
        """A message for each kernel's worker that died while it had no case."""

    def start_oracle(self) -> None:
        if not self._alive(_ORACLE):
            self._start(_ORACLE, "oracle_service", 1, ())

    @property
    def oracle(self) -> Worker:
        """The oracle's worker, even if it has died: a new one would know nothing of the present case."""
        return self._members[_ORACLE].worker

    def load_operator(self, implementation: Implementation, timeout: float | None) -> None:
        self._load(self._members[_ORACLE], "load", implementation.operator_module, timeout)

    def backend(self, implementation: Implementation, resolved: Resolved, timeout: float | None) -> Worker:
        # The kernel's file comes first, since it may choose which build of a library is imported.
        modules = implementation.module, implementation.operator_module
        slot = self._slot(resolved, modules)
        if fresh := not self._alive(slot):
            self._start(slot, "kernel_service", self._threads, self._wrapper)
        self.current = member = self._members[slot]
        member.modules = modules
        self._load(member, "load", implementation.module, timeout)
        self._load(member, "load_operator", implementation.operator_module, timeout)
        if fresh:
            member.worker.call("load_backend", resolved.backend, timeout=timeout)
        return member.worker

    def retire(self) -> None:
        """End the current worker, so that the next case inherits nothing from it."""
        self._note_death(self.current)
        self.current.worker.kill()

    def take_output(self) -> str:
        return "".join(each.worker.take_output() for each in self._members.values())

    def inventory(self) -> Inventory:
        """The code that the living workers have loaded."""
        answers = (self._ask_idle(each, "inventory") for each in self._members.values())
        return Inventory.of_all(filter(None, answers))

    def close(self) -> None:
        with ExitStack() as stack:
            stack.callback(os.close, self.memory)
            for member in self._members.values():
                stack.callback(member.worker.close)
                self._note_death(member)

    def _slot(self, resolved: Resolved, modules: tuple[str, ...]) -> Hashable:
        """A library built with -ffast-math changes the floating-point mode of the process that loads it.

        Its kernel is judged in that mode, as its users would run it. So it keeps that worker to itself,
        and the other kernels get a new one.
        """
        shared = _shared_slot(resolved)
        if (shared, modules) in self._members:
            return shared, modules
        member = self._members.get(shared)
        if member and member.modules != modules and self._ask_idle(member, "has_changed_mode"):
            self._members[shared, member.modules] = self._members.pop(shared)
        return shared

    def _alive(self, slot: Hashable) -> bool:
        return slot in self._members and self._members[slot].worker.alive

    def _start(self, slot: Hashable, service: str, threads: int, wrapper: Sequence[str]) -> None:
        if earlier := self._members.pop(slot, None):
            self._note_death(earlier)
            earlier.worker.close()
        worker = Worker(
            f"opmatrix.running.{service}",
            python_path=self._project.python_path,
            environment=thread_environment(threads),
            descriptors=[self.memory],
            wrapper=wrapper,
            recorded=slot != _ORACLE,
        )
        self._members[slot] = Member(worker)

    def _load(self, member: Member, function: str, module: str, timeout: float | None) -> None:
        if module and module not in member.loaded:
            member.worker.call(function, self._project, module, timeout=timeout)
            member.loaded.add(module)

    def _ask_idle(self, member: Member, function: str) -> Any:
        """The answer of a worker that has no case, or `None` if it gives none."""
        try:
            return member.worker.call(function, timeout=START_SECONDS)
        except WorkerError as error:
            if isinstance(error, Crashed):
                self._note_death(member, str(error))
            return None

    def _note_death(self, member: Member, cause: str = "") -> None:
        if (cause := cause or member.worker.unnoticed_death()) and member.served:
            last = member.served[-1].planned.case.id
            self.deaths.append(
                f"{cause} after {last} had ended; that kernel, or an earlier one in the same worker, "
                "may have left a thread running or damaged memory"
            )


def thread_environment(threads: int) -> dict[str, str]:
    """Caps the thread pools, keeping any lower number that the user has set."""
    asked = {name: os.environ.get(name, "") for name in _THREAD_VARIABLES}
    capped = {
        name: min(threads, int(text) or threads) if text.isdecimal() else threads
        for name, text in asked.items()
    }
    idle = {name: os.environ.get(name, value) for name, value in _IDLE_THREADS.items()}
    return {name: str(count) for name, count in capped.items()} | idle


def _shared_slot(resolved: Resolved) -> tuple[str, str]:
    """Two libraries may bring two OpenMP runtimes, and a library is set up once in a process. So each
    target that TVM doesn't compile has a process to itself.
    """
    if resolved.packed:
        return resolved.backend, resolved.target.kind
    return resolved.backend, "" if resolved.target.kind in TVM_KINDS else str(resolved.target)
