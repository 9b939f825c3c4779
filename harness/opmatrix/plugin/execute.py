"""Runs a case, and turns its verdict into a pass, a failure, a skip or an xfail for pytest."""

import datetime
import sys
from collections.abc import Sequence
from dataclasses import replace

import pytest

from opmatrix.base.checks import CONDITION_CHECKS, VALUE_CHECKS, Check
from opmatrix.base.outcome import Outcome
from opmatrix.base.project import Project
from opmatrix.matrix import files
from opmatrix.planning.plan import Mode, Plan, PlannedCase
from opmatrix.planning.request import Request
from opmatrix.plugin.items import CaseItem
from opmatrix.plugin.rootdir import locating_arguments
from opmatrix.results.failure import failure_text
from opmatrix.results.records import CaseResult
from opmatrix.results.repeat import repeat_command
from opmatrix.results.result import identifying_fields, result_of
from opmatrix.results.summary import counted
from opmatrix.results.verdict import Verdict, decide
from opmatrix.running.conditions import cold_cases
from opmatrix.running.diagnosis.model import Diagnosis
from opmatrix.running.execution import Execution
from opmatrix.running.isolation import Dependence, Isolator
from opmatrix.running.runner import DEFAULT_TIMEOUT, Runner, Settings, Unjudged

_REPLAYS = {
    True: "It fails again after {}, as in the repeat command. The fault may lie there.",
    False: "It also passes after the same cases, so it comes and goes. Repeating it may take many tries.",
    None: "The repeat command runs them all again. There was no time to confirm that it fails then.",
}


