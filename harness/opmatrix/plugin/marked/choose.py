"""Chooses a test function's targets, from its marker and `--matrix-target`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pytest

from opmatrix.machine.target import Target
from opmatrix.matrix.model import Declared
from opmatrix.planning.marked.host import HostForTests, why_not_for_tests
from opmatrix.plugin.marked.marks import Marker, default_targets
from opmatrix.plugin.marked.value import TargetText


@dataclass(frozen=True)
class Choice:
    """One of the targets with which a test function is parametrized."""

    declared: Declared
    position: int
    parameter: Any
    """The `pytest.param` that holds its `TargetText`, its marks and its id."""
    excluded: str
    """Why the test isn't meant for this target, if it isn't."""


def choose(marker: Marker, given: Sequence[Declared], host: HostForTests) -> Iterator[Choice]:
    """Yields the `given` targets, or else the marker's, or else those of `TVM_TEST_TARGETS`.

    A given target is excluded unless the marker has its kind: a test for `cuda` wasn't written for a CPU.
    """
    own = [host.declared(each) for each in marker.targets]
    for each in (*marker.exclude, *marker.xfail):
        host.declared(each)  # this refuses a misspelt one, which would match nothing
    labels: Counter[str] = Counter()
    for index, declared in enumerate(given or marker.targets or default_targets(marker.where)):
        labels[label := declared.target.label] += 1
        label += f"-{labels[label]}" if labels[label] > 1 else ""
        if given and why_not_for_tests(host.backends, declared.target):
            value = TargetText.of("", declared.target.kind, declared.spelling)
            yield Choice(declared, index, pytest.param(value, id=label), "only a matrix can run it")
            continue
        resolved = host.declared(declared)
        kind, excluded = resolved.target.kind, ""
        if own and kind not in {each.target.kind for each in own}:
            excluded = f"the test's matrix_targets names no {kind} target"
        elif _among(declared, kind, marker.exclude):
            excluded = "the test's matrix_targets excludes it"
        # A given target takes the marks and id of the marker's target that is the same, or the same code.
        same = [number for number, each in enumerate(marker.targets) if each.target == declared.target]
        same += [number for number, each in enumerate(own) if each.identity == resolved.identity]
        written = marker.parameters[same[0] if given else index] if same else pytest.param()
        marks = list(written.marks)
        if _among(declared, kind, marker.xfail):
            marks.append(pytest.mark.xfail(reason=f"known to fail on {declared.spelling}"))
        spelling = str(declared.target) if declared.spelling.startswith("{") else declared.spelling
        value = TargetText.of(host.argument(declared), kind, spelling)
        yield Choice(declared, index, pytest.param(value, marks=marks, id=written.id or label), excluded)


def _among(declared: Declared, kind: str, patterns: Sequence[Declared]) -> bool:
    """Whether a pattern names the target. A bare kind stands for every target of that kind."""
    return any(each.target in {declared.target, Target(kind)} for each in patterns)
