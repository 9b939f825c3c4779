"""Takes one case through its checks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opmatrix.checks import Check, Finding
from opmatrix.errors import InputError
from opmatrix.plan.model import PlannedCase
from opmatrix.process.worker import START_SECONDS, CallRaised, TimedOut, Worker, WorkerError
from opmatrix.project import Project
from opmatrix.run.job import Job
from opmatrix.run.pool import Pool
from opmatrix.verdict import Execution

DEFAULT_TIMEOUT = 120.0


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    timeout: float | None = DEFAULT_TIMEOUT
    """For building and launching a kernel. A worker's start and the oracle's work don't count."""
    threads: int = 1
    keep: Path | None = None
    wrapper: tuple[str, ...] = ()


class Unjudged(Exception):
    """The oracle failed, so nothing is known of the kernel. No known failure excuses this."""


class Runner:
    def __init__(self, project: Project, settings: Settings) -> None:
        self._settings = settings
        self._patience = None if settings.timeout is None else max(settings.timeout, START_SECONDS)
        self.pool = Pool(project, settings.threads, settings.wrapper)

    def run(self, planned: PlannedCase) -> Execution:
        implementation, settings = planned.implementation, self._settings
        if implementation is None:
            raise ValueError(f"{planned.case.id} is {planned.status} and can't run")
        keep = (
            settings.keep / planned.case.name
            if settings.keep and implementation.key.backend == "tvm"
            else None
        )
        job = Job(
            planned.case.workload, implementation, planned.resolved, settings.seed, self.pool.memory, keep
        )
        checks = [Check.RANDOM] if implementation.inexact else [Check.EXACT, Check.RANDOM]
        findings: list[Finding] = []
        judged: list[Check] = []
        stage, launched = "while starting", False
        try:
            kernel = _Timed(self.pool.backend(implementation, self._patience), settings.timeout)
            stage = "while building the kernel"
            findings += kernel.call("build", job)
            for check in () if findings else checks:
                with self._oracle(job) as oracle:
                    oracle.call("prepare", job, check, timeout=self._oracle_limit)
                stage, launched = f"on the inputs of the {check} check", True
                if refused := kernel.call("launch"):
                    findings += refused
                    break
                with self._oracle(job) as oracle:
                    findings += oracle.call("judge", job, check, timeout=self._oracle_limit)
                judged.append(check)
        except (WorkerError, InputError) as error:
            findings.append(self._finding(error, stage))
        if any(finding.check is Check.BOUNDS for finding in findings):
            self.pool.retire(implementation)
        return Execution(tuple(findings), tuple(judged), launched, complete=judged == checks, kept=keep)

    @property
    def _oracle_limit(self) -> float | None:
        return None if self._patience is None else 10 * self._patience

    @contextmanager
    def _oracle(self, job: Job) -> Iterator[Worker]:
        try:
            yield self.pool.oracle(job.implementation, self._patience)
        except (WorkerError, InputError) as error:
            raise Unjudged(
                f"{error}\n{error.traceback if isinstance(error, CallRaised) else ''}".strip()
            ) from None

    def _finding(self, error: Exception, stage: str) -> Finding:
        if isinstance(error, TimedOut):
            limit = self._patience if stage == "while starting" else self._settings.timeout
            return Finding(Check.TIMEOUT, f"timed out {stage}: the limit is {limit:g} s (--matrix-timeout)")
        if isinstance(error, CallRaised | InputError):
            first, *rest = str(error).splitlines()
            trace = error.traceback.splitlines() if isinstance(error, CallRaised) else []
            return Finding(Check.ERROR, f"{first} ({stage})", (*rest, *trace))
        return Finding(Check.CRASH, f"{error} {stage}")


@dataclass
class _Timed:
    """A worker whose calls share one allowance of time."""

    worker: Worker
    left: float | None

    def call(self, function: str, *arguments: object) -> Any:
        start = time.monotonic()
        result = self.worker.call(function, *arguments, timeout=self.left)
        if self.left is not None:
            self.left -= time.monotonic() - start
            if self.left < 0:
                raise TimedOut
        return result
