"""The long-lived workers of one pytest process, and the memory that they share."""

import os
from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opmatrix.base.errors import InputError
from opmatrix.base.process.inventory import Inventory
from opmatrix.base.process.memory import anonymous_file
from opmatrix.base.process.recorder import Loaded
from opmatrix.base.process.worker import START_SECONDS, Crashed, Worker, WorkerError
from opmatrix.base.project import Project
from opmatrix.machine.target import Resolved
from opmatrix.planning.plan import Implementation, PlannedCase
from opmatrix.running.threads import thread_count, thread_environment

_ORACLE, _DIAGNOSIS = "oracle", "diagnosis"


class ServedCase(NamedTuple):
    """A case that a worker has run, and how long it took."""

    planned: PlannedCase
    seconds: float


@dataclass
class PooledWorker:
    """A worker of the pool, with what it has done so far."""

    worker: Worker
    threads: int
    cold: bool = False
    """Whether it is kept for the `cold` check."""
    loaded: set[Hashable] = field(default_factory=set)
    """The modules that it has imported, and the sessions that it has opened."""
    modules: tuple[str, ...] = ()
    """The modules of the kernel that it was last given."""
    served: list[ServedCase] = field(default_factory=list)


class Pool:
    """Starts each worker when it is first needed, and again after it has died."""

    def __init__(self, project: Project, threads: int, exact: bool, wrapper: Sequence[str]) -> None:
        """Unless `exact` is set, a lower count in one of a backend's variables replaces `threads`."""
        self._project = project
        self._threads, self._exact = threads, exact
        self._wrapper = wrapper
        self._members: dict[Hashable, PooledWorker] = {}
        self._released = Inventory.of_all([])
        """The code that was loaded in the workers that `release` has ended."""
        self.memory = anonymous_file()
        self.current: PooledWorker
        """The worker that `backend` returned most recently."""
        self.deaths: list[str] = []
        """A message for each kernel's worker that died while it had no case."""

    def start_oracle(self) -> None:
        if not self._alive(_ORACLE):
            self._start(_ORACLE, "oracle_service")

    @property
    def oracle(self) -> Worker:
        """The oracle's worker. A dead one isn't replaced, since a new one wouldn't know the current case."""
        return self._members[_ORACLE].worker

    def load_operator(self, implementation: Implementation, timeout: float | None) -> None:
        self._load(self._members[_ORACLE], "load", implementation.operator_module, timeout)

    def backend(
        self, implementation: Implementation, resolved: Resolved, timeout: float | None, cold: int = 0
    ) -> Worker:
        """Return the worker for a kernel, and start it if needed.

        If `cold` isn't 0, return the separate worker for the `cold` check, with that many threads.
        """
        # The kernel's file comes first, since it may choose which build of a library is imported.
        modules = implementation.module, implementation.operator_module
        slot = self._slot(resolved, modules, cold)
        if not self._alive(slot):
            self._start(slot, "kernel_service", resolved, cold)
        self.current = member = self._members[slot]
        member.modules = modules
        self._load(member, "load", implementation.module, timeout)
        self._load(member, "load_operator", implementation.operator_module, timeout)
        self._load(member, "load", resolved.module, timeout)
        if resolved.session not in member.loaded:
            member.worker.call("open_session", resolved, member.threads, timeout=timeout)
            member.loaded.add(resolved.session)
        return member.worker

    def threads_for(self, resolved: Resolved) -> int:
        return self._threads if self._exact else thread_count(self._threads, resolved.thread_variables)

    def explain(self, resolved: Resolved, loaded: Sequence[Loaded]) -> tuple[list[str], dict[str, str]]:
        """Ask the backends about a worker's libraries. Return the causes that they see, and the versions."""
        if not self._alive(_DIAGNOSIS):
            self._start(_DIAGNOSIS, "diagnosis.service")
        member = self._members[_DIAGNOSIS]
        try:
            self._load(member, "load", resolved.module, START_SECONDS)
            causes, versions = member.worker.call("explain", loaded, timeout=5 * START_SECONDS)
        except (WorkerError, InputError) as error:
            return [f"a backend failed to diagnose this: {error}"], {}
        return causes, versions

    def retire(self) -> None:
        """End the current worker, so that the next case inherits nothing from it."""
        self._note_death(self.current)
        self.current.worker.kill()
        self.retire_cold()

    def release(self) -> None:
        """Free a large case's memory. Its worker must end too, since libraries hold on to freed memory."""
        if self.current.worker.alive and (loaded := self._ask_idle(self.current, "inventory")):
            self._released = Inventory.of_all([self._released, loaded])
        if not self._wrapper:  # a debugger or a profiler keeps its process
            self.retire()
        size = os.fstat(self.memory).st_size
        os.ftruncate(self.memory, 0)
        os.ftruncate(self.memory, size)  # the workers still map it

    def retire_cold(self) -> None:
        for member in self._members.values():
            if member.cold:
                member.worker.kill()

    def take_output(self) -> str:
        return "".join(each.worker.take_output() for each in self._members.values())

    def inventory(self) -> Inventory:
        """List the code that the living and the released workers have loaded."""
        answers = (
            self._ask_idle(each, "inventory") for slot, each in self._members.items() if slot != _DIAGNOSIS
        )
        return Inventory.of_all([self._released, *filter(None, answers)])

    def close(self) -> None:
        with ExitStack() as stack:
            stack.callback(os.close, self.memory)
            for member in self._members.values():
                stack.callback(member.worker.close)
                self._note_death(member)

    def _slot(self, resolved: Resolved, modules: tuple[str, ...], cold: int) -> Hashable:
        """Return the key of the worker that should run a kernel from these modules.

        A library built with -ffast-math changes the floating-point mode of the process that loads it. Its
        kernel is judged in that mode, as its users would run it, so it keeps that worker and others get a new
        one.
        """
        shared = resolved.backend, resolved.worker, bool(resolved.emulator), cold
        if (shared, modules) in self._members:
            return shared, modules
        member = self._members.get(shared)
        if member and member.modules != modules and self._ask_idle(member, "has_changed_mode"):
            self._members[shared, member.modules] = self._members.pop(shared)
        return shared

    def _alive(self, slot: Hashable) -> bool:
        return slot in self._members and self._members[slot].worker.alive

    def _start(self, slot: Hashable, service: str, resolved: Resolved | None = None, cold: int = 0) -> None:
        """Start a worker. A kernel's worker gets the `resolved` target's threads, and any other gets one."""
        threads, environment = 1, thread_environment(1)
        if resolved:
            threads = cold or self.threads_for(resolved)
            defaults = {name: os.environ.get(name, value) for name, value in resolved.environment}
            environment = defaults | thread_environment(threads, resolved.thread_variables)
        if earlier := self._members.pop(slot, None):
            self._note_death(earlier)
            earlier.worker.close()
        worker = Worker(
            f"opmatrix.running.{service}",
            python_path=self._project.python_path,
            environment=environment,
            descriptors=[self.memory],
            wrapper=self._wrapper if resolved else (),
            recorded=bool(resolved),
        )
        self._members[slot] = PooledWorker(worker, threads, bool(cold))

    def _load(self, member: PooledWorker, function: str, module: str, timeout: float | None) -> None:
        if module and module not in member.loaded:
            member.worker.call(function, self._project, module, timeout=timeout)
            member.loaded.add(module)

    def _ask_idle(self, member: PooledWorker, function: str) -> Any:
        """Call a function in a worker that has no case. Return `None` if the worker gives no answer."""
        try:
            return member.worker.call(function, timeout=START_SECONDS)
        except WorkerError as error:
            if isinstance(error, Crashed):
                self._note_death(member, str(error))
            return None

    def _note_death(self, member: PooledWorker, cause: str = "") -> None:
        if (cause := cause or member.worker.unnoticed_death()) and member.served:
            last = member.served[-1].planned.case.id
            self.deaths.append(
                f"{cause} after {last} had ended; that kernel, or an earlier one in the same worker, "
                "may have left a thread running or damaged memory"
            )
