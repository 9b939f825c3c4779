"""The manifest of a bundle. It is a stored format: a change needs a new version, and a reader for the old."""

import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from opmatrix.base.checks import Allowance, Check

FORMAT_VERSION = 1


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Place(_Stored):
    source: str
    line: int | None


class StoredKnownFailure(_Stored):
    check: Check
    reason: str
    where: Place
    match: tuple[str, ...]
    flaky_until: datetime.date | None
    within: tuple[Allowance, ...] = ()


class StoredKernel(_Stored):
    needs: tuple[str, ...]
    requires: tuple[tuple[str, ...], ...]
    """Sets of further CPU features, any one of which lets it run."""
    where: Place
    inexact: float
    checks: tuple[Check, ...]
    known: tuple[StoredKnownFailure, ...]
    folder: str
    """Of its code. Duplicates share one."""
    entry: str


class LeftOut(_Stored):
    status: Literal["unavailable", "unsupported"]
    reason: str


class StoredCase(_Stored):
    matrix: str
    name: str
    op: str
    params: dict[str, Any]
    operator_module: str
    """For a project's own operator, its module among the archive's `project/` files."""
    sources: tuple[Place, ...]
    suites: tuple[str, ...]
    pinned: bool
    target: str
    resolved: str
    arch: str
    kernel: StoredKernel | LeftOut


class Manifest(_Stored):
    version: int
    mode: str
    libraries: dict[str, str]
    """What compiled the kernels."""
    cases: tuple[StoredCase, ...]
