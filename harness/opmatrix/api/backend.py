"""A backend's description: what the planner can know of its targets without importing its library."""

from __future__ import annotations

import importlib.metadata
import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from opmatrix.api.options import NO_VALUES, Options
from opmatrix.api.registry import REGISTRY
from opmatrix.base.errors import InputError
from opmatrix.machine.cpus import feature_names
from opmatrix.machine.host import Host
from opmatrix.machine.needs import lacking, machine_of, wrong_machine
from opmatrix.machine.spelling import WrittenOptions
from opmatrix.machine.target import Cost, Resolved, Target, Value

if TYPE_CHECKING:
    from opmatrix.api.session import Session


@dataclass(frozen=True)
class Site:
    """The host on which a target is resolved, and how much is known about that host."""

    host: Host
    assumed: bool = False
    """True for a profile or a CI job's host, about which this machine's files and devices say nothing."""
    narrowed: bool = False
    """True if the real CPU may have more features than the host lists. A library must then be limited."""


@dataclass(frozen=True)
class Packages:
    """The packages with which pip installs a library. Naming them says that GitHub's runners lack it."""

    requirements: tuple[str, ...]
    """What `opmatrix ci init` installs. The first is the library, and the others must go with it."""
    alternatives: tuple[str, ...] = ()
    """The names of other packages that also have the library."""


