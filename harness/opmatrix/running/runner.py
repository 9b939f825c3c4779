"""Takes one case through its checks.

The next case isn't compiled while this one is checked. That would save no CPU time, and pytest's `-n` already
uses the other cores.
"""

import re
import time
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from opmatrix.api.code import Code
from opmatrix.base.checks import CONDITION_CHECKS, ENDING_PATTERN, VALUE_CHECKS, Check, Finding
from opmatrix.base.conditions import LaunchCondition
from opmatrix.base.errors import InputError
from opmatrix.base.numerics import combined
from opmatrix.base.process.worker import START_SECONDS, CallRaised, Crashed, TimedOut, Worker, WorkerError
from opmatrix.base.project import Project
from opmatrix.planning.cost import is_large, patience
from opmatrix.planning.plan import Implementation, PlannedCase
from opmatrix.running.conditions import is_threaded, takes_conditions
from opmatrix.running.diagnosis.diagnose import diagnose
from opmatrix.running.diagnosis.model import Diagnosis
from opmatrix.running.execution import Execution
from opmatrix.running.messages import Answer, Progress, Task
from opmatrix.running.pool import Pool, ServedCase

DEFAULT_TIMEOUT = 120.0


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    timeout: float | None = DEFAULT_TIMEOUT
    """The seconds allowed to build and launch a kernel. A worker's start and the oracle don't count."""
    threads: int = 1
    keep: Path | None = None
    save: Path | None = None
    wrapper: tuple[str, ...] = ()
    cached: bool = True
    exact_threads: bool = False
    """True if the user chose `threads`, so that no environment variable lowers it."""
    thorough: bool = True
    """Whether each case gets every view of its conditions, and a new worker for `cold`."""
    cold: Container[str] | None = None
    """The ids of the cases that get the `cold` check. With `None`, all that are large enough do."""
    conditions: frozenset[Check] = CONDITION_CHECKS
    exact_timeout: bool = True
    """True if the user chose `timeout`, so that it isn't extended for a large case."""


class Unjudged(Exception):
    """The oracle failed, so nothing is known of the kernel. No known failure excuses this."""


