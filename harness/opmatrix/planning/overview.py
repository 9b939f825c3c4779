"""The matrices, operators and targets that a project can use, as `opmatrix list` shows them.

The fields of these records are the keys of that command's JSON.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Section(StrEnum):
    MATRICES = "matrices"
    OPERATORS = "operators"
    TARGETS = "targets"


class Provider(StrEnum):
    """Who defines a matrix, an operator or a target."""

    PROJECT = "project"
    INSTALLED = "installed"
    """Another package, through its entry point."""
    BUNDLED = "bundled"


class Availability(StrEnum):
    AVAILABLE = "available"
    COMPILE_ONLY = "compile only"
    UNAVAILABLE = "unavailable"
    NEEDS_OPTIONS = "needs options"
    """The word is a kind of target, which means nothing without its options."""
    BROKEN = "broken"


@dataclass(frozen=True)
class ListedMatrix:
    name: str
    provider: Provider
    file: str
    in_all: bool
    """Whether `--matrix=all` includes it."""
    workloads: int | None = None
    cases: int | None = None
    fast_cases: int | None = None
    operators: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    error: str | None = None


@dataclass(frozen=True)
class ListedParameter:
    name: str
    required: bool
    default: Any
    takes: str
    """The values that it accepts, in words."""


@dataclass(frozen=True)
class ListedOperator:
    name: str
    provider: Provider
    source: str
    description: str
    parameters: tuple[ListedParameter, ...]
    dtypes: tuple[str, ...]
    targets: tuple[str, ...]
    """The targets that have a kernel for it. Options other than `-kernel=` don't change the kernel."""
    own_kernels: tuple[str, ...]
    """The file and line of each kernel that the project has for it."""
    matrices: tuple[str, ...]


@dataclass(frozen=True)
class ListedTarget:
    name: str
    provider: Provider
    status: Availability
    reason: str
    resolved: str | None
    options: tuple[str, ...]
    operators: tuple[str, ...] | None
    """The operators for which it has a kernel, or `None` if only its library can tell."""
    matrices: tuple[str, ...]


@dataclass(frozen=True)
class Overview:
    matrices: tuple[ListedMatrix, ...]
    operators: tuple[ListedOperator, ...]
    targets: tuple[ListedTarget, ...]
    problems: tuple[str, ...]
    """The mistakes in the project's kernels, and the errors of the backends that can't be loaded."""
