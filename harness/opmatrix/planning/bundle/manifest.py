"""The manifest of a bundle. It is a stored format: a change needs a new version, and a reader for the old."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from opmatrix.base.checks import Check, KnownFailure
from opmatrix.base.errors import Location
from opmatrix.base.numerics import Declaration

FORMAT_VERSION = 1


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class StoredKernel(_Stored):
    needs: tuple[str, ...]
    requires: tuple[tuple[str, ...], ...]
    """Sets of further CPU features. The host must have all of any one set."""
    where: Location
    inexact: float
    checks: tuple[Check, ...]
    known: tuple[KnownFailure, ...]
    folder: str
    """The folder of its code in the archive. Duplicates share one."""
    entry: str
    numerics: tuple[Declaration, ...] = ()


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
    sources: tuple[Location, ...]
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
    """The versions of the libraries that compiled the kernels."""
    cases: tuple[StoredCase, ...]

    def to_json(self) -> str:
        """Leaves out `KnownFailure.bundled`, which only planning needs and format 1 doesn't have."""
        unstored = {"cases": {"__all__": {"kernel": {"known": {"__all__": {"bundled"}}}}}}
        return self.model_dump_json(indent=1, exclude=unstored)
