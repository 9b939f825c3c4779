"""Finds the cases and marked tests that none of a report's runs has executed or accounted for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from opmatrix.base.outcome import Outcome
from opmatrix.planning.cost import OF_MEMORY
from opmatrix.results.results_reader import RecordedRun
from opmatrix.results.summary import counted


@dataclass(frozen=True)
class Gap:
    """Something that no run of a report executed."""

    subject: str
    """A job, a target, a matrix or a test."""
    amount: str
    why: str
    remedy: str = ""
    """How to mend it. Only a gap that fails the report has one."""

    def __str__(self) -> str:
        return f"{self.subject}{self.amount and f' ({self.amount})'}: {self.why}"


def find_gaps(runs: Sequence[RecordedRun], demanded: Sequence[str]) -> list[Gap]:
    """Lists the absent jobs, unrun cases and idle tests. `demanded` are the jobs that `--job` names."""
    return [*_absent_jobs(runs, demanded), *_holes(runs), *_too_big(runs), *_idle_tests(runs)]


def _absent_jobs(runs: Sequence[RecordedRun], demanded: Sequence[str]) -> Iterator[Gap]:
    present = {run.header.job for run in runs}
    declared = (job for run in runs for job in run.header.origin.jobs)
    for job in (each for each in dict.fromkeys([*demanded, *declared]) if each not in present):
        targets = dict.fromkeys(target for run in runs for target in run.header.origin.targets.get(job, ()))
        yield Gap(
            f"the job {job}", f"its cases on {', '.join(targets)}" if targets else "", "it has no results"
        )


def _holes(runs: Sequence[RecordedRun]) -> Iterator[Gap]:
    """Yields the cases that no job runs. Each job lists them for the whole project, so one list will do."""
    origins = [run.header.origin for run in runs]
    for each in {(it.where, it.subject): it for origin in origins for it in origin.holes or ()}.values():
        why = f"{each.where}: {each.message}{_excuse(each.accepted)}"
        yield Gap(each.subject, counted(each.cases, "case"), why, each.remedy)
    if all(each.holes is None for each in origins):
        for cause in {each.unsurveyed: None for each in origins if each.unsurveyed}:
            yield Gap(
                "the project's matrices", "", f"no job could tell whether they all run: {cause}", "mend that"
            )


def _too_big(runs: Sequence[RecordedRun]) -> Iterator[Gap]:
    """Yields the cases that lacked memory, unless another run has executed them."""
    cases = [case for run in runs for case in run.records]
    executed = {each.id for each in cases if each.executed}
    left = (it for it in cases if it.outcome is Outcome.UNAVAILABLE and it.id not in executed)
    for each in {it.id: it for it in left if OF_MEMORY in it.reason}.values():
        yield Gap(each.target, "", each.reason)


def _idle_tests(runs: Sequence[RecordedRun]) -> Iterator[Gap]:
    ends = [run.tests for run in runs]
    executed = {test: name for each in ends for test, name in each.executed.items()}
    files = {PurePosixPath(test.partition("::")[0]) for each in ends for test in each.tried}
    reached = {*executed, *(str(each) for file in files for each in (file, *file.parents))}
    on_some_target = set(executed.values())
    unassigned = {test for each in ends for test in each.unassigned}
    # A job that has tests and no results here may be the one that runs them.
    awaited = {job for run in runs for job in run.header.origin.testing} - {run.header.job for run in runs}
    for test in {it.id: it for each in ends for it in each.idle if it.id not in reached}.values():
        elsewhere = awaited or (test.id in unassigned and test.name in on_some_target)
        tolerated = test.accepted or elsewhere or not test.comment
        remedy = f"let a job run it, or write '# opmatrix: accept {test.comment}: REASON' above it"
        yield Gap(test.id, "", f"{test.why}{_excuse(test.accepted)}", "" if tolerated else remedy)


def _excuse(reason: str) -> str:
    return f"; accepted: {reason}" if reason else ""
