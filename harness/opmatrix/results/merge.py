"""Merges the runs of jobs and shards, and proves that each planned case ran exactly once."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from opmatrix.base.outcome import Outcome
from opmatrix.results.agreement import disagreements, lost_tests
from opmatrix.results.allowed import AllowedChoice, allowed_choices
from opmatrix.results.causes.groups import FailureGroup, group_failures
from opmatrix.results.intermittent import stale_problems, vanished
from opmatrix.results.not_run import Gap, find_gaps
from opmatrix.results.records import CaseResult, Sighting
from opmatrix.results.results_reader import RecordedRun
from opmatrix.results.retries import flips, why_no_retry
from opmatrix.results.same_code import code_notes, code_problems, provenance
from opmatrix.results.summary import counted, sampled


@dataclass(frozen=True)
class MergedShard:
    """The run that counts for one shard of one job."""

    run: RecordedRun
    replaced: Sequence[RecordedRun]
    """The earlier attempts that it retried."""
    not_replaced: str = ""
    """Why a later attempt of this shard doesn't take its place, if there is one."""


@dataclass(frozen=True)
class MergedReport:
    shards: Sequence[MergedShard]
    problems: Sequence[str]
    """The reasons why the report fails. It is green if there are none."""
    notes: Sequence[str]
    gaps: Sequence[Gap]
    doubts: Sequence[str]
    """The reasons why these results aren't one whole run. A failed case isn't one of them."""

    @property
    def provenance(self) -> str:
        return provenance(self.runs)

    @property
    def runs(self) -> list[RecordedRun]:
        return [each.run for each in self.shards]

    @cached_property
    def cases(self) -> list[tuple[RecordedRun, CaseResult]]:
        return [(run, case) for run in self.runs for case in run.cases]

    @cached_property
    def groups(self) -> list[FailureGroup]:
        return group_failures(case for _, case in self.cases)

    @cached_property
    def allowed(self) -> list[AllowedChoice]:
        return allowed_choices(case for _, case in self.cases)


def merge(
    runs: Sequence[RecordedRun], headerless: Sequence[str] = (), jobs: Sequence[str] = ()
) -> MergedReport:
    """`headerless` are the files that hold no whole line. Each of `jobs` must be there, and not narrowed."""
    attempts: dict[tuple[str, tuple[int, int], int], list[RecordedRun]] = defaultdict(list)
    for run in sorted(runs, key=lambda each: (each.group, each.shard, -each.header.attempt)):
        alone = run.header.has_plan and not run.header.fingerprint  # nothing then ties it to another file
        attempts[run.group, run.shard, id(run) if alone else 0].append(run)
    shards = [shard for each in attempts.values() for shard in _counting(each)]
    last = [each.run for each in shards]
    gaps = find_gaps(last, jobs)
    false_retries = [each.not_replaced for each in shards if each.not_replaced]
    problems = false_retries or disagreements(last) or [*code_problems(last)]
    problems += _repeated_shards(attempts.values())
    for group, count, names in missing_shards(last):
        noun = "shard" if count == 1 else "shards"
        problems.append(f"{group} is missing {noun} {sampled(names, count, len(names))}")
    problems += _missing_jobs(last, jobs)
    unread = [f"{each} is empty, or cut off in its first line" for each in headerless]
    doubts = [*problems, *unread, *(each for run in last for each in _unfinished(run))]
    doubts += _partial_jobs(last, jobs)
    problems += lost_tests(last)
    problems += [f"not run: {each}; {each.remedy}" for each in gaps if each.remedy]
    problems += unread
    problems += [each for run in last for each in _own_problems(run)] + list(_repeated_cases(last))
    cases = [case for run in last for case in run.cases]
    if not (problems or shards):
        problems.append("there is no results file: a folder's must end in .jsonl")
    elif not problems and cases and not any(each.executed for each in cases):
        problems.append("no case was executed")
    elif not problems:
        problems += stale_problems(vanished_from(last))
    return MergedReport(shards, problems, list(_notes(shards, jobs)), gaps, doubts)


def vanished_from(runs: Sequence[RecordedRun]) -> dict[Sighting, int]:
    """Returns the intermittent known failures that are gone, if these are all shards of all jobs."""
    origins, present = [run.header.origin for run in runs], {run.header.job for run in runs}
    line_ups = [each for origin in origins for each in origin.line_ups]
    if (
        any(missing_shards(runs))
        or any(each.narrowed or not each.whole_matrices for each in origins)
        or any(each.outcome is Outcome.NOT_RUN for run in runs for each in run.cases)
        or (line_ups and not any(present.issuperset(each) for each in line_ups))
    ):
        return {}
    matrices = (name for each in origins for name in each.matrices)
    return vanished(((run.header.mode, run.cases) for run in runs), matrices)


def missing_shards(runs: Sequence[RecordedRun]) -> Iterator[tuple[str, int, list[str]]]:
    """Yields each group that lacks shards, with how many it lacks and the names of the first 20."""
    present: dict[tuple[str, int], set[int]] = defaultdict(set)
    for run in runs:
        present[run.group, run.shard[1]].add(run.shard[0])
    for (group, total), numbers in present.items():
        if (count := total - len(numbers)) > 0:
            absent = (f"{each}/{total}" for each in range(1, total + 1) if each not in numbers)
            yield group, count, list(itertools.islice(absent, 20))


