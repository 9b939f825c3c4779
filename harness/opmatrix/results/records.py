"""The lines of a results file. A run writes these types, xdist carries them, and a report reads them.

A field's name is its key in the file, and docs/reports.md describes each. These are plain dataclasses so that
pytest's process needn't import pydantic. The reader gives them to pydantic, which also applies `metadata`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Self

from opmatrix.base.checks import Happens
from opmatrix.base.outcome import Outcome
from opmatrix.base.picture import Picture
from opmatrix.base.symptom import Symptom
from opmatrix.planning.fingerprint import Origin

FORMAT_VERSION = 1
_DURATION = {"ge": 0, "allow_inf_nan": False}


@dataclass(frozen=True)
class TestedCode:
    """The code that a run planned with (in its first line), or had loaded by its end (in its last)."""

    date: datetime | None = None
    commit: str = ""
    changes: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    built: Mapping[str, str] = field(default_factory=dict)
    packages: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.date and not self.date.tzinfo:
            raise ValueError("its date has no time zone")


@dataclass(frozen=True)
class PlannedGroup:
    op: str
    target: str
    ids: Sequence[str]
    dtype: str = ""


@dataclass(frozen=True, kw_only=True)
class RunHeader:
    """A file's first line. Until the run has a plan, its type is `start` and it only identifies the run."""

    type: str
    version: int = FORMAT_VERSION
    opmatrix: str = ""
    python: str = ""
    mode: str
    seed: int
    job: str | None
    shard: str | None = field(metadata={"pattern": r"^[1-9]\d{0,8}/[1-9]\d{0,8}$"})
    attempt: int
    host: Mapping[str, Any]
    fingerprint: str | None = None
    compilers: Mapping[str, str] = field(default_factory=dict)
    drivers: Sequence[str] = ()
    tested: TestedCode = field(default_factory=TestedCode)
    origin: Origin = field(default_factory=Origin)
    planned: Sequence[PlannedGroup] = ()

    @property
    def has_plan(self) -> bool:
        return self.type == "run"


@dataclass(frozen=True)
class Allowed:
    """A declaration of numerics under which a case was judged."""

    allows: Mapping[str, str | float]
    used: tuple[str, ...]
    """The keys of the choices without which some output would have been wrong."""
    reason: str
    where: str
    bundled: bool = False


@dataclass(frozen=True)
class Sighting:
    """Whether a case showed a known failure that need not show in every case."""

    where: str
    reason: str
    happens: Happens
    matrices: tuple[str, ...]
    happened: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class CaseResult:
    type: str = "case"
    id: str
    op: str
    params: dict[str, Any]
    target: str
    resolved: str
    outcome: Outcome
    reason: str = ""
    explored: bool = False
    executed: bool = False
    """Whether its kernel was launched. For a known failure, a check of its values must also have passed."""
    emulated: bool = False
    emulator: str = ""
    checks: tuple[str, ...] = ()
    sampled: str = ""
    implementation: str = ""
    libraries: dict[str, str] = field(default_factory=dict)
    threads: int | None = field(default=None, metadata={"ge": 1})
    cached: bool = False
    cache_asked: bool = False
    cache_problem: str = ""
    cache_outsider: str = ""
    seconds: float = field(default=0.0, metadata=_DURATION)
    duplicate_of: str | None = None
    stale: tuple[str, ...] = ()
    failure: str = ""
    repeat: str = ""
    pictures: dict[str, Picture] = field(default_factory=dict)
    traits: dict[str, str] = field(default_factory=dict)
    size: int = 0
    """The number of its elements and products, by which the smallest failure is chosen."""
    findings: tuple[Symptom, ...] = ()
    """The failed checks that no known failure excuses."""
    numerics: tuple[Allowed, ...] = ()
    intermittent: tuple[Sighting, ...] = ()
    rules_in: tuple[str, ...] = ()
    """For a failed case, the project's files in which a new entry would reach it, the nearest first."""

    @property
    def dtype(self) -> str:
        return str(self.params.get("dtype", ""))

    @property
    def shown_as(self) -> Outcome:
        """The outcome that every display counts it under: a weaker pass or known failure is kept apart."""
        if self.outcome is Outcome.PASSED and self.emulated:
            return Outcome.EMULATED
        if self.outcome is Outcome.KNOWN_FAILURE and not self.executed:
            return Outcome.UNCHECKED
        return self.outcome

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Reverses `to_json` within one run, and so validates nothing."""
        line = json.loads(text)
        line |= {key: tuple(value) for key, value in line.items() if isinstance(value, list)}
        line["pictures"] = {check: Picture.from_fields(each) for check, each in line["pictures"].items()}
        line["findings"] = tuple(map(Symptom.from_fields, line["findings"]))
        line["numerics"] = tuple(Allowed(**each | {"used": tuple(each["used"])}) for each in line["numerics"])
        line["intermittent"] = tuple(
            Sighting(**each | {"happens": Happens(each["happens"]), "matrices": tuple(each["matrices"])})
            for each in line["intermittent"]
        )
        return cls(**line | {"outcome": Outcome(line["outcome"])})


@dataclass(frozen=True)
class IdleTest:
    """A marked test, or a whole file or folder of tests, that a job didn't execute."""

    id: str
    name: str
    why: str
    accepted: str = ""
    """The reason that an accept comment gives."""
    comment: str = ""
    """The kind and topic of the comment that would accept it. It is empty if none is needed."""


@dataclass(frozen=True)
class HandWrittenRecord:
    """A run's hand-written tests, by node id or by a name that is the same for every machine and target."""

    tried: frozenset[str] = frozenset()
    failed: Sequence[str] = ()
    collected: frozenset[str] = frozenset()
    """The names of the marked tests. Only a job records these and the fields below."""
    ceded: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each other job, the names and node ids of the tests that were left to it."""
    unassigned: Sequence[str] = ()
    executed: Mapping[str, str] = field(default_factory=dict)
    """The node ids and names of the marked tests that ran."""
    idle: Sequence[IdleTest] = ()


@dataclass(frozen=True, kw_only=True)
class RunEnd:
    type: str = "end"
    exit_status: int
    counts: Mapping[str, int]
    libraries: Mapping[str, str]
    seconds: float = field(metadata=_DURATION)
    problems: Sequence[str]
    tests: HandWrittenRecord
    tested: TestedCode


def to_json(line: RunHeader | CaseResult | RunEnd) -> str:
    return json.dumps(line, default=_json_value)


def _json_value(value: Any) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, frozenset):
        return sorted(value)
    return {each.name: getattr(value, each.name) for each in fields(value)}
