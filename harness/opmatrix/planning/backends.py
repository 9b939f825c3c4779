"""The backends that one plan consults, and what they say together about a host."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from opmatrix.api.backend import Backend
from opmatrix.api.guard import guarded
from opmatrix.api.installed import all_backends
from opmatrix.api.registry import PYTHON, REGISTRY
from opmatrix.api.targets import all_kinds, backend_of_kind, is_python_target
from opmatrix.base.errors import InputError, unknown
from opmatrix.machine.detect import detect_hardware, hide_as_asked
from opmatrix.machine.host import Host
from opmatrix.machine.profiles import PROFILES, load_profile
from opmatrix.machine.target import Target

if TYPE_CHECKING:
    from opmatrix.planning.jobs.model import Job

_ASSUMED = "assumed"
"""The version of a library that a profile or a job is only taken to have."""


class Backends:
    """One instance of each registered backend. Use it in a `with` block, since they may start processes."""

    def __init__(self) -> None:
        registered = all_backends()
        self._by_name: dict[str, Backend] = {}
        # A project's backend may have taken the place of an installed one that is broken.
        self._broken = {name: why for name, why in (REGISTRY.broken or {}).items() if name not in registered}
        for name, each in sorted(registered.items(), key=lambda it: (not it[1].backend.compilers, it[0])):
            with self._setting_aside(name):
                self._by_name[name] = guarded(each.backend, each.origin.where)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for each in self:
            with self._setting_aside(each.name):
                each.close()

    def __iter__(self) -> Iterator[Backend]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> Backend:
        return self._by_name[name]

    @property
    def broken(self) -> Mapping[str, str]:
        """What is wrong with each backend that fails to import, or to describe a host."""
        return self._broken

    def of(self, target: Target) -> Backend:
        """Returns a target's backend. A bare name that a Python kernel shares means that kernel."""
        owner = backend_of_kind(target.kind)
        if is_python_target(target.kind) and not (owner and {*dict(target.options)} - {"mtriple"}):
            return self[PYTHON]
        if problem := self._broken.get(owner.name if owner else target.kind.lower()):
            raise InputError(problem)
        if owner is None:
            raise InputError(unknown("target", target.kind, [*all_kinds(), *REGISTRY.names(PYTHON)]))
        return self[owner.name]

    def host(self, profile: str | None = None) -> Host:
        """Return this machine, a built-in profile, or the host that a file describes."""
        if profile is None:
            return self._this_machine
        host = load_profile(profile)
        if profile not in PROFILES:
            return host
        return replace(host, libraries=self.compilers | self._usual_libraries(host))

    def job_host(self, job: "Job") -> Host:
        """Returns a job's host. It takes only compilers from this machine, so that all runners agree."""
        libraries = self._usual_libraries(job.host) if job.built_in_host else job.host.libraries
        if job.libraries is not None:
            names = (name for word, _ in job.libraries for name in self._promises.get(word.lower(), ()))
            libraries = dict.fromkeys(names, _ASSUMED)
        return replace(job.host, libraries=libraries | self.compilers)

    def check_libraries(self, jobs: Iterable["Job"]) -> None:
        for word, where in (each for job in jobs for each in job.libraries or ()):
            if word.lower() not in self._promises:
                raise InputError(
                    self._broken.get(word.lower()) or unknown("library", word, self._promises), where
                )

    def working_compilers(self, host: Host) -> dict[str, str]:
        """Return the versions of the host's compilers, without those that are missing or broken."""
        working = (each for each in self if not planning_problem(each, host))
        return {name: host.libraries[name] for each in working for name in each.compilers}

    @property
    def drivers(self) -> tuple[str, ...]:
        return tuple(name for each in self for name in each.drivers)

    @cached_property
    def compilers(self) -> dict[str, str]:
        """This machine's versions of the libraries that backends consult in planning."""
        found = {name: each.find_library(name) for each in self for name in each.compilers}
        return {name: version for name, version in found.items() if version}

    @cached_property
    def _this_machine(self) -> Host:
        host = detect_hardware()
        for each in self:
            with self._setting_aside(each.name):
                host = each.inspect(host)
        return hide_as_asked(host)

    @cached_property
    def _promises(self) -> dict[str, Iterable[str]]:
        return {word: names for each in self for word, names in each.promises().items()}

    def _usual_libraries(self, profile: Host) -> dict[str, str]:
        names: list[str] = []
        for each in self:
            with self._setting_aside(each.name):
                names += each.usual_libraries(profile)
        return dict.fromkeys(names, _ASSUMED)

    @contextmanager
    def _setting_aside(self, name: str) -> Iterator[None]:
        """Records an error as this backend's, so that it doesn't stop a run on other backends' targets."""
        try:
            yield
        except InputError as error:
            self._broken[name] = str(error)


def planning_problem(backend: Backend, host: Host) -> str:
    """Say what is wrong with the backend's compiler, if it therefore can't resolve targets."""
    absent = [name for name in backend.compilers if name not in host.libraries]
    if not absent:
        return ""
    state = host.libraries.get(backend.compilers[0], "not installed")
    state = state if state.startswith(("broken", "not")) else f"built without {absent[0].upper()}"
    return f"{backend.title} is {state}"
