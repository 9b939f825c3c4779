"""A CI job, and the file that declares it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import time
from enum import StrEnum
from pathlib import Path

from opmatrix.base.errors import InputError, Location
from opmatrix.machine.host import Host
from opmatrix.matrix.model import Declared


class Event(StrEnum):
    """What started a pipeline. A push counts as a pull request."""

    PULL_REQUEST = "pull_request"
    NIGHTLY = "nightly"


@dataclass(frozen=True)
class Container:
    image: str
    options: str


@dataclass(frozen=True)
class Machine:
    """Where a pipeline runs a job, and how it prepares it."""

    github_labels: tuple[str, ...]
    jenkins_labels: tuple[str, ...]
    container: Container | None
    env: Mapping[str, str]
    secrets: tuple[str, ...]
    setup: tuple[str, ...] | None
    """The file's set-up commands and then the job's, or `None` if neither has `setup`."""
    minutes: int
    allow_forks: bool = False
    """Whether pull requests from forks may run on it even if it isn't one of GitHub's runners."""


@dataclass(frozen=True)
class Job:
    name: str
    where: Location
    host: Host
    """The hardware that its runner promises. `Backends.job_host` adds the libraries."""
    built_in_host: bool
    libraries: tuple[tuple[str, Location], ...] | None
    """The words under its `libraries`, with their lines. It is `None` if the job has its host's libraries."""
    wanted: tuple[str, ...]
    """Its matrices as `--matrix` would take them from any folder."""
    matrices: frozenset[Path]
    """The resolved paths of its matrices."""
    machine: Machine
    modes: Mapping[Event, str]
    """`fast` or `full`, for each event that runs it."""
    shards: int = 1
    tests: tuple[Path, ...] = ()
    targets: tuple[Declared, ...] = ()
    """The targets that it gets even if another job runs them."""
    emulate: bool = False
    swept_in: frozenset[Path] = frozenset()
    """The bundled matrices that only `all` gives it."""

    def narrow(self, runner: Host) -> Host:
        """Returns the runner's host with only the CPU model and the features that the job promises.

        Targets that follow the CPU are resolved on this, so they give the same code on every runner.
        """
        features = tuple(each for each in runner.features if each in self.host.features)
        return replace(runner, features=features, llvm_cpu=self.host.llvm_cpu)


@dataclass(frozen=True)
class JobsFile:
    where: Location
    jobs: tuple[Job, ...]
    merge: Machine
    branches: tuple[str, ...]
    nightly: time | None
    python: str
    explore: int
    """How many workloads a nightly run draws for each operator."""
    pin: bool | None = None
    """Whether a first job chooses the compilers' versions. By default the set-up's commands decide."""

    def jobs_of(self, event: Event) -> list[Job]:
        return [job for job in self.jobs if event in job.modes]


def line_ups(jobs: Sequence[Job]) -> list[dict[str, str]]:
    """Returns, for each event, the jobs that run and their modes."""
    return [{job.name: job.modes[event] for job in jobs if event in job.modes} for event in Event]


def line_ups_of(job: str, mode: str, jobs: Sequence[Job]) -> list[dict[str, str]]:
    """Returns the line-ups in which the job has this mode, or else one in which every job has it."""
    return [each for each in line_ups(jobs) if each.get(job) == mode] or [{it.name: mode for it in jobs}]


class Unfit(InputError):
    """The runner lacks what its job promised. The input is good, so the exit status is 1."""