class Backend(ABC):
    """Describes a kind of target, and opens the sessions that run its cases. Only `open` is required.

    Every plan imports the class, so its module must not import the library under test. `open` may.
    """

    name: ClassVar[str]
    """The name under which the backend's kernels are registered. `@opmatrix.backend` sets it."""
    kinds: ClassVar[tuple[str, ...]]
    """The words with which the backend's targets start. By default the only one is `name`."""
    title: ClassVar[str]
    """The backend's name in messages. By default it is `name`."""
    options: ClassVar[type[Options]] = Options
    """The model of the options that the backend's targets take."""
    follows_host: ClassVar[tuple[str, ...]] = ()
    """The options that `complete` takes from the host. A repeat command fixes them."""

    libraries: ClassVar[tuple[str, ...]] = ()
    """The libraries that a host must have to run the targets. `find_library` looks for each."""
    compilers: ClassVar[tuple[str, ...]] = ()
    """The libraries that `resolve` itself consults. Every host is planned with this machine's versions."""
    drivers: ClassVar[tuple[str, ...]] = ()
    """The libraries in a session's list that belong to the machine, and so may differ between shards."""
    remedy: ClassVar[str] = ""
    """The advice for a host that lacks the libraries. The default is to install them with pip."""
    packages: ClassVar[Mapping[str, Packages]] = {}
    """How a CI job installs each library. All targets need one that `promises` doesn't mention."""
    checkout: ClassVar[str] = ""
    """The path of the package in the library's own repository. A run there refuses to test another copy."""

    has_own_kernels: ClassVar[bool] = False
    """True if the sessions find an operator's code by themselves, so that no kernel need be registered."""
    reserves_kinds: ClassVar[bool] = False
    """True if a Python kernel may not use one of `kinds` as its target's name."""
    thread_variables: ClassVar[tuple[str, ...]] = ("OMP_NUM_THREADS",)
    """The environment variables that limit the library's threads."""
    environment: ClassVar[Mapping[str, str]] = {}
    """Variables that the planner and the backend's workers get first, unless the user has set them."""

    @abstractmethod
    def open(self, resolved: Resolved, threads: int) -> Session:
        """Load the library, and return a session for one target. Only a worker calls this."""

    def close(self) -> None:  # noqa: B027 - most backends hold nothing
        """Release whatever the description started during planning, such as a probe process."""

    # What a host has.

    def find_library(self, name: str) -> str:
        """Return a library's version here, or "" if it is missing. The default finds Python packages."""
        spec = importlib.util.find_spec(name)
        # A project's file of kernels is often named after the library that it tests.
        if not (spec and spec.origin) or REGISTRY.is_in_project(spec.origin):
            return ""
        with suppress(importlib.metadata.PackageNotFoundError):
            return importlib.metadata.version(name)
        return spec.origin

    def inspect(self, host: Host) -> Host:
        """Add to this machine's description whatever the backend finds here."""
        found = {name: self.find_library(name) for name in (*self.compilers, *self.libraries)}
        return replace(host, libraries=host.libraries | {name: it for name, it in found.items() if it})

    def promises(self) -> Mapping[str, Sequence[str]]:
        """Return the words that a job's `libraries` may list, and the libraries that each stands for."""
        return {self.name: self.libraries} if self.libraries else {}

    def usual_libraries(self, profile: Host) -> Iterable[str]:
        """Return the libraries that a built-in profile is taken to have."""
        return ()

    # What a target means.

    @classmethod
    def takes(cls, kind: str) -> bool:
        """Whether a target that starts with this word belongs to the backend."""
        return kind in cls.kinds

    @classmethod
    def read_target(cls, kind: str, written: WrittenOptions) -> Target:
        """Build the one `Target` that all spellings of it share. Case ids are made from the result."""
        options: dict[str, Value] = {}
        for name, value in (cls.options.spelled(*each) for each in written.items()):
            if name in options:
                raise InputError(f"the target gives -{name} twice")
            options[name] = value
        return Target(kind).updated(**options)

    def complete(self, options: Any, host: Host) -> Options:
        """Fill in the options that the target leaves to the host."""
        return options  # type: ignore[no-any-return]

    def identity(self, options: Any) -> Options:
        """Reset the options that change no code. Of the targets that are then equal, only one runs."""
        return options  # type: ignore[no-any-return]

    def needs(self, options: Any) -> Iterable[str]:
        """Return the CPU features that the target's code needs."""
        return ()

    def missing(self, options: Any, host: Host) -> str:
        """Say why the host can't run the target, and how to mend that. Return an empty string if it can."""
        if not (absent := [name for name in self.libraries if name not in host.libraries]):
            return ""
        remedy = self.remedy or f"run 'pip install {' '.join(absent)}'"
        return f"{absent[0] if self.libraries[1:] else self.title} isn't installed; {remedy}"

    def resolve(self, target: Target, site: Site) -> Resolved:
        """Resolve a target on a host, by the four methods above. Raises `InputError` for a bad one."""
        host, triple = site.host, machine_of(target, site.host)
        options = self.complete(self.options.of(target), host)
        target = options.applied_to(target.updated(mtriple=str(triple)))
        if self.options.of(target).applied_to(target) != target:
            raise InputError(f"{self.name}'s complete() gives an option a value that a target can't hold")
        needs = feature_names(self.needs(options))
        return Resolved(
            target,
            triple.arch,
            needs=needs,
            identity=str(self.identity(options).applied_to(target)),
            unavailable=wrong_machine(triple, host) or self.missing(options, host) or lacking(needs, host),
            files=tuple(it for name in self.options.paths() for it in target.words(name) if it != NO_VALUES),
            worker=str(target),
        )

    def numerics(self, resolved: Resolved) -> Iterable[Mapping[str, object]]:
        """Return what the arithmetic of every kernel on this target may do, in the keys of `numerics`."""
        return ()

    def pin(self, target: Target, elsewhere: Target) -> Target:
        """Fill in the options that the target leaves to the host with their values in `elsewhere`."""
        return target.updated(**{it: target.text(it) or elsewhere.text(it) for it in self.follows_host})

    def cost(self, target: Target) -> Cost:
        """Estimate the target's speed. Shards are cut by this, so it must be the same on every machine."""
        return Cost()

    def trial_targets(self) -> Sequence[Sequence[str]]:
        """Return the targets that `opmatrix doctor` tries by default. Each group is planned separately."""
        needs_options = any(each.is_required() for each in self.options.model_fields.values())
        return [] if needs_options else [self.kinds]
