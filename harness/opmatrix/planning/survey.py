"""The input of an audit: a project's matrices, placed on several hosts. The planning worker makes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opmatrix.base.errors import Location
from opmatrix.machine.host import Host
from opmatrix.machine.target import Resolved, Target
from opmatrix.matrix.model import Expansion
from opmatrix.planning.assign import Division
from opmatrix.planning.jobs.model import Job
from opmatrix.planning.plan import PlannedCase


@dataclass(frozen=True)
class SurveyedMatrix:
    name: str
    where: Location
    file: Path
    expansion: Expansion
    """Its cases, with its repeats and its filters, even if a run would refuse those."""
    borrowed: bool
    """Whether it is bundled, and the project isn't opmatrix itself."""


@dataclass(frozen=True)
class Survey:
    matrices: Sequence[SurveyedMatrix]
    hosts: Mapping[str, Host]
    placed: Mapping[str, Sequence[PlannedCase]]
    """For each host, every case as that host would run it, before duplicates are marked."""
    jobs: Sequence[Job]
    division: Division
    meanings: Mapping[Target, Mapping[str, Resolved]]
    """What each declared target resolves to on the built-in profiles, and on one with another GPU."""
    compilable: Sequence[PlannedCase]
    """For a proof: each case whose code can be read, once for each meaning of its target on the hosts."""
    uncompiled: Mapping[str, str]
    """For a proof: what this machine lacks to compile each kind of target, if it lacks anything."""

    def same_everywhere(self, one: Target, other: Target) -> bool:
        first, second = ([it.identity for it in self.meanings[each].values()] for each in (one, other))
        return one == other or (first == second and bool(first) and all(first))
