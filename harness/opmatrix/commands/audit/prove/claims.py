"""What a proof sets out to show, and the compiles that decide it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from opmatrix.base.checks import Finding
from opmatrix.planning.plan import PlannedCase


class Key(NamedTuple):
    """Identifies a compile. Cases that have the same key are compiled only once."""

    workload: str
    identity: str


def key_of(planned: PlannedCase) -> Key:
    return Key(planned.case.workload.id, planned.resolved.identity)


class CompileOrder(NamedTuple):
    """A case to compile, and whether its digest, the features that it uses, or both are wanted."""

    planned: PlannedCase
    digest: bool
    features: bool


@dataclass(frozen=True)
class Compiled:
    digest: str = ""
    features: frozenset[str] = frozenset()
    """The features in `SPECIALS` that the kernel's instructions use."""


@dataclass(frozen=True)
class Failed:
    finding: Finding


@dataclass(frozen=True)
class Absent:
    """A case that has no code for an expected reason: its kernel declines it, or is known not to build."""

    reason: str


Build = Compiled | Failed | Absent


class Step(NamedTuple):
    """The compiles of one workload on one kind of machine. With `-mcpu=native` there may be several."""

    ours: tuple[Key, ...]
    theirs: tuple[Key, ...] = ()

    @property
    def keys(self) -> tuple[Key, ...]:
        return self.ours + self.theirs


@dataclass(frozen=True, eq=False)
class Claim:
    """A claim that no step uses `feature` or, with no feature, that each step's two sides are the same code.

    It is proven when every step holds, and dropped at the first that doesn't.
    """

    steps: tuple[Step, ...]
    feature: str = ""

    def holds(self, step: Step, builds: Mapping[Key, Build]) -> bool:
        compiled = {key: build for key in step.keys if isinstance(build := builds[key], Compiled)}
        if self.feature:
            failed = any(isinstance(builds[key], Failed) for key in step.keys)
            return not failed and not any(self.feature in each.features for each in compiled.values())
        if compiled.keys() != set(step.keys):
            return False
        return {compiled[key].digest for key in step.ours} == {compiled[key].digest for key in step.theirs}