def _counting(attempts: Sequence[RecordedRun]) -> list[MergedShard]:
    """Picks the files of one shard that count, given all of them with the latest attempt first.

    The last attempt's files count, one for each plan. So does an earlier file that the last didn't retry.
    """
    attempt = attempts[0].header.attempt
    earlier = [(run, why_no_retry(run, attempts[0])) for run in attempts if run.header.attempt < attempt]
    replaced = [run for run, cause in earlier if not cause]
    plans = {run.header.fingerprint: run for run in reversed(attempts) if run.header.attempt == attempt}
    last = f"{attempts[0].shown} (attempt {attempt})"
    standing = [
        MergedShard(run, (), f"{last} is no retry of {run.shown}, so it doesn't replace it: {cause}")
        for run, cause in earlier
        if cause
    ]
    return [*(MergedShard(run, replaced) for run in reversed(plans.values())), *standing]


def _repeated_shards(attempts: Iterable[Sequence[RecordedRun]]) -> Iterator[str]:
    for runs in attempts:
        last = [run for run in runs if run.header.attempt == runs[0].header.attempt]
        for plan, count in Counter(run.header.fingerprint for run in last).items():
            if count > 1:
                files = " and ".join(run.shown for run in last if run.header.fingerprint == plan)
                yield f"{runs[0].label} is repeated, in {files}; a retry needs a higher --matrix-attempt"


def _missing_jobs(runs: Sequence[RecordedRun], jobs: Sequence[str]) -> Iterator[str]:
    for job in dict.fromkeys(jobs):
        own = [run for run in runs if run.header.job == job]
        if not own:
            yield f"the job {job} has no results"
        elif narrowed := [run.shown for run in own if run.header.origin.narrowed]:
            yield f"{narrowed[0]} holds only a part of the job {job}: its command line narrowed it"


def _partial_jobs(runs: Sequence[RecordedRun], demanded: Sequence[str]) -> Iterator[str]:
    """Reports the jobs that are absent or narrowed, where `--job` hasn't made that a problem."""
    known = {*demanded, *skipped_jobs(runs), *(run.header.job for run in runs)}
    for job in dict.fromkeys(job for run in runs for job in run.header.origin.jobs if job not in known):
        yield f"the job {job} has no results"
    for run in runs:
        if run.header.origin.narrowed and run.header.job not in demanded:
            yield f"{run.shown} holds only a part of the job {run.header.job}"


def skipped_jobs(runs: Sequence[RecordedRun]) -> set[str]:
    """Returns the jobs that the jobs file leaves out of a pipeline run with these jobs and modes."""
    modes = {run.header.job: run.header.mode for run in runs}
    return {
        job
        for origin in (run.header.origin for run in runs)
        for line_up in origin.line_ups
        if modes.items() <= line_up.items()
        for job in origin.jobs
        if job not in line_up
    }


def _unfinished(run: RecordedRun) -> Iterator[str]:
    name = f"{run.shown} ({run.label})"
    missing = [each.id for each in run.cases if each.outcome is Outcome.NOT_RUN]
    if run.end is None:
        how = "didn't end" if run.header.has_plan else "ended before it had a plan"
        yield f"{name} is cut off: its run {how}"
    if missing:
        yield f"{name}: {counted(len(missing), 'planned case')} didn't run: {sampled(missing, len(missing))}"


def _own_problems(run: RecordedRun) -> Iterator[str]:
    yield from _unfinished(run)
    name = f"{run.shown} ({run.label})"
    if failed := sum(each.outcome is Outcome.FAILED for each in run.cases):
        yield f"{name}: {counted(failed, 'case')} failed"
    elif run.end and run.end.exit_status:
        causes = "; ".join(run.end.problems) or "a hand-written test failed, or the run was stopped"
        yield f"{name}: pytest exited {run.end.exit_status}: {causes}"


def _repeated_cases(runs: Sequence[RecordedRun]) -> Iterator[str]:
    """Reports the cases with two records in files of one plan. Different plans are reported elsewhere."""
    files: dict[tuple[str, str | None, int, str], list[str]] = defaultdict(list)
    for run in runs:
        for record in run.records:
            files[run.group, run.header.fingerprint, run.header.attempt, record.id].append(run.shown)
    repeated: dict[str, list[str]] = defaultdict(list)
    for (*_, name), shown in files.items():
        if len(shown) > 1:
            repeated[" and ".join(dict.fromkeys(shown))].append(name)
    for where, ids in repeated.items():
        yield f"{counted(len(ids), 'case')} ran more than once, in {where}: {sampled(ids, len(ids))}"


def _notes(shards: Sequence[MergedShard], jobs: Sequence[str]) -> Iterator[str]:
    runs = [each.run for each in shards]
    yield from (each for shard in shards for run in shard.replaced for each in flips(run, shard.run))
    yield from code_notes(runs)
    for run in (each for each in runs if each.header.origin.narrowed and each.header.job):
        if run.header.job not in jobs:
            yield f"{run.shown} holds only a part of the job {run.header.job}; --job=NAME would demand all"
    declared = dict.fromkeys(job for run in runs for job in run.header.origin.jobs)
    if absent := [job for job in declared if job not in {*jobs, *(run.header.job for run in runs)}]:
        yield f"there are no results of {', '.join(absent)}; --job=NAME would demand them"
    unassigned = {name: count for run in runs for name, count in run.header.origin.unassigned.items()}
    if count := sum(unassigned.values()):
        yield f"no job can run {counted(count, 'case')}; 'opmatrix audit' lists them"
    if tests := list(dict.fromkeys(each for run in runs for each in run.tests.unassigned)):
        yield f"no job can run {counted(len(tests), 'hand-written test')}: {sampled(tests, len(tests))}"
    for caveat in dict.fromkeys(each for run in runs for each in run.caveats):
        files = [run.shown for run in runs if caveat in run.caveats]
        yield caveat.format(sampled(files, len(files)))
    yield from dict.fromkeys(each for run in runs for each in run.header.origin.unexplored)
    if len(seeds := sorted({run.header.seed for run in runs})) > 1:
        yield f"the runs have different seeds: {', '.join(map(str, seeds))}"
