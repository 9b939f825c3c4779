"""Merges the runs of jobs and shards, and proves that each planned case ran exactly once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from opmatrix.results.agreement import disagreements, lost_tests
from opmatrix.results.not_run import Gap, find_gaps
from opmatrix.results.records import Record, Run
from opmatrix.results.retries import flips, why_no_retry
from opmatrix.results.same_code import code_notes, code_problems, provenance
from opmatrix.results.summary import counted, sampled
from opmatrix.results.verdict import Outcome


class Category(StrEnum):
    """What a report tells apart."""

    PASSED = "passed"
    EMULATED = "emulated"
    """And passed."""
    FAILED = "failed"
    MISSING = "missing"
    KNOWN = "known"
    UNCHECKED = "unchecked"
    """A known failure in which no check of the values passed."""
    COMPILED = "compiled only"
    DUPLICATE = "duplicate"
    UNAVAILABLE = "unavailable"
    UNSUPPORTED = "unsupported"


_CATEGORIES = {
    Outcome.KNOWN_FAILURE: Category.KNOWN,
    Outcome.COMPILED: Category.COMPILED,
    Outcome.NOT_RUN: Category.MISSING,
}


@dataclass(frozen=True, slots=True)
class Row:
    run: Run
    id: str
    op: str
    target: str
    category: Category
    record: Record | None
    """A planned case may have none."""


@dataclass(frozen=True)
class Part:
    """One shard of one job."""

    run: Run
    replaced: Sequence[Run]
    """Its earlier attempts."""
    not_replaced: str = ""
    """Why a later attempt of its shard doesn't take its place, if there is one."""

    @cached_property
    def rows(self) -> list[Row]:
        run, recorded = self.run, {each.id for each in self.run.records}
        rows = [Row(run, each.id, each.op, each.target, _category(each), each) for each in run.records]
        for group in run.header.planned or ():
            ids = (each for each in group.ids if each not in recorded)
            rows += [Row(run, each, group.op, group.target, Category.MISSING, None) for each in ids]
        return rows


@dataclass(frozen=True)
class Merged:
    parts: Sequence[Part]
    problems: Sequence[str]
    """Why it isn't green."""
    notes: Sequence[str]
    gaps: Sequence[Gap] = ()

    @property
    def provenance(self) -> str:
        return provenance(self.runs)

    @property
    def runs(self) -> list[Run]:
        return [part.run for part in self.parts]

    @cached_property
    def rows(self) -> list[Row]:
        return [row for part in self.parts for row in part.rows]


def merge(runs: Sequence[Run], unplanned: Sequence[str] = (), jobs: Sequence[str] = ()) -> Merged:
    """`unplanned` are the files that hold no whole line. Each of `jobs` must be there, and whole."""
    tries: dict[tuple[str, tuple[int, int], int], list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda each: (each.group, each.shard, -each.header.attempt)):
        # Nothing ties an earlier release's files together, so each stands alone.
        alone = run.header.type == "run" and run.header.fingerprint is None
        tries[run.group, run.shard, id(run) if alone else 0].append(run)
    parts = [part for each in tries.values() for part in _parts(each)]
    last = [part.run for part in parts]
    gaps = find_gaps(last, jobs)
    false_retries = [part.not_replaced for part in parts if part.not_replaced]
    problems = false_retries or disagreements(last) or [*code_problems(last)]
    problems += [*_repeated_shards(tries.values()), *_missing_shards(parts)]
    problems += [*_missing_jobs(last, jobs), *lost_tests(last)]
    problems += [f"not run: {each}; {each.remedy}" for each in gaps if each.remedy]
    problems += [f"{each} is empty, or cut off in its first line" for each in unplanned]
    problems += [each for part in parts for each in _faults(part)] + list(_repeated_cases(parts))
    rows = [row for part in parts for row in part.rows]
    if not (problems or parts):
        problems.append("there is no results file: a folder's must end in .jsonl")
    elif not problems and rows and not any(row.record and row.record.executed for row in rows):
        problems.append("no case was executed")
    return Merged(parts, problems, list(_notes(parts, jobs)), gaps)