class Runner:
    def __init__(self, project: Project, settings: Settings) -> None:
        self.settings = settings
        self._patience = None if settings.timeout is None else max(settings.timeout, START_SECONDS)
        self._limit = settings.timeout
        """The time limit of the case that ran last."""
        self.pool = Pool(project, settings.threads, settings.exact_threads, settings.wrapper)

    def run(self, planned: PlannedCase, conditions: frozenset[Check] = CONDITION_CHECKS) -> Execution:
        task, implementation = self._task(planned), planned.kernel
        stretch = 1 if self.settings.exact_timeout else patience(task.workload)
        self._limit = self.settings.timeout and self.settings.timeout * stretch
        if not planned.resolved.compile_only:
            self.pool.start_oracle()  # the two workers start side by side
        progress, built, answer = Progress(), Answer(), Answer()
        stage, launched, start = "while starting", False, time.monotonic()
        kernel, failure, libraries, raised = None, None, dict[str, str](), dict[str, Finding]()
        try:
            worker = self.pool.backend(implementation, planned.resolved, self._patience)
            kernel = _Timed(worker, self._limit)
            stage, start = "while building the kernel", time.monotonic()
            if not (built := (answer := kernel.call("build", task))).final:
                numerics = combined(*(each.numerics for each in (*planned.numerics, *built.declared)))
                task = replace(
                    task, numerics=numerics, conditions=conditions & self._conditions(planned, built)
                )
                progress = self._ask("begin", task, operator_of=implementation)
            while progress.upcoming and not progress.condition and not answer.final:
                launched = True
                answer = kernel.call("launch", progress.waiting)
                libraries |= answer.libraries
                if not answer.final:
                    progress = self._ask("advance")
            while progress.condition and not answer.final:
                try:
                    outcome = self._launch_under(progress.condition, task, kernel)
                except CallRaised as error:  # the worker can still take the other conditions
                    outcome = Answer((self._finding(error, _stage(progress)),))
                if outcome.poisoned:
                    answer = outcome
                else:
                    for each in outcome.findings:
                        raised.setdefault(each.summary, _placed(each, progress))
                    progress = self._ask("advance", outcome.final)
        except (WorkerError, InputError) as error:
            failure = error
        if progress.waiting:  # any launch in the backlog may be the one that failed
            progress = self._ask("abandon")
        if failure:
            stage = _stage(progress) if launched else stage
            answer = Answer((self._finding(failure, stage),), poisoned=isinstance(failure, Crashed))
        findings = sorted(
            [*progress.findings, *raised.values(), *(_placed(each, progress) for each in answer.findings)],
            key=lambda each: list(Check).index(each.check),
        )
        seconds = time.monotonic() - start - (kernel.untimed if kernel else 0)
        self.pool.current.served.append(ServedCase(planned, seconds))
        if (
            self.pool.current.cold
            or answer.poisoned
            or any(finding.check is Check.BOUNDS for finding in findings)
        ):
            self.pool.retire()
        if is_large(task.workload) and not planned.resolved.compile_only:
            self.pool.release()
        return Execution(
            tuple(findings),
            progress.judged,
            launched=launched and not answer.declined,
            complete=launched and progress.upcoming is None,
            kept=task.keep if task.keep and task.keep.is_dir() else None,
            declined=answer.declined,
            implementation=built.implementation,
            libraries={**built.libraries, **libraries},
            seconds=seconds,
            reuse=built.reuse,
            threads=task.threads,
            declared=(*planned.numerics, *built.declared) if launched else (),
            used=progress.used,
            sampled=progress.sampled,
        )

    def _conditions(self, planned: PlannedCase, built: Answer) -> frozenset[Check]:
        settings, workload = self.settings, planned.case.workload
        chosen = is_threaded(workload) if settings.cold is None else planned.id in settings.cold
        cold = [Check.COLD] * (chosen and Check.THREADS in built.conditions and not settings.wrapper)
        possible = built.conditions.union([Check.REPEAT], cold) if takes_conditions(workload) else set()
        return settings.conditions & possible

    def _launch_under(self, condition: LaunchCondition, task: Task, kernel: "_Timed") -> Answer:
        """Launch once under a condition. Each has the whole time limit, since it may build again."""
        pool, timed = self.pool, _Timed(kernel.worker, self._limit)
        if condition.check is Check.REPEAT:
            return timed.call("launch", 0)
        if condition.check is not Check.COLD:
            return timed.call("launch_under", condition)
        usual, start = pool.current, time.monotonic()
        timed.worker = pool.backend(task.implementation, task.resolved, self._patience, condition.threads)
        kernel.untimed += time.monotonic() - start
        if not (answer := timed.call("build", replace(task, keep=None))).final:
            answer = timed.call("launch", 0)
        if not answer.findings:  # otherwise the diagnosis needs this worker
            pool.current = usual
            if self.settings.thorough:
                pool.retire_cold()
        return answer

    def export(
        self, planned: PlannedCase, with_runtime: bool
    ) -> tuple[Execution, Code | None, Mapping[str, bytes]]:
        """Compile the case's kernel to files, and launch nothing."""
        resolved = replace(planned.resolved, compile_only="it is for a bundle")
        try:
            worker = self.pool.backend(planned.kernel, resolved, self._patience)
            task = replace(self._task(planned), resolved=resolved)
            answer: Answer = worker.call("export", task, with_runtime, timeout=self.settings.timeout)
        except WorkerError as error:
            answer = Answer((self._finding(error, "while building the kernel"),))
        execution = Execution(
            answer.findings, (), False, False, declined=answer.declined, libraries=answer.libraries
        )
        return execution, answer.code, answer.runtime

    def diagnose(self, planned: PlannedCase, execution: Execution) -> Diagnosis:
        """Explain what went wrong in the worker of the case that ran last."""
        resolved = planned.resolved
        required = min((each.requires for each in planned.case.conditions), key=len)
        needs = resolved.needs | planned.kernel.requires | required
        hung = any(each.check is Check.TIMEOUT for each in execution.findings)
        record = self.pool.current.worker.record()
        return diagnose(record, resolved.arch, needs, hung, *self.pool.explain(resolved, record.loaded))

    def save(self, planned: PlannedCase, execution: Execution, findings: Sequence[Finding]) -> list[str]:
        """Write the arrays behind these findings of the case that ran last, if the settings ask for it."""
        folder = self.settings.save
        if not (folder and execution.launched):
            return []
        saved = []
        for finding in findings:
            words = filter(None, (finding.check, re.sub(r"\W+", "_", finding.theme)))
            path = folder / planned.case.name / f"{'-'.join(words)}.npz"
            saved.append(self._ask("save", finding, path))
        return saved

    def _task(self, planned: PlannedCase) -> Task:
        settings = self.settings
        return Task(
            planned.case.workload,
            planned.kernel,
            planned.resolved,
            planned.checks,
            settings.seed,
            self.pool.memory,
            settings.keep / planned.case.name if settings.keep else None,
            saving=bool(settings.save),
            cached=settings.cached and not settings.keep,
            known=planned.known,
            # A known failure may need any one of the views.
            thorough=settings.thorough or any(each.check not in VALUE_CHECKS for each in planned.known),
            threads=self.pool.threads_for(planned.resolved),
        )

    def _ask(self, function: str, *arguments: object, operator_of: Implementation | None = None) -> Any:
        """Call a function in the oracle's worker. Raises `Unjudged` if that fails.

        A dead oracle is restarted only on a case's first call, which is the one that gives `operator_of`.
        """
        limit = None if self._patience is None else 10 * max(self._patience, self._limit or 0)
        try:
            if operator_of:
                self.pool.start_oracle()
                self.pool.load_operator(operator_of, self._patience)
            return self.pool.oracle.call(function, *arguments, timeout=limit)
        except Crashed as error:
            message = str(error).replace("the worker", "the oracle's worker")
            raise Unjudged(f"the reference failed, so the kernel wasn't checked: {message}") from None
        except (WorkerError, InputError) as error:
            trace = error.traceback if isinstance(error, CallRaised) else ""
            message = f"the reference failed, so the kernel wasn't checked: {error}\n{trace}"
            raise Unjudged(message.strip()) from None

    def _finding(self, error: Exception, stage: str) -> Finding:
        if isinstance(error, TimedOut):
            limit = self._patience if stage == "while starting" else self._limit
            return Finding(Check.TIMEOUT, f"timed out {stage}: the limit is {limit:g} s (--matrix-timeout)")
        if isinstance(error, CallRaised | InputError):
            first, *rest = str(error).splitlines()
            trace = error.traceback.splitlines() if isinstance(error, CallRaised) else []
            return Finding(
                Check.ERROR, f"{first} ({stage})", (*rest, *trace), theme=first.partition(":")[0][:40]
            )
        cause = re.search(ENDING_PATTERN, str(error))
        return Finding(Check.CRASH, f"{error} {stage}", theme=cause[0] if cause else "")


def _stage(progress: Progress) -> str:
    return f"on the inputs of the {progress.upcoming} check"


def _placed(finding: Finding, progress: Progress) -> Finding:
    """Add the inputs and the condition of the launch on which a worker's finding came up."""
    finding = finding.on(progress.input_kind)
    return finding.under(str(progress.condition)) if progress.condition else finding


@dataclass
class _Timed:
    """A worker whose calls all count against one time limit."""

    worker: Worker
    left: float | None
    untimed: float = 0.0

    def call(self, function: str, *arguments: object) -> Answer:
        start, before = time.monotonic(), self.worker.untimed
        result: Answer = self.worker.call(function, *arguments, timeout=self.left)
        self.untimed += (pause := self.worker.untimed - before)
        if result.died:
            raise Crashed(result.died)
        if self.left is not None:
            self.left -= time.monotonic() - start - pause
            if self.left < 0:
                raise TimedOut
        return result
