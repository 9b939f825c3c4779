"""What a backend may offer beyond running cases. Its class inherits each of these that it implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from opmatrix.api.backend import Site
    from opmatrix.base.process.recorder import Loaded
    from opmatrix.machine.host import Emulator, Host
    from opmatrix.machine.target import Resolved, Target
    from opmatrix.planning.bundle.archive import Archive


class Diagnoses(ABC):
    """It explains crashes, hangs and errors by the native libraries that the worker had loaded."""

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
    """Its `portable` targets can run on an emulated CPU. The session then gets `resolved.emulator`."""

    @abstractmethod
    def emulators(self, arch: str, model: str) -> Sequence[Emulator] | str:
        """Return this machine's emulators, with the least capable first, or else say what is missing."""

    @abstractmethod
    def assumed_emulators(self, arch: str) -> Sequence[Emulator]:
        """Return those that a CI job with `emulate: true` is taken to have."""

    @abstractmethod
    def check_model(self, model: str) -> None:
        """Raise `InputError` if no emulator knows this value of `--matrix-emulate-cpu`."""


class Bundles(ABC):
    """Its kernels can go into a bundle. Its sessions implement `export` and `runtime`."""

    @abstractmethod
    def why_not_packed(self, resolved: Resolved) -> str:
        """Say why this target's kernels can't be packed. Return an empty string if they can."""

    @abstractmethod
    def unpack(self, resolved: Resolved, host: Host, bundle: Archive) -> Resolved:
        """Say what a packed target means on a host. The session then gets `resolved.packed`."""


class ShowsCode(ABC):
    """`opmatrix audit --prove` can compare its kernels. Its sessions implement `machine_code`."""

    @abstractmethod
    def why_not_compiled(self, target: Target, host: Host) -> str:
        """Say what this machine lacks to compile for the target. It is empty if nothing is missing."""


class ServesTests(ABC):
    """Hand-written tests can take its targets, and run them through the library in pytest's own process."""

    gpu_kinds: ClassVar[tuple[str, ...]] = ()
    """Any one of these meets `matrix_requires("gpu")`."""

    @abstractmethod
    def why_not_for_tests(self, target: Target) -> str:
        """Say why only a matrix can run the target. Return an empty string if a test can too."""

    @abstractmethod
    def only_for_tests(self, target: Target) -> bool:
        """Whether a test may run the target on a host where a matrix can't."""

    @abstractmethod
    def resolve_for_test(self, target: Target, site: Site) -> Resolved:
        """Say what the target means to a test. Every collected test needs this, so it opens no device."""

    @abstractmethod
    def missing_for_test(self, target: Target, site: Site, promised: Collection[Target]) -> str:
        """Say which device or library the host lacks. An assumed host has the targets that are `promised`."""

    @abstractmethod
    def test_argument(self, resolved: Resolved) -> str:
        """Return the text that the test gets as its `target`."""
