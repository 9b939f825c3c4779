"""Takes one case through its checks."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opmatrix.checks import Check, Finding
from opmatrix.errors import InputError
from opmatrix.plan.model import Implementation, PlannedCase
from opmatrix.process.worker import START_SECONDS, CallRaised, TimedOut, Worker, WorkerError
from opmatrix.project import Project
from opmatrix.run.job import Answer, Job, Progress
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
    save: Path | None = None
    wrapper: tuple[str, ...] = ()


class Unjudged(Exception):
    """The oracle failed, so nothing is known of the kernel. No known failure excuses this."""


class Runner:
    def __init__(self, project: Project, settings: Settings) -> None:
        self.settings = settings
        self._patience = None if settings.timeout is None else max(settings.timeout, START_SECONDS)
        self.pool = Pool(project, settings.threads, settings.wrapper)

    def run(self, planned: PlannedCase) -> Execution:
        implementation, settings = planned.kernel, self.settings
        keeps = settings.keep and implementation.key.backend == "tvm"
        keep = settings.keep / planned.case.name if settings.keep and keeps else None
        job = Job(
            planned.case.workload,
            implementation,
            planned.resolved,
            planned.checks,
            settings.seed,
            self.pool.memory,
            keep,
            saving=bool(settings.save),
        )
        progress, built, answer = Progress(), Answer(), Answer()
        stage, launched = "while starting", False
        try:
            worker = self.pool.backend(implementation, planned.resolved, self._patience)
            kernel = _Timed(worker, settings.timeout)
            stage = "while building the kernel"
            if not (built := (answer := kernel.call("build", job))).final:
                progress = self._ask(implementation, "begin", job)
            while progress.upcoming and not answer.final:
                stage, launched = f"on the inputs of the {progress.upcoming} check", True
                if not (answer := kernel.call("launch")).final:
                    progress = self._ask(implementation, "advance")
        except (WorkerError, InputError) as error:
            answer = Answer((self._finding(error, stage),))
        findings = sorted(
            [*progress.findings, *answer.findings], key=lambda each: list(Check).index(each.check)
        )
        if answer.poisoned or any(finding.check is Check.BOUNDS for finding in findings):
            self.pool.retire(planned.resolved)
        return Execution(
            tuple(findings),
            progress.judged,
            launched=launched and not answer.declined,
            complete=launched and progress.upcoming is None,
            kept=keep,
            declined=answer.declined,
            implementation=built.implementation,
            libraries=built.libraries,
        )

    def save(self, planned: PlannedCase, execution: Execution, findings: Sequence[Finding]) -> list[str]:
        """Write the arrays behind these findings of the case that ran last, if the settings ask for it."""
        folder, implementation = self.settings.save, planned.implementation
        if not (folder and implementation and execution.launched):
            return []
        saved = []
        for finding in findings:
            words = filter(None, (finding.check, re.sub(r"\W+", "_", finding.theme)))
            path = folder / planned.case.name / f"{'-'.join(words)}.npz"
            saved.append(self._ask(implementation, "save", finding, path))
        return saved

    def _ask(self, implementation: Implementation, function: str, *arguments: object) -> Any:
        limit = None if self._patience is None else 10 * self._patience
        try:
            return self.pool.oracle(implementation, self._patience).call(function, *arguments, timeout=limit)
        except (WorkerError, InputError) as error:
            trace = error.traceback if isinstance(error, CallRaised) else ""
            message = f"the reference failed, so the kernel wasn't checked: {error}\n{trace}"
            raise Unjudged(message.strip()) from None

    def _finding(self, error: Exception, stage: str) -> Finding:
        if isinstance(error, TimedOut):
            limit = self._patience if stage == "while starting" else self.settings.timeout
            return Finding(Check.TIMEOUT, f"timed out {stage}: the limit is {limit:g} s (--matrix-timeout)")
        if isinstance(error, CallRaised | InputError):
            first, *rest = str(error).splitlines()
            trace = error.traceback.splitlines() if isinstance(error, CallRaised) else []
            return Finding(
                Check.ERROR, f"{first} ({stage})", (*rest, *trace), theme=first.partition(":")[0][:40]
            )
        cause = re.search(r"SIG\w+|status \d+", str(error))
        return Finding(Check.CRASH, f"{error} {stage}", theme=cause[0] if cause else "")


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
