"""What a backend is given, and what it provides."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from opmatrix.api.buffers import Buffers
from opmatrix.api.code import Code, Reuse
from opmatrix.api.params import Params
from opmatrix.machine.target import Resolved


@dataclass(frozen=True)
class Source:
    """What one case's code is made from."""

    op: str
    kernel: Callable[..., Any] | None
    """The registered function. A compiled library or a bundle has none."""
    params: Params
    resolved: Resolved
    keep: Path | None = None
    """Where to write what there is to read."""
    maybe_cpu_only: bool = False
    """A TVM kernel that replaces the bundled ones without saying which kinds of target it is for."""
    reuse: Reuse | None = None
    """To be filled in. With none, the kernel is compiled anew."""

    def call(self, *arguments: object) -> Any:
        if self.kernel is None:
            raise ValueError(f"{self.op} has no registered kernel on {self.resolved.target}")
        return self.kernel(self.params, *arguments)


@dataclass(frozen=True)
class Built:
    launch: Callable[[], None] | None
    """Computes from the buffers' inputs into their output. `None` if the code can only be compiled here."""
    implementation: str = ""
    """Which code runs, in the library's own words."""


class Backend(Protocol):
    def load(self, resolved: Resolved) -> dict[str, str]:
        """Load the libraries, and give their versions by name. It is called before every `build`."""

    def build(self, source: Source, buffers: Buffers) -> Built:
        """Make the kernel ready to launch on these buffers."""


class Exporter(Backend, Protocol):
    """A backend whose kernels can go into a bundle."""

    def export(self, source: Source) -> Code: ...

    def runtime(self, resolved: Resolved) -> dict[str, bytes]:
        """The files that all its kernels on this target's architecture need."""


class WrongSignature(Exception):
    """The kernel's tensors don't have the operator's shapes or dtypes."""


class Unsupported(Exception):
    """The library declines the workload. Only `build` and the first launch may say so."""


class Broken(Exception):
    """The backend is installed, and doesn't work."""


class Poisoned(Exception):
    """An error after which this process can't be trusted with another case."""


class Died(Exception):
    """The process that the backend ran the kernel in has crashed."""
