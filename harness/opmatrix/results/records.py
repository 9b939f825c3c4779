"""What a results file holds. A key with a default is one that an earlier release didn't write."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field

from opmatrix.base.picture import Picture
from opmatrix.planning.fingerprint import Origin
from opmatrix.results.verdict import Outcome


class Machine(BaseModel):
    os: str
    arch: str
    cpu: str = ""
    libraries: dict[str, str] = {}

    def __str__(self) -> str:
        return f"{self.os} {self.arch}"


class Planned(BaseModel):
    op: str
    target: str
    ids: list[str]


class TestedCode(BaseModel):
    """A run's first line has the code that it planned with, and its last line the code that it loaded."""

    date: AwareDatetime | None = None
    commit: str = ""
    changes: str = ""
    """A digest of the uncommitted changes to tracked files, if there are any."""
    files: dict[str, str] = {}
    built: dict[str, str] = {}
    packages: dict[str, str] = {}

    @property
    def digests(self) -> dict[str, str]:
        return self.files | self.built


class Header(BaseModel):
    mode: str
    seed: int
    host: Machine
    job: str | None = None
    shard: str | None = Field(None, pattern=r"^[1-9]\d{0,8}/[1-9]\d{0,8}$")
    attempt: int = 1
    fingerprint: str | None = None
    origin: Origin = Origin()
    tested: TestedCode | None = None
    planned: list[Planned] | None = None
    type: str = "run"
    """`start` if the run ended before it had a plan."""


class Record(BaseModel):
    id: str
    op: str
    params: dict[str, Any]
    target: str
    resolved: str
    outcome: Outcome
    reason: str
    executed: bool
    emulated: bool
    seconds: float | None = Field(None, ge=0, allow_inf_nan=False)
    libraries: dict[str, str] = {}
    duplicate_of: str | None = None
    stale: tuple[str, ...] = ()
    failure: str = ""
    repeat: str = ""
    pictures: dict[str, Picture] | None = None
    line: int


class IdleTest(BaseModel):
    """A marked test, or a whole file or folder of tests, that a job didn't execute."""

    id: str
    name: str
    why: str
    accepted: str = ""
    comment: str = ""
    """The kind and topic of the comment that would accept it. It is empty if none is needed."""


class Tests(BaseModel):
    """A run's hand-written tests. A marked test's name is the same on every machine and for each target."""

    collected: frozenset[str] = frozenset()
    ceded: dict[str, dict[str, str]] = {}
    """By job and name, the node id of each that it left to another."""
    unassigned: list[str] = []
    executed: dict[str, str] = {}
    """The name of each marked test that a job ran, by its node id."""
    idle: list[IdleTest] = []
    tried: frozenset[str] | None = None
    """The node ids of all that ran, marked or not."""
    failed: tuple[str, ...] = ()


class End(BaseModel):
    exit_status: int
    seconds: float | None = Field(None, ge=0, allow_inf_nan=False)
    problems: list[str] = []
    tests: Tests = Tests()
    tested: TestedCode | None = None


@dataclass(frozen=True)
class Run:
    shown: str
    header: Header
    records: Sequence[Record]
    end: End | None
    """A file that was cut off has none."""

    @property
    def group(self) -> str:
        """What its shards have in common: the job, or else the kind of machine."""
        return self.header.job or str(self.header.host)

    @property
    def tested(self) -> list[TestedCode]:
        return [each for each in (self.header.tested, self.end and self.end.tested) if each]

    @property
    def shard(self) -> tuple[int, int]:
        number, total = (self.header.shard or "1/1").split("/")
        return int(number), int(total)

    @property
    def label(self) -> str:
        return f"{self.group}, shard {self.header.shard}" if self.header.shard else self.group

    @property
    def seconds(self) -> float:
        """Its wall time or, if it didn't end, its cases'."""
        wall = self.end.seconds if self.end else None
        return sum(each.seconds or 0 for each in self.records) if wall is None else wall