def _parts(tries: Sequence[Run]) -> list[Part]:
    """Of one shard's files, the latest first. Its last attempt gives a part for each plan that it has.

    So does each earlier attempt of which the last is no retry.
    """
    attempt = tries[0].header.attempt
    earlier = [(run, why_no_retry(run, tries[0])) for run in tries if run.header.attempt < attempt]
    replaced = [run for run, cause in earlier if not cause]
    plans = {run.header.fingerprint: run for run in reversed(tries) if run.header.attempt == attempt}
    last = f"{tries[0].shown} (attempt {attempt})"
    standing = [
        Part(run, (), f"{last} is no retry of {run.shown}, so it doesn't replace it: {cause}")
        for run, cause in earlier
        if cause
    ]
    return [*(Part(run, replaced) for run in reversed(plans.values())), *standing]


def _category(record: Record) -> Category:
    if record.outcome is Outcome.PASSED and record.emulated:
        return Category.EMULATED
    if record.outcome is Outcome.KNOWN_FAILURE and not record.executed:
        return Category.UNCHECKED
    return _CATEGORIES.get(record.outcome) or Category(record.outcome)


def _repeated_shards(tries: Iterable[Sequence[Run]]) -> Iterator[str]:
    for runs in tries:
        last = [run for run in runs if run.header.attempt == runs[0].header.attempt]
        for plan, count in Counter(run.header.fingerprint for run in last).items():
            if count > 1:
                files = " and ".join(run.shown for run in last if run.header.fingerprint == plan)
                yield f"{runs[0].label} is repeated, in {files}; a retry needs a higher --matrix-attempt"


def _missing_shards(parts: Sequence[Part]) -> Iterator[str]:
    present: dict[tuple[str, int], set[int]] = defaultdict(set)
    for run in (part.run for part in parts):
        present[run.group, run.shard[1]].add(run.shard[0])
    for (group, total), numbers in present.items():
        if (count := total - len(numbers)) > 0:
            absent = (f"{each}/{total}" for each in range(1, total + 1) if each not in numbers)
            yield f"{group} is missing {'shard' if count == 1 else 'shards'} {sampled(absent, count, 20)}"


def _missing_jobs(runs: Sequence[Run], jobs: Sequence[str]) -> Iterator[str]:
    for job in dict.fromkeys(jobs):
        own = [run for run in runs if run.header.job == job]
        if not own:
            yield f"the job {job} has no results"
        elif narrowed := [run.shown for run in own if run.header.origin.narrowed]:
            yield f"{narrowed[0]} holds only a part of the job {job}: its command line narrowed it"


def _faults(part: Part) -> Iterator[str]:
    run, name = part.run, f"{part.run.shown} ({part.run.label})"
    failed, missing = (
        [row.id for row in part.rows if row.category is it] for it in (Category.FAILED, Category.MISSING)
    )
    if run.end is None:
        how = "didn't end" if run.header.type == "run" else "ended before it had a plan"
        yield f"{name} is cut off: its run {how}"
    if failed:
        yield f"{name}: {counted(len(failed), 'case')} failed"
    if missing:
        yield f"{name}: {counted(len(missing), 'planned case')} didn't run: {sampled(missing, len(missing))}"
    if run.end and run.end.exit_status and not failed:
        causes = "; ".join(run.end.problems) or "a hand-written test failed, or the run was stopped"
        yield f"{name}: pytest exited {run.end.exit_status}: {causes}"


def _repeated_cases(parts: Sequence[Part]) -> Iterator[str]:
    """Among files of one plan: others are a problem already."""
    files: dict[tuple[str, str | None, int, str], list[str]] = defaultdict(list)
    for run in (part.run for part in parts):
        for record in run.records:
            files[run.group, run.header.fingerprint, run.header.attempt, record.id].append(run.shown)
    repeated: dict[str, list[str]] = defaultdict(list)
    for (*_, name), shown in files.items():
        if len(shown) > 1:
            repeated[" and ".join(dict.fromkeys(shown))].append(name)
    for where, ids in repeated.items():
        yield f"{counted(len(ids), 'case')} ran more than once, in {where}: {sampled(ids, len(ids))}"


def _notes(parts: Sequence[Part], jobs: Sequence[str]) -> Iterator[str]:
    runs = [part.run for part in parts]
    yield from (each for part in parts for run in part.replaced for each in flips(run, part.run))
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
    if tests := list(dict.fromkeys(each for run in runs if run.end for each in run.end.tests.unassigned)):
        yield f"no job can run {counted(len(tests), 'hand-written test')}: {sampled(tests, len(tests))}"
    for run in runs:
        if run.header.planned is None and run.header.type == "run":
            yield f"{run.shown} doesn't list its plan, so a case that a filter dropped wouldn't show"
    if len(seeds := sorted({run.header.seed for run in runs})) > 1:
        yield f"the runs have different seeds: {', '.join(map(str, seeds))}"
