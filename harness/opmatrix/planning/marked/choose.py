"""Chooses a test's targets, from its marker and `--matrix-target`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from opmatrix.machine.target import Resolved, Target
from opmatrix.matrix.model import Declared


@dataclass(frozen=True)
class Marker:
    """What `matrix_targets` says."""

    targets: tuple[Declared, ...]
    """None for a test that takes whatever the run has."""
    exclude: tuple[Declared, ...] = ()
    xfail: tuple[Declared, ...] = ()


@dataclass(frozen=True)
class Choice:
    declared: Declared
    label: str
    source: int | None = None
    """Which of the marker's targets it is. It keeps that one's marks."""
    excluded: str = ""
    """Why the test isn't for it."""
    xfail: bool = False


def choose(
    marker: Marker,
    given: Sequence[Declared],
    defaults: Callable[[], Sequence[Declared]],
    meaning: Callable[[Declared], Resolved],
    only_for_matrices: Callable[[Target], str],
) -> list[Choice]:
    """A given target replaces those of its kind: a test that names only `cuda` wasn't written for a CPU."""
    own = [meaning(each) for each in marker.targets]
    for each in (*marker.exclude, *marker.xfail):
        meaning(each)  # a misspelt one would match nothing
    labels: Counter[str] = Counter()
    choices = []
    for index, declared in enumerate(given or marker.targets or defaults()):
        labels[label := declared.target.label] += 1
        label += f"-{labels[label]}" if labels[label] > 1 else ""
        if given and only_for_matrices(declared.target):
            choices.append(Choice(declared, label, excluded="only a matrix can run it"))
            continue
        resolved = meaning(declared)
        kind = resolved.target.kind
        source = index if own and not given else _same(declared, resolved, marker.targets, own)
        excluded = ""
        if own and kind not in {each.target.kind for each in own}:
            excluded = f"the test's matrix_targets names no {kind} target"
        elif _among(declared, kind, marker.exclude):
            excluded = "the test's matrix_targets excludes it"
        choices.append(Choice(declared, label, source, excluded, _among(declared, kind, marker.xfail)))
    return choices


def _same(
    declared: Declared, resolved: Resolved, marked: Sequence[Declared], meanings: Sequence[Resolved]
) -> int | None:
    spelled = [index for index, each in enumerate(marked) if each.target == declared.target]
    twins = [index for index, each in enumerate(meanings) if each.identity == resolved.identity]
    return next(iter(spelled + twins), None)


def _among(declared: Declared, kind: str, patterns: Sequence[Declared]) -> bool:
    """A bare kind stands for every target of that kind."""
    return any(each.target in {declared.target, Target(kind)} for each in patterns)
