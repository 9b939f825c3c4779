"""Finds the tests and builds that repeat an earlier one under another target."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from opmatrix.api.code import Compiled
from opmatrix.plugin.audit.scopes import Scope, Value

TESTS, SOME_BUILDS, TURNS, CALLS = "tests", "some builds", "turns", "calls"
_NO_SCOPE = Scope("", 0, {})


@dataclass
class Build:
    backend: str
    compiled: Compiled
    scopes: Sequence[Scope]
    file: str = ""
    """The name under which the code is saved, which keeps it out of memory."""
    digest: str = ""
    """It is empty if the code couldn't be read, or if no other target could have given the same."""

    @property
    def call(self) -> Sequence[Scope]:
        """The scopes from the innermost helper that both made and checked this build, if there is one."""
        starts = [at for at, scope in enumerate(self.scopes) if scope.helper]
        return self.scopes[starts[-1] :] if starts else ()


@dataclass
class Run:
    """What one test compiled. The builds that are made while files are imported share one more run."""

    id: str
    family: str = ""
    scope: Scope = _NO_SCOPE
    order: int = -1
    builds: list[Build] = field(default_factory=list)
    borrowed: list[Build] = field(default_factory=list)
    """The builds of this test's fixtures that were made for an earlier test."""
    outcomes: list[str] = field(default_factory=list)
    seconds: float = 0.0
    blind: str = ""

    @property
    def used(self) -> list[Build]:
        return self.borrowed + self.builds


class Repeat(NamedTuple):
    kind: str
    scope: Scope
    seconds: float
    run: Run
    build: Build
    earlier_run: Run
    earlier: Build
    others: Sequence[str]
    """The variables that differ besides the target. If there are any, this is no duplicate."""


def worth_reading(runs: Iterable[Run]) -> list[Build]:
    """Returns the builds whose code another target of their family or their helper may share."""
    groups: dict[object, list[Build]] = defaultdict(list)
    for run in runs:
        for build in (each for each in run.used if not each.compiled.problem):
            for group in (run.family, *(scope.helper for scope in build.call[:1])):
                groups[group, build.compiled.rest].append(build)
    return [it for group in groups.values() if any(_differ(group[0], each) for each in group) for it in group]


def find_repeats(runs: Iterable[Run]) -> Iterator[Repeat]:
    """Yields each test that repeats an earlier one in full, and else each of its builds that repeats one."""
    tests: dict[object, list[Run]] = defaultdict(list)
    kept: dict[object, list[tuple[Run, Build]]] = defaultdict(list)
    for run in runs:
        if all(digests := [each.digest for each in run.used]):
            alike = tests[run.family, *digests, *run.outcomes]
            if (repeat := _best(_as_test(run, each) for each in alike)) and not repeat.others:
                yield repeat
                continue
            alike.append(run)
        for at, build in enumerate(run.builds, len(run.borrowed)):
            if build.digest:
                # Within a test, builds must share their outermost function. Within a family, they must share
                # their position. Any two tests may share a helper.
                places = [
                    (run.id, build.scopes[0][:2]),
                    (run.family, at),
                    *(it.helper for it in build.call[:1]),
                ]
                keys = [(build.digest, place, *run.outcomes) for place in places]
                if repeat := _best(_as_build(run, build, *each) for key in keys for each in kept[key]):
                    yield repeat
                for key in keys if not repeat or repeat.others else ():
                    kept[key].append((run, build))


def _best(candidates: Iterable[Repeat | None]) -> Repeat | None:
    """Returns the first duplicate, or else the first candidate in which more than the target differs."""
    near = None
    for each in filter(None, candidates):
        if not each.others:
            return each
        near = near or each
    return near


def _differ(first: Build, second: Build) -> bool:
    return first.compiled.target != second.compiled.target


def _as_test(run: Run, earlier: Run) -> Repeat | None:
    if not (pairs := [each for each in zip(run.used, earlier.used, strict=True) if _differ(*each)]):
        return None
    others = _others([(run.scope.values, earlier.scope.values)], pairs)
    return Repeat(TESTS, run.scope, max(run.seconds, 0), run, pairs[0][0], earlier, pairs[0][1], others)


def _as_build(run: Run, build: Build, earlier_run: Run, earlier: Build) -> Repeat | None:
    if not _differ(build, earlier):
        return None
    kind, pairs = SOME_BUILDS, [(run.scope, earlier_run.scope)]
    if run is earlier_run:
        kind, pairs = TURNS, list(zip_longest(build.scopes, earlier.scopes, fillvalue=_NO_SCOPE))
    elif run.family != earlier_run.family:
        kind, pairs = CALLS, list(zip_longest(build.call, earlier.call, fillvalue=_NO_SCOPE))
    scope = next((mine for mine, theirs in pairs if mine != theirs and mine.file), build.scopes[-1])
    others = _others([(mine.values, theirs.values) for mine, theirs in pairs], [(build, earlier)])
    if kind == CALLS and others:
        return None  # unrelated tests often share a kernel
    return Repeat(kind, scope, build.compiled.seconds, run, build, earlier_run, earlier, others)


def _others(
    scopes: Iterable[tuple[Mapping[str, Value], Mapping[str, Value]]], builds: Sequence[tuple[Build, Build]]
) -> list[str]:
    """Names the variables that differ and aren't the target.

    A variable is the target if its values differ only in words of the two targets. So is a label that is the
    only difference of the outermost scope, since nothing else can have chosen the target.
    """
    mine, theirs = (
        _words(" ".join(it.compiled.spelling for it in side)) for side in zip(*builds, strict=True)
    )
    names, label = [], None
    for first, second in scopes:
        pairs = {name: (first.get(name, Value()), second.get(name, Value())) for name in {**first, **second}}
        pairs = {name: (a, b) for name, (a, b) in pairs.items() if a != b}
        if label is None and pairs:
            label = [it for it in pairs.values() if len(pairs) == 1 and (it[0].is_label or it[1].is_label)]
        for name, (a, b) in pairs.items():
            added, removed = _words(a.text) - _words(b.text), _words(b.text) - _words(a.text)
            # A number or a flag that both targets have, such as the 64 of x86_64, says nothing of either.
            chance = any(it.isdigit() or it in {"true", "false"} for it in (added | removed) & mine & theirs)
            spelled = (added or removed) and added <= mine and removed <= theirs and not chance
            names += [] if spelled or (a, b) in (label or ()) else [name]
    return list(dict.fromkeys(names))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))
