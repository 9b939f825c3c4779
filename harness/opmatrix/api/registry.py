"""The operators, kernels and backends that this process has imported."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from opmatrix.base.errors import InputError, Location

if TYPE_CHECKING:
    from opmatrix.api.backend import Backend
    from opmatrix.api.params import Params

PYTHON = "python"
"""The backend of `@opmatrix.kernel`. Each of its kernels' names is a kind of target."""


@dataclass(frozen=True)
class Registration:
    """Where a decorator was called."""

    module: str
    """The module whose import repeats the registration: a file under `ops/`, or an entry point's module."""
    caller: str
    """The module that called the decorator."""
    where: Location
    in_project: bool = False

    @property
    def bundled(self) -> bool:
        return self.caller.startswith("opmatrix.")

    @property
    def rank(self) -> int:
        """A project's entry replaces an installed package's, and either replaces a bundled one."""
        return 0 if self.bundled else 1 + self.in_project


@dataclass(frozen=True)
class Operator:
    name: str
    params: type[Params]
    origin: Registration
    unlike_bundled: bool = False
    """True if it has a bundled operator's name but other parameters, so the bundled kernels don't fit."""


@dataclass(frozen=True)
class KernelKey:
    op: str
    backend: str
    name: str = ""
    """The value of `-kernel=` that selects it, or a Python kernel's target. The default kernel has ""."""
    kind: str = ""
    """The only kind of target that the kernel serves, or "" if it serves all of its backend's kinds."""


@dataclass(frozen=True)
class Kernel:
    key: KernelKey
    function: Callable[..., Any]
    supports: Callable[[Any], object] | None
    requires: frozenset[str]
    inexact: float
    numerics: tuple[Mapping[str, object], ...]
    accepts: frozenset[str]
    origin: Registration


@dataclass(frozen=True)
class Registered:
    """A backend's class, and where it was registered."""

    backend: type[Backend]
    origin: Registration


_Key = TypeVar("_Key")
_Entry = TypeVar("_Entry", Operator, Kernel, Registered)


@dataclass
class Registry:
    operators: dict[str, Operator] = field(default_factory=dict)
    kernels: dict[KernelKey, Kernel] = field(default_factory=dict)
    backends: dict[str, Registered] = field(default_factory=dict)
    broken: dict[str, str] | None = None
    """The error of each installed backend that can't be imported, or `None` before any has been tried."""
    importing: str = ""
    """The module under `ops/` that is being imported now, if any."""
    project_modules: set[str] = field(default_factory=set)
    """The modules, other than bundled ones, that have been imported for their registrations."""
    project_ops: Path | None = None
    """The project's `ops/` folder, once a module has been loaded for the project."""
    bundled_kernels: set[tuple[str, str, str]] = field(default_factory=set)
    """The operator, backend and name of each bundled kernel, including those that have been replaced."""
    _names: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add_operator(self, operator: Operator) -> None:
        if (earlier := self.operators.get(operator.name)) and earlier.origin.bundled:
            # No kernel needs a parameter that can be left out of a workload's JSON.
            needed = {name for name, each in earlier.params.model_fields.items() if not each.exclude_if}
            operator = replace(operator, unlike_bundled=not needed <= operator.params.model_fields.keys())
        _add(self.operators, operator.name, operator, f"operator {operator.name}")

    def add_kernel(self, kernel: Kernel) -> None:
        key = kernel.key
        _add(self.kernels, key, kernel, f"the {key.op} kernel {key.name or f'for {key.kind or key.backend}'}")
        if kernel.origin.bundled:
            self.bundled_kernels.add((key.op, key.backend, key.name))
        self._names[key.backend] |= {key.name} - {""}

    def add_backend(self, entry: Registered) -> None:
        name, earlier = entry.backend.name, self.backends.get(entry.backend.name)
        for other in self.backends.values():
            if other is not earlier and (shared := set(other.backend.kinds) & set(entry.backend.kinds)):
                raise InputError(f"the backend {other.backend.name} has the kind {min(shared)!r} already")
        if not (earlier and earlier.origin.where == entry.origin.where):  # pytest may import a module again
            _add(self.backends, name, entry, f"the backend {name}")

    def is_in_project(self, file: str) -> bool:
        return bool(self.project_ops and Path(file).is_relative_to(self.project_ops))

    def names(self, backend: str) -> set[str]:
        """Return the names of a backend's kernels."""
        return self._names[backend]


def _add(entries: dict[_Key, _Entry], key: _Key, entry: _Entry, what: str) -> None:
    """Keep the entry of the higher rank, whichever is imported first."""
    earlier = entries.get(key)
    if earlier is None or earlier.origin.rank < entry.origin.rank:
        entries[key] = entry
        return
    # One file runs twice when it is imported both as `ops.helper` and as `helper`.
    imported_again = (
        earlier.origin.where == entry.origin.where and earlier.origin.caller != entry.origin.caller
    )
    if earlier.origin.rank == entry.origin.rank and not imported_again:
        raise InputError(f"{what} is already registered at {earlier.origin.where}")


REGISTRY = Registry()


def kernel_names(backend: str) -> set[str]:
    """Return the names of the kernels that have been registered for a backend."""
    return set(REGISTRY.names(backend))


def foreign_modules() -> set[str]:
    """Return the modules, other than bundled ones, that this process has imported for their kernels."""
    return set(REGISTRY.project_modules)
