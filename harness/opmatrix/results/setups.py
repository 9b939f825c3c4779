"""Says how the code, libraries and machines of each job differ from those of a base run.

A fact is called changed only if both runs recorded it. Facts that only one run has are named apart.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set

from opmatrix.results.records import CaseResult
from opmatrix.results.results_reader import RecordedRun
from opmatrix.results.summary import sampled

_MOST_NAMED = 8
_Values = dict[str, set[str]]
"""For each name, its values in the shards of one job. The shards' runners may differ."""


def _uncommitted(run: RecordedRun) -> str:
    tested = run.header.tested
    return tested.commit and (tested.changes[:8] or "none")


def _gpus(run: RecordedRun) -> str:
    return "" if run.host.gpus is None else ", ".join(each.name for each in run.host.gpus) or "none"


_FACTS: dict[str, Callable[[RecordedRun], str]] = {
    "the commit": lambda run: run.header.tested.commit[:12],
    "the uncommitted diff": _uncommitted,
    "the mode": lambda run: run.header.mode,
    "the seed": lambda run: str(run.header.seed),
    "--matrix-explore": lambda run: str(run.header.origin.explore),
    "opmatrix": lambda run: run.header.opmatrix,
    "Python": lambda run: run.header.python,
    "the system": lambda run: run.host.platform,
    "the CPU": lambda run: run.host.cpu,
    "the number of cores": lambda run: str(run.host.cores or ""),
    "the GPU": _gpus,
}
"""What every run has. An empty value means that its file doesn't record it."""


def setup_changes(base: Sequence[RecordedRun], runs: Sequence[RecordedRun]) -> list[str]:
    """Returns a line for each difference, which starts with its job. What holds for all jobs is said once."""
    before, after = _by_group(base), _by_group(runs)
    found: dict[str, tuple[list[str], list[str]]] = {}
    unmatched = []
    for group, own in after.items():
        if partner := _partner(group, before, after):
            found[group] = _compare(before[partner], own)
            found[group][0][:0] = [f"the base ran as {partner}"] if partner != group else []
        else:
            unmatched.append(f"{group}: the base has no results to compare this with")
    told = [[*changed, *unknown] for changed, unknown in found.values()]
    shared = [line for line in told[0] if all(line in each for each in told)] if len(told) > 1 else []
    lines = [f"{'the jobs in both runs' if unmatched else 'all jobs'}: {each}" for each in shared]
    for label, (changed, unknown) in found.items():
        rest = "nothing else that both runs recorded has changed" if unknown else "nothing else changed"
        own_lines = [each for each in changed if each not in shared] or [rest]
        lines += [f"{label}: {each}" for each in (*own_lines, *unknown) if each not in shared]
    return [*lines, *unmatched]


def _by_group(runs: Iterable[RecordedRun]) -> dict[str, list[RecordedRun]]:
    groups = defaultdict(list)
    for run in runs:
        if run.header.has_plan:  # the others stopped before they had looked at their machines
            groups[run.group].append(run)
    return groups


def _partner(
    group: str, before: Mapping[str, Sequence[RecordedRun]], after: Mapping[str, Sequence[RecordedRun]]
) -> str:
    """Finds the base's job of the same name or, if each run has only one job, the base's only one."""
    if group in before:
        return group
    return next(iter(before)) if len(before) == len(after) == 1 else ""


def _compare(base: Sequence[RecordedRun], runs: Sequence[RecordedRun]) -> tuple[list[str], list[str]]:
    """Returns the lines on what changed in one job, and the lines on what couldn't be compared."""
    facts = [_values((name, get(run)) for run in it for name, get in _FACTS.items()) for it in (base, runs)]
    sources, built = ([_files(it, kind) for it in (base, runs)] for kind in ("files", "built"))
    libraries, one_sided = _library_changes(base, runs)
    changed = [
        *_changed(*facts),
        *_cpu_changes(base, runs),
        *libraries,
        *_by_target(base, runs, "what {} resolves to", lambda case: case.resolved),
        *_by_target(base, runs, "the emulator of {}", lambda it: it.executed and (it.emulator or "none")),
    ]
    for title, (old, new) in {"these files changed": sources, "these built files differ": built}.items():
        changed += _listed(title, [name for name in new if name in old and old[name] != new[name]])
        one_sided += (
            sorted(old.keys() ^ new.keys()) if all(it[0].header.tested.date for it in (base, runs)) else []
        )
    absent = [[name for name in _FACTS if name not in each] for each in facts]
    for names, own in zip(absent, (base, runs), strict=True):
        names += [] if any(run.header.tested.date for run in own) else ["the project's files"]
    unknown = [
        *_listed("not recorded in the base", [each for each in absent[0] if each not in absent[1]]),
        *_listed("not recorded in this run", [each for each in absent[1] if each not in absent[0]]),
        *_listed("not recorded in either run", [each for each in absent[0] if each in absent[1]]),
        *_listed("not compared, since only one run loaded them", one_sided),
    ]
    return changed, unknown