class Executor:
    def __init__(
        self, config: pytest.Config, project: Project, plan: Plan, request: Request, threads: int
    ) -> None:
        self._config = config
        self._project, self._plan = project, plan
        self._targets = request.targets
        option = config.option
        self._settings = Settings(
            seed=request.seed,
            timeout=option.opmatrix_timeout or (None if option.opmatrix_wrapper else DEFAULT_TIMEOUT),
            exact_timeout=bool(option.opmatrix_timeout),
            threads=option.opmatrix_threads or threads,
            exact_threads=bool(option.opmatrix_threads),
            keep=option.opmatrix_keep,
            save=option.opmatrix_save,
            wrapper=option.opmatrix_wrapper,
            thorough=plan.mode is Mode.FULL,
            cold=cold_cases(plan.cases, plan.mode is Mode.FULL),
            conditions=CONDITION_CHECKS.intersection(option.opmatrix_conditions or CONDITION_CHECKS),
        )
        self._runner = Runner(project, self._settings)
        self._isolator = Isolator(
            self._runner, lambda *case: self._decide(*case).findings, pytest.fail.Exception
        )
        self.pool = self._runner.pool

    def __call__(self, item: CaseItem) -> None:
        planned, item.result = item.planned, None
        item.user_properties += [
            ("target", planned.case.declared.spelling),
            ("resolved_target", str(planned.resolved.target)),
            ("seed", self._settings.seed),
        ]
        try:
            execution = self._runner.run(planned)
            verdict = self._decide(planned, execution)
            saved = self._runner.save(planned, execution, verdict.findings)
        except (Unjudged, pytest.fail.Exception) as error:  # the second is how pytest-timeout interrupts
            reason, repeat = str(error).partition("\n")[0], self._repeat([planned])
            item.result = CaseResult(
                **identifying_fields(planned),
                explored=planned.case.explored,
                outcome=Outcome.FAILED,
                reason=reason,
                failure=str(error),
                repeat=repeat,
            )
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        finally:
            sys.stdout.write(self.pool.take_output())
        item.result = result = result_of(planned, execution, verdict)
        extras = {
            "emulator": result.emulator,
            "implementation": result.implementation,
            "sampled": result.sampled,
        }
        item.user_properties.append(("checks", " ".join(execution.judged)))
        item.user_properties += [(name, text) for name, text in extras.items() if text]
        if verdict.outcome is Outcome.UNSUPPORTED:
            pytest.skip(f"unsupported on {planned.case.declared.spelling}: {result.reason}")
        if verdict.outcome is Outcome.COMPILED:
            pytest.skip(f"compiled only, for {planned.case.declared.spelling}: {result.reason}")
        if verdict.outcome is Outcome.KNOWN_FAILURE:
            pytest.xfail(result.reason)
        if verdict.outcome is Outcome.FAILED:
            item.result = self._explained(result, planned, execution, verdict, saved)
            pytest.fail(item.result.failure, pytrace=False)

    def _decide(self, planned: PlannedCase, execution: Execution) -> Verdict:
        """Judges a case against its known failures, or against none under pytest's `--runxfail`."""
        known = () if self._config.getoption("runxfail", False) else planned.known
        today, checks = datetime.date.today(), planned.case.workload.checks
        verdict = decide(execution, known, today, checks)
        if planned.case.explored:  # a drawn shape that escapes a bug doesn't show that the bug is gone
            return decide(execution, verdict.excuses, today, checks)
        if self._settings.conditions != CONDITION_CHECKS:  # a crash may need a condition that was left out
            known = tuple(each for each in known if each.check in VALUE_CHECKS or each in verdict.excuses)
            return decide(execution, known, today, checks)
        return verdict

    def _explained(
        self,
        result: CaseResult,
        planned: PlannedCase,
        execution: Execution,
        verdict: Verdict,
        saved: Sequence[str],
    ) -> CaseResult:
        diagnosis = self._diagnosis(planned, execution)
        remarks: list[str] = []
        try:
            dependence = self._isolator.examine(planned, verdict.findings) if verdict.findings else None
        except (Unjudged, pytest.fail.Exception) as error:
            dependence, remarks = None, [f"It couldn't be tried alone: {str(error).splitlines()[0]}"]
        finally:
            self.pool.take_output()
        repeat = self._repeat([*(dependence.earlier if dependence else ()), planned])
        if dependence:
            remarks = _dependence_lines(dependence)
            result = replace(result, reason=f"{result.reason}; it passes alone")
        result = replace(result, repeat=repeat, rules_in=self._rules_in(planned))
        text = failure_text(planned, verdict, execution, diagnosis, saved, result, remarks, bool(dependence))
        return replace(result, failure=text)

    def _rules_in(self, planned: PlannedCase) -> tuple[str, ...]:
        """Names the files that could hold a known failure for this case, the narrowest first."""
        project, case = self._project, planned.case
        paths = [files.file_for_every_matrix(project)]
        # A matrix's own file can hold it only if its filters can name the case's target and row.
        nameable = case.declared.where.line is not None or (
            planned.resolved.kernel and not planned.kernel.bundled
        )
        if nameable and not case.explored and case.matrix not in self._plan.paths:
            paths = [*files.own_files_named(case.matrix, project), *paths]
        return () if planned.resolved.packed else tuple(map(project.show, paths))

    def _repeat(self, cases: Sequence[PlannedCase]) -> str:
        limit = self._config.option.opmatrix_timeout
        extra = [f"--matrix-threads={self.pool.threads_for(cases[-1].resolved)}"]
        extra += ([f"--matrix-timeout={limit:g}"] if limit else []) + locating_arguments(self._config)
        extra += ["--runxfail"] if self._config.getoption("runxfail", False) else []
        return repeat_command(self._plan, cases, self._targets, self._settings.seed, extra)

    def _diagnosis(self, planned: PlannedCase, execution: Execution) -> Diagnosis:
        """Explains a crash or a hang. An exception has its own traceback, so it gets only the causes."""
        checks = {each.check for each in execution.findings}
        if checks & {Check.CRASH, Check.TIMEOUT}:
            return self._runner.diagnose(planned, execution)
        return Diagnosis(self._runner.diagnose(planned, execution).causes if Check.ERROR in checks else ())


def _dependence_lines(dependence: Dependence) -> list[str]:
    first, *more = dependence.earlier
    culprits = counted(len(dependence.earlier), "earlier case") if more else first.case.name
    followed = counted(dependence.followed, "other case")
    return [
        f"It followed {followed} in its worker, and passes alone in a new one.",
        _REPLAYS[dependence.repeats].format(culprits),
    ]
