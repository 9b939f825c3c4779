"""A backend's session: the side that loads the library in a worker, and builds and launches kernels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opmatrix.api.code import Code, MachineCode, Reuse
from opmatrix.base.checks import MEMORY_CHECKS
from opmatrix.base.conditions import LaunchCondition
from opmatrix.machine.target import Resolved

if TYPE_CHECKING:  # a description names these classes, and the planner does without NumPy
    from opmatrix.api.arrays import Array
    from opmatrix.api.buffers import Buffers
    from opmatrix.api.params import Params

LaunchFunction = Callable[[Sequence["Array"], Sequence["Array"]], object]


@dataclass(frozen=True)
class Source:
    """What a session needs to build one case: the operator, the kernel, the workload and the target."""

    op: str
    kernel: Callable[..., Any] | None
    """The registered function. It is `None` for a backend that has its own kernels, and in a bundle."""
    params: Params
    resolved: Resolved
    for_any_kind: bool = False
    """True if the kernel replaces the bundled ones without saying which kinds of target it is for."""
    bundled: bool = False
    """True if the kernel is one of opmatrix's own, so that an error it raises comes from the library."""
    reuse: Reuse | None = None
    """A backend that caches code records here what its cache did. With `None`, it must compile anew."""
    _folder: Path | None = None
    _memory: int = -1
    accepts: frozenset[str] = frozenset()
    """The words of the kernel's `accepts`."""
    _condition: LaunchCondition | None = None

    @property
    def condition(self) -> str:
        """The name of the condition under which the last case is being built again, or else ""."""
        return self._condition.check if self._condition else ""

    @property
    def threads(self) -> int | None:
        """Under the condition `threads`, the number that replaces the session's own."""
        return (self._condition and self._condition.threads) or None

    def call(self, *arguments: object) -> Any:
        """Call the kernel with the workload's parameters, followed by these arguments."""
        if self.kernel is None:
            raise ValueError(f"{self.op} has no registered kernel on {self.resolved.target}")
        return self.kernel(self.params, *arguments)

    def keep(self, name: str, content: Callable[[], str | bytes]) -> None:
        """Write a file for the user if the run has `--matrix-keep`. Only then is `content` called."""
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_bytes(made.encode() if isinstance(made := content(), str) else made)

    @cached_property
    def buffers(self) -> Buffers:
        """The memory that every launch will use, with the fences around each tensor."""
        from opmatrix.api.buffers import Buffers

        return Buffers(self._memory, self.params, self._condition)


@dataclass(frozen=True)
class Built:
    """A kernel that is ready to launch. `Session.build` returns one."""

    launch: LaunchFunction | None
    """`launch(inputs, outputs)` reads the first list of arrays and fills the second. It is `None` for code
    that this host can only compile."""
    implementation: str = ""
    """The name of the code that runs, in the library's own words."""
    numerics: Mapping[str, object] | None = None
    """What the device says of its own arithmetic in this workload's dtype, with a `reason`."""
    accepts: Collection[str] = ()
    """What the kernel accepts, if the session has learned that from the kernel's own code."""


class Session(ABC):
    """Runs the cases of one target, one at a time. An exception fails the case."""

    conditions: Collection[str] = MEMORY_CHECKS
    """The conditions for which `build` can be called again. Add "threads" if the kernels use CPU threads."""

    @abstractmethod
    def libraries(self) -> Mapping[str, str]:
        """Return the version of each library under test. The worker asks again after any import."""

    @abstractmethod
    def build(self, source: Source) -> Built:
        """Make one workload's kernel ready to launch."""

    def export(self, source: Source) -> Code:
        """Compile a kernel to the files that a bundle holds."""
        raise NotImplementedError

    def runtime(self) -> Mapping[str, bytes]:
        """Return the files that all of the target's kernels need in a bundle."""
        raise NotImplementedError

    def machine_code(self, source: Source, digest: bool, assembly: bool) -> MachineCode:
        """Compile a kernel for the audit, which asks for its digest, its assembly or both."""
        raise NotImplementedError

    def expect_import(self) -> None:  # noqa: B027 - only a cache needs it
        """Prepare for the import of a project's file, which may change what the session would load."""


class WrongSignature(Exception):
    """Raise this if the kernel's tensors don't have the operator's shapes or dtypes."""


class Unsupported(Exception):
    """Raise this if the library declines a workload or a condition, in `build` or in the first launch."""


class Broken(Exception):
    """Raise this if the library is installed but doesn't work."""


class Poisoned(Exception):
    """Raise this if the process can't be trusted with another case. The worker is then replaced."""


class Died(Exception):
    """Raise this if the backend ran the kernel in a process of its own, and that process crashed."""


def check_result(result: Any, output: Array, dtype: str, name: str = "the output") -> None:
    """Raise `WrongSignature` unless a returned tensor, whose `dtype` is given by name, fits the output."""
    if tuple(result.shape) != output.shape:
        raise WrongSignature(f"{name}'s shape is {tuple(result.shape)}, expected {output.shape}")
    if dtype != output.dtype.name:
        raise WrongSignature(f"{name}'s dtype is {dtype}, expected {output.dtype}")


def each_result(returned: object, outputs: Collection[str]) -> Sequence[object]:
    """Return what a kernel gave for each of these outputs. Several must come as a tuple or a list."""
    if len(outputs) == 1:
        return [returned]
    if isinstance(returned, tuple | list) and len(returned) == len(outputs):
        return returned
    got = f"{len(returned)} values" if isinstance(returned, tuple | list) else type(returned).__name__
    raise WrongSignature(f"the kernel returned {got}, not a tuple of {', '.join(outputs)}")