def _cpu_changes(base: Sequence[RecordedRun], runs: Sequence[RecordedRun]) -> Iterator[str]:
    """Compares the CPUs' generations and features, since a virtual machine's CPU may have a generic name."""
    old, new = (_values(("LLVM's name for the CPU", run.host.llvm_cpu) for run in it) for it in (base, runs))
    yield from _changed(old, new)
    had, has = ({each for run in it for each in run.host.features} for it in (base, runs))
    if had and has:
        yield from _listed("the CPU has new features", sorted(has - had))
        yield from _listed("the CPU no longer has", sorted(had - has))


def _library_changes(base: Sequence[RecordedRun], runs: Sequence[RecordedRun]) -> tuple[list[str], list[str]]:
    """Returns the lines on the libraries that changed, and the names of those that only one run loaded."""
    old, new = _loaded(base), _loaded(runs)
    lines: dict[str, list[str]] = {}
    for name in (each for each in new if each in old):
        # Two targets may load two versions of one library, and a run may have only one of those targets.
        targets = old[name].keys() & new[name].keys()
        was, now = ({it for key in targets or each for it in each[key]} for each in (old[name], new[name]))
        lines[name] = [_change(name, was, now)] if was != now else []
    packages = [
        _values(it for run in own if run.end for it in run.end.tested.packages.items())
        for own in (base, runs)
    ]
    for name in (each for each in packages[1] if each in packages[0] and not lines.get(each)):
        was, now = (each[name] for each in packages)
        lines[name] = [_package_change(name, was, now)] if was != now else []
    # A library that crashes as it loads reports no version, but the host's list has the installed one.
    installed = [_values(it for run in own for it in run.host.libraries.items()) for own in (base, runs)]
    one_sided = []
    for name in sorted((old.keys() ^ new.keys()) - lines.keys()):
        was, now = (each.get(name, set()) for each in installed)
        if not (was and now):
            one_sided.append(name)
        elif was != now:
            lines[name] = [_change(f"the installed {name}", was, now)]
    return [line for each in lines.values() for line in each], one_sided


def _package_change(name: str, was: Set[str], now: Set[str]) -> str:
    """A package's record is its version, and then a digest of its files in brackets."""
    old, new = ({each.rpartition(" (")[0] for each in it} for it in (was, now))
    if old == new:
        return f"the package {name} has the same version, but its files differ"
    return _change(f"the package {name}", old, new)


def _loaded(runs: Sequence[RecordedRun]) -> dict[str, _Values]:
    """Returns each library's versions by the target that loaded it. A compiler's target is empty."""
    found: dict[str, _Values] = defaultdict(lambda: defaultdict(set))
    for run in runs:
        for name, version in run.header.compilers.items():
            found[name][""].add(version)
        for case in run.records:
            for name, version in case.libraries.items():
                found[name][case.target].add(version)
    return found


def _by_target(
    base: Sequence[RecordedRun], runs: Sequence[RecordedRun], title: str, get: Callable[[CaseResult], object]
) -> Iterable[str]:
    """Compares a fact of the cases that both runs have. `title` has a `{}` for their target."""
    earlier: dict[Hashable, object] = {case.id: get(case) for run in base for case in run.records}
    pairs = ((case.target, earlier.get(case.id), get(case)) for run in runs for case in run.records)
    return dict.fromkeys(
        _change(title.format(target), {str(was)}, {str(now)})
        for target, was, now in pairs
        if was and now and was != now
    )


def _files(runs: Sequence[RecordedRun], kind: str) -> _Values:
    records = (each for run in runs for each in (run.header.tested, *([run.end.tested] if run.end else [])))
    return _values(pair for each in records for pair in getattr(each, kind).items())


def _values(pairs: Iterable[tuple[str, str]]) -> _Values:
    found: _Values = {}
    for name, value in pairs:
        if value:
            found.setdefault(name, set()).add(value)
    return found


def _changed(old: _Values, new: _Values) -> list[str]:
    return [_change(name, old[name], now) for name, now in new.items() if old.get(name, now) != now]


def _change(name: str, was: Set[str], now: Set[str]) -> str:
    return f"{name} changed from {' and '.join(sorted(was))} to {' and '.join(sorted(now))}"


def _listed(title: str, names: Sequence[str]) -> list[str]:
    return [f"{title}: {sampled(names, len(names), _MOST_NAMED)}"] if names else []
