"""Tells whether results files tested the same code."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from datetime import timedelta

from opmatrix.results.records import Run
from opmatrix.results.summary import sampled

_DRIVERS = {"cuda driver", "opencl"}
"""These belong to the machine, as its CPU does, and the runners of one job may have different ones."""
_Facts = Callable[[Run], Mapping[str, str]]


def code_problems(runs: Sequence[Run]) -> Iterator[str]:
    """All runs must have the same commit and sources. The shards of one job must also share its builds."""
    differences = [
        *_differences(runs, lambda run: None, _sources),
        *_differences(runs, lambda run: run.group, _libraries),
        *_differences(runs, lambda run: run.group, _built, skip=_from_one_commit),
    ]
    for one, other, what in differences:
        yield f"{one.shown} and {other.shown} tested different code: {what}"
    for run in runs:
        before, after = run.header.tested, run.end.tested if run.end else None
        if before and after and (changed := _differing(before.digests, after.digests)):
            yield f"{run.shown}: the code changed during the run: {sampled(changed, len(changed))}"


def code_notes(runs: Sequence[Run]) -> Iterator[str]:
    first_of_groups = list({run.group: run for run in reversed(runs)}.values())[::-1]
    for one, other, what in _differences(first_of_groups, lambda run: None, _versions):
        yield f"{one.group} and {other.group} have different libraries: {what}"
    for one, other, _ in _differences(first_of_groups, lambda run: None, _changes):
        yield f"{one.group} and {other.group} have different uncommitted changes"
    for one, other, what in _differences(runs, lambda run: run.group, _built):
        if _from_one_commit(one, other):
            yield f"{one.shown} and {other.shown} have different builds of one commit: {what}"
    dates = sorted(run.header.tested.date for run in runs if run.header.tested and run.header.tested.date)
    if dates and dates[-1] - dates[0] > timedelta(days=1):
        yield f"the runs started more than a day apart, from {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}"
    if dates and (silent := [it.shown for it in runs if it.header.type == "run" and not it.header.tested]):
        yield f"nothing says which code was tested in {sampled(silent, len(silent))}"


def code_changes(earlier: Run, later: Run) -> str:
    """What differs between the code of two attempts, if anything does."""
    facts = (_sources, _libraries, _built)
    return "; ".join(what for each in facts for *_, what in _differences([earlier, later], bool, each))


def provenance(runs: Sequence[Run]) -> str:
    """Which commit the runs tested, and when."""
    records = [run.header.tested for run in runs if run.header.tested]
    commits = dict.fromkeys(
        f"commit {each.commit[:12]}{' with uncommitted changes' * bool(each.changes)}"
        for each in records
        if each.commit
    )
    dates = sorted(each.date for each in records if each.date)
    ends = dict.fromkeys(f"{each:%Y-%m-%d %H:%M %Z}" for each in dates[:1] + dates[-1:])
    return f"tested {' and '.join(commits)}{' ' * bool(commits)}on {' to '.join(ends)}" if dates else ""


def _differences(
    runs: Sequence[Run],
    among: Callable[[Run], Hashable],
    facts: _Facts,
    skip: Callable[[Run, Run], bool] = lambda one, other: False,
) -> Iterator[tuple[Run, Run, str]]:
    """Each run is held to the first that knows a fact, since a shard loads only what its own cases need."""
    first: dict[tuple[Hashable, str], tuple[int, str]] = {}
    found: dict[tuple[int, int], list[str]] = defaultdict(list)
    for index, run in enumerate(runs):
        for name, value in facts(run).items():
            holder, held = first.setdefault((among(run), name), (index, value))
            if held != value and not skip(runs[holder], run):
                found[holder, index].append(f"{name} is {held} and {value}")
    for (one, other), told in found.items():
        yield runs[one], runs[other], sampled(told, len(told))


def _differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return [name for name, value in one.items() if other.get(name, value) != value]


def _sources(run: Run) -> dict[str, str]:
    commit = run.header.tested.commit if run.header.tested else ""
    files = {name: digest for each in reversed(run.tested) for name, digest in each.files.items()}
    return ({"the commit": commit[:12]} if commit else {}) | files


def _built(run: Run) -> dict[str, str]:
    """A job's set-up may also patch tracked files, so its uncommitted changes count among its builds."""
    built = {name: digest for each in reversed(run.tested) for name, digest in each.built.items()}
    return built | _changes(run)


def _changes(run: Run) -> dict[str, str]:
    tested = run.header.tested
    return {"the uncommitted change": tested.changes or "none"} if tested and tested.commit else {}


def _versions(run: Run) -> dict[str, str]:
    compilers = {name: it for name, it in run.header.host.libraries.items() if name in {"tvm", "llvm"}}
    loaded = {name: version for each in run.records for name, version in each.libraries.items()}
    return {name: version for name, version in loaded.items() if name not in _DRIVERS} | compilers


def _libraries(run: Run) -> dict[str, str]:
    packages = {f"the package {name}": it for each in run.tested for name, it in each.packages.items()}
    return _versions(run) | packages


def _from_one_commit(one: Run, other: Run) -> bool:
    """Two builds of the same sources need not be the same bytes."""
    first, second = one.header.tested, other.header.tested
    if not (first and second and first.commit):
        return False
    return first.commit == second.commit and not (first.changes or second.changes)
