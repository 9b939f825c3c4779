"""Tells whether results files tested the same code.

All files must agree on the commit and the source files. Only the shards of one job must agree on libraries
and built files, since each job installs and builds its own.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from datetime import timedelta

from opmatrix.results.records import TestedCode
from opmatrix.results.results_reader import RecordedRun
from opmatrix.results.summary import sampled

_Facts = Callable[[RecordedRun], Mapping[str, str]]


def code_problems(runs: Sequence[RecordedRun]) -> Iterator[str]:
    """Reports runs with different commits or sources, and shards of one job with different builds."""
    differences = [
        *_differences(runs, lambda run: None, _sources),
        *_differences(runs, lambda run: run.group, _libraries),
        *_differences(runs, lambda run: run.group, _built, skip=_from_one_commit),
    ]
    for one, other, what in differences:
        yield f"{one.shown} and {other.shown} tested different code: {what}"
    for run in runs:
        before, after = ({**it.files, **it.built} for it in _start_and_end(run))
        if changed := [name for name, digest in before.items() if after.get(name, digest) != digest]:
            yield f"{run.shown}: the code changed during the run: {sampled(changed, len(changed))}"


def code_notes(runs: Sequence[RecordedRun]) -> Iterator[str]:
    first_of_groups = list({run.group: run for run in reversed(runs)}.values())[::-1]
    for one, other, what in _differences(first_of_groups, lambda run: None, _versions):
        yield f"{one.group} and {other.group} have different libraries: {what}"
    for one, other, _ in _differences(first_of_groups, lambda run: None, _changes):
        yield f"{one.group} and {other.group} have different uncommitted changes"
    for one, other, what in _differences(runs, lambda run: run.group, _built):
        if _from_one_commit(one, other):
            yield f"{one.shown} and {other.shown} have different builds of one commit: {what}"
    dates = sorted(run.header.tested.date for run in runs if run.header.tested.date)
    if dates and dates[-1] - dates[0] > timedelta(days=1):
        yield f"the runs started more than a day apart, from {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}"


def code_changes(earlier: RecordedRun, later: RecordedRun) -> str:
    """Says what differs between the code of two attempts, or returns nothing if it is the same."""
    facts = (_sources, _libraries, _built)
    return "; ".join(what for each in facts for *_, what in _differences([earlier, later], bool, each))


def provenance(runs: Sequence[RecordedRun]) -> str:
    """Says which commit the runs tested, and when."""
    records = [run.header.tested for run in runs]
    commits = dict.fromkeys(
        f"commit {each.commit[:12]}{' with uncommitted changes' * bool(each.changes)}"
        for each in records
        if each.commit
    )
    dates = sorted(each.date for each in records if each.date)
    ends = dict.fromkeys(f"{each:%Y-%m-%d %H:%M %Z}" for each in dates[:1] + dates[-1:])
    return f"tested {' and '.join(commits)}{' ' * bool(commits)}on {' to '.join(ends)}" if dates else ""


def _differences(
    runs: Sequence[RecordedRun],
    among: Callable[[RecordedRun], Hashable],
    facts: _Facts,
    skip: Callable[[RecordedRun, RecordedRun], bool] = lambda one, other: False,
) -> Iterator[tuple[RecordedRun, RecordedRun, str]]:
    """Yields the pairs of runs that have the same key under `among` and differ in a fact, with those facts.

    A shard loads only what its cases need, so each fact is compared with the first run that has it.
    """
    first: dict[tuple[Hashable, str], tuple[int, str]] = {}
    found: dict[tuple[int, int], list[str]] = defaultdict(list)
    for index, run in enumerate(runs):
        for name, value in facts(run).items():
            holder, held = first.setdefault((among(run), name), (index, value))
            if held != value and not skip(runs[holder], run):
                found[holder, index].append(f"{name} is {held} and {value}")
    for (one, other), told in found.items():
        yield runs[one], runs[other], sampled(told, len(told))


def _start_and_end(run: RecordedRun) -> tuple[TestedCode, TestedCode]:
    return run.header.tested, run.end.tested if run.end else TestedCode()


def _sources(run: RecordedRun) -> dict[str, str]:
    start, end = _start_and_end(run)
    return ({"the commit": start.commit[:12]} if start.commit else {}) | {**end.files, **start.files}


def _built(run: RecordedRun) -> dict[str, str]:
    """The digests of what a job built. Its set-up may patch tracked files, so uncommitted changes count."""
    start, end = _start_and_end(run)
    return {**end.built, **start.built, **_changes(run)}


def _changes(run: RecordedRun) -> dict[str, str]:
    tested = run.header.tested
    return {"the uncommitted change": tested.changes or "none"} if tested.commit else {}


def _versions(run: RecordedRun) -> dict[str, str]:
    """The versions of the compilers and loaded libraries. Drivers may differ between a job's runners."""
    loaded = {name: version for each in run.records for name, version in each.libraries.items()}
    kept = {name: version for name, version in loaded.items() if name not in run.header.drivers}
    return {**kept, **run.header.compilers}


def _libraries(run: RecordedRun) -> dict[str, str]:
    _, end = _start_and_end(run)
    return _versions(run) | {f"the package {name}": it for name, it in end.packages.items()}


def _from_one_commit(one: RecordedRun, other: RecordedRun) -> bool:
    """Whether both runs tested one unchanged commit. Two builds of it need not give the same bytes."""
    first, second = one.header.tested, other.header.tested
    return bool(first.commit) and first.commit == second.commit and not (first.changes or second.changes)
