"""The operators and kernels that this process has imported."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from opmatrix.base.errors import InputError, Location

if TYPE_CHECKING:
    from opmatrix.api.params import Params


@dataclass(frozen=True)
class Origin:
    module: str
    """The module under `ops/` to import to get this registration again."""
    caller: str
    """The module that called the decorator."""
    where: Location

    @property
    def bundled(self) -> bool:
        return self.caller.startswith("opmatrix.ops.")


@dataclass(frozen=True)
class Operator:
    name: str
    params: type[Params]
    origin: Origin
    unlike_bundled: bool = False
    """A project's own, with a bundled operator's name but not its parameters, so not its kernels."""


@dataclass(frozen=True)
class KernelKey:
    op: str
    backend: str
    """`python`, `tvm`, or a library's name."""
    name: str = ""
    """A Python kernel's target, or a TVM kernel's `-kernel=`; empty for the default TVM kernel."""
    kind: str = ""
    """The kind of target that a TVM kernel is for; empty for any."""


@dataclass(frozen=True)
class Kernel:
    key: KernelKey
    function: Callable[..., Any]
    supports: Callable[[Any], object] | None
    requires: frozenset[str]
    inexact: float
    origin: Origin


_Key = TypeVar("_Key")
_Entry = TypeVar("_Entry", Operator, Kernel)


@dataclass
class Registry:
    operators: dict[str, Operator] = field(default_factory=dict)
    kernels: dict[KernelKey, Kernel] = field(default_factory=dict)
    importing: str = ""
    """The module that discovery is importing now."""
    project_modules: set[str] = field(default_factory=set)
    """Those that it has imported and that aren't bundled."""

    def add_operator(self, operator: Operator) -> None:
        if (earlier := self.operators.get(operator.name)) and earlier.origin.bundled:
            # A parameter that can be left out of a workload's JSON is none that a kernel needs.
            needed = {name for name, each in earlier.params.model_fields.items() if not each.exclude_if}
            operator = replace(operator, unlike_bundled=not needed <= operator.params.model_fields.keys())
        _add(self.operators, operator.name, operator, f"operator {operator.name}")

    def add_kernel(self, kernel: Kernel) -> None:
        key = kernel.key
        owner = key.kind or key.backend.replace("tvm", "TVM")
        _add(self.kernels, key, kernel, f"the {key.op} kernel {key.name or f'for {owner}'}")

    def names(self, backend: str) -> set[str]:
        return {key.name for key in self.kernels if key.backend == backend and key.name}


def _add(entries: dict[_Key, _Entry], key: _Key, entry: _Entry, what: str) -> None:
    """A project's entry replaces a bundled one, whichever is imported first."""
    earlier = entries.get(key)
    if earlier is None or (earlier.origin.bundled and not entry.origin.bundled):
        entries[key] = entry
        return
    # One file runs twice when it is imported both as `ops.helper` and as `helper`.
    imported_again = (
        earlier.origin.where == entry.origin.where and earlier.origin.caller != entry.origin.caller
    )
    if earlier.origin.bundled == entry.origin.bundled and not imported_again:
        raise InputError(f"{what} is already registered at {earlier.origin.where}")


REGISTRY = Registry()
