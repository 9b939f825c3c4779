"""Optional abilities of a backend. A description inherits each of these classes that it implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from opmatrix.api.backend import Site
    from opmatrix.api.code import Compiled
    from opmatrix.base.process.recorder import Loaded
    from opmatrix.machine.host import Emulator, Host
    from opmatrix.machine.target import Resolved, Target
    from opmatrix.planning.bundle.archive import Archive


class Diagnoses(ABC):
    """A backend that explains a crash, a hang or an error from the libraries that a worker had loaded."""

    @abstractmethod
    def explain(self, loaded: Sequence[Loaded]) -> Iterable[str]:
        """Name each likely cause, with its remedy. The worker may be any backend's."""

    def file_version(self, path: str) -> str:
        """Return the version of a loaded file that is this backend's library, or else an empty string."""
        return ""

    def advice(self, causes: Sequence[str]) -> Iterable[str]:
        """Return the notes for `opmatrix doctor`, which has found these causes already."""
        return ()


class Emulates(ABC):
    """A backend whose `portable` targets can run under an emulator, given as `resolved.emulator`."""

    @abstractmethod
    def emulators(self, arch: str, model: str) -> Sequence[Emulator] | str:
        """Return this machine's emulators, with the least capable first, or else say what is missing."""

    @abstractmethod
    def assumed_emulators(self, arch: str) -> Sequence[Emulator]:
        """Return the emulators that a CI job with `emulate: true` is assumed to have."""

    @abstractmethod
    def check_model(self, model: str) -> None:
        """Raise `InputError` if no emulator knows this value of `--matrix-emulate-cpu`."""


class Bundles(ABC):
    """A backend whose kernels can go into a bundle. Its sessions implement `export` and `runtime`."""

    @abstractmethod
    def why_not_packed(self, resolved: Resolved) -> str:
        """Say why this target's kernels can't be packed. Return an empty string if they can."""

    @abstractmethod
    def unpack(self, resolved: Resolved, host: Host, bundle: Archive) -> Resolved:
        """Resolve a bundle's target against a host. The session then gets `resolved.packed`."""


class ShowsCode(ABC):
    """A backend whose kernels `audit --prove` can compare. Its sessions implement `machine_code`."""

    @abstractmethod
    def why_not_compiled(self, target: Target, host: Host) -> str:
        """Say what this machine lacks to compile for the target, or return "" if it lacks nothing."""


class Watches(ABC):
    """A backend whose library `pytest --matrix-audit` can watch, in the process that runs the tests."""

    @abstractmethod
    def watch(self, seen: Callable[[Compiled, float], None]) -> Watcher:
        """Call `seen` after each build, with the seconds spent on describing it. Import no library."""


class Watcher(ABC):
    """Watches a library's builds until it is closed. `Watches.watch` returns one."""

    packages: ClassVar[tuple[str, ...]]
    """The library's own packages, whose frames are no part of a test."""

    @abstractmethod
    def blind(self) -> str:
        """Say why no build can have been seen so far, or return an empty string."""

    @abstractmethod
    def describe(self, value: object) -> str | None:
        """Return a text that equal objects of the library share, or `None` for any other object."""

    @abstractmethod
    def digest(self, code: bytes) -> str:
        """Return the digest of a build's machine code, or raise `WorkerError`."""

    @abstractmethod
    def close(self) -> None:
        """Leave the library as it was found."""


class ServesTests(ABC):
    """A backend whose targets hand-written tests can take, and run in pytest's own process."""

    gpu_kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds of target that satisfy `matrix_requires("gpu")`. A host needs only one of them."""

    @abstractmethod
    def why_not_for_tests(self, target: Target) -> str:
        """Say why only a matrix can run the target. Return an empty string if a test can too."""

    @abstractmethod
    def only_for_tests(self, target: Target) -> bool:
        """Whether a test may run the target on a host where a matrix can't."""

    @abstractmethod
    def resolve_for_test(self, target: Target, site: Site) -> Resolved:
        """Resolve a target for a test. Every collected test calls this, so it must open no device."""

    @abstractmethod
    def missing_for_test(self, target: Target, site: Site, promised: Collection[Target]) -> str:
        """Say which device or library the host lacks. An assumed host has the targets that are `promised`."""

    @abstractmethod
    def test_argument(self, resolved: Resolved) -> str:
        """Return the text that the test gets as its `target`."""
