"""Writes the audit's lines: one entry for each place, with the slowest first."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from opmatrix.plugin.audit.duplicates import CALLS, SOME_BUILDS, TESTS, TURNS, Build, Repeat, Run
from opmatrix.results.summary import counted

_MOST_LINES = 5
_MEND = "give the target the options that it was meant to have, or move it to its own machine's job"
_REMEDIES = {
    TESTS: f"{_MEND}; otherwise drop these parameters or tests",
    SOME_BUILDS: "keep the target, since the tests' other builds aren't shown to repeat; build these once",
    CALLS: f"{_MEND}; otherwise drop these calls",
    TURNS: f"{_MEND}; otherwise drop these turns or calls",
}


def report(runs: Sequence[Run], repeats: Sequence[Repeat], folder: Path) -> Iterator[str]:
    places: dict[tuple[str, str], list[Repeat]] = defaultdict(list)
    unsure: dict[str, dict[str, None]] = defaultdict(dict)
    for each in repeats:
        place = f"{os.path.relpath(each.scope.file or folder, folder)}:{each.scope.line}"
        if each.others:
            unsure[place] |= dict.fromkeys(each.others)
        else:
            places[place, each.kind].append(each)
    for (place, kind), found in sorted(places.items(), key=lambda it: -_seconds(it[1])):
        number = counted(len(found), "duplicate test" if kind == TESTS else "duplicate build")
        work = "set up and run" if kind == TESTS else "compile"
        yield f"{place}: {number}, {_seconds(found):.2f} s to {work}"
        yield from _some([f"  {each}" for each in _pairs(found, runs)])
        file, _, name = found[0].run.id.partition("::")
        name, earlier = name or file, found[0].earlier_run.id.removeprefix(f"{file}::")
        yield f"  first: {name}" + ("" if kind == TURNS else f", which repeats {earlier}")
        yield f"  remedy: {_REMEDIES[kind]}"
    if places:
        total = sum(map(_seconds, places.values()))
        yield f"Duplicates took {total:.2f} s. Keep any whose test is about the target or the IR."
    if unsure:
        yield "The code was the same here too, but more than the target differs, so these aren't counted:"
        yield from (f"  {place} ({', '.join(names)})" for place, names in unsure.items())
    problems = Counter(it.compiled.problem.partition("\n")[0] for run in runs for it in run.builds)
    del problems[""]
    if problems:
        yield f"{counted(problems.total(), 'build')} couldn't be compared:"
        yield from _some([f"  {number}: {problem}" for problem, number in problems.most_common()])


def _seconds(found: Sequence[Repeat]) -> float:
    return sum(each.seconds for each in found)


def _some(lines: list[str]) -> list[str]:
    return [*lines[:_MOST_LINES], f"  and {len(lines) - _MOST_LINES} more"] if lines[_MOST_LINES:] else lines


def _pairs(found: Sequence[Repeat], runs: Sequence[Run]) -> Iterator[str]:
    """Says how many of a target's tests or builds repeat, since it can be dropped only if all do."""
    pairs: dict[tuple[str, str], list[Repeat]] = defaultdict(list)
    for each in found:
        pairs[_name(each.build, each.earlier), _name(each.earlier, each.build)].append(each)
    for (target, earlier), repeats in sorted(pairs.items(), key=lambda it: -_seconds(it[1])):
        families, first = {each.run.family for each in repeats}, repeats[0]
        targets = {str(each.build.compiled.target) for each in repeats}
        peers = [run for run in runs if run.family in families]
        if first.kind == TESTS:
            peers = [run for run in peers if run.scope[:2] == first.scope[:2]]
            total = sum(any(str(it.compiled.target) in targets for it in run.used) for run in peers)
        else:
            builds = [it for run in peers for it in run.builds if str(it.compiled.target) in targets]
            here = [it for it in builds if any(scope[:2] == first.scope[:2] for scope in it.scopes)]
            total = len(builds if first.kind == SOME_BUILDS else here)
        share = f"{len(repeats)} of {counted(total, 'test' if first.kind == TESTS else 'build')}"
        yield f"'{target}' gave the same code as '{earlier}' in {share}"


def _name(build: Build, beside: Build) -> str:
    """Spells a target by its kind, its processor and the options that the other target doesn't share."""
    mine, theirs = build.compiled.target, beside.compiled.target
    unshared = {key for key in {*mine, *theirs} if mine.get(key) != theirs.get(key)}
    unshared = {key for key in unshared if not key.endswith("keys")} or unshared  # keys follow from the rest
    shown = [key for key in mine if key in unshared - {"kind"} or key in {"mcpu", "arch"}]
    return " ".join([mine["kind"], *(f"-{key}={mine[key]}" for key in shown)])
