"""Chooses the packages that a first jobs file installs, at the versions that this machine has."""

import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from opmatrix.api.backend import Packages
from opmatrix.base.errors import InputError, Location
from opmatrix.base.project import Project
from opmatrix.commands.ci.install import NEW_ENVIRONMENT, install_command, pip_arguments
from opmatrix.commands.ci.refusals import FETCH_SUBMODULES
from opmatrix.commands.ci.repository import Repository
from opmatrix.commands.ci.requirements import (
    OPMATRIX,
    Installation,
    Source,
    is_exact,
    packages_by_module,
    parse_source,
)
from opmatrix.commands.ci.starter.imports import source_of
from opmatrix.commands.ci.versions import public_version, released_version
from opmatrix.planning.jobs.needs import Libraries


def opmatrix_arguments(project: Project, repository: Repository, given: str | None) -> list[str]:
    """Return pip's arguments for opmatrix: `--from` as the runners will find it, or the project's own."""
    if given is None:
        if (arguments := pip_arguments(project.root)) is None:
            raise InputError(
                "say where the runners get opmatrix: --from=SOURCE, a path or URL that pip installs"
            )
        return arguments
    source = parse_source(given.strip()) or parse_source(f"./{given.strip()}") or Source(given, "")
    if not source.path:
        return [given.strip()]
    path = Path(os.path.expanduser(source.path)).absolute()  # noqa: PTH111 - Path's raises for an unknown user
    if cause := repository.why_absent(path):
        remedy = (
            "put it in a folder of the repository that git doesn't ignore, such as vendor/, or give a URL"
        )
        message = f"{given} {cause}, so the runners won't have it; {remedy}"
        raise InputError(message, Location("--from"))
    return [_from_rootdir(project, path) + source.extras]


@dataclass
class SharedSetup:
    """The commands that every job runs. They install opmatrix, compilers, and what the project imports."""

    project: Project
    repository: Repository
    arguments: list[str]
    """The arguments of pip that install opmatrix."""
    requirements: list[str] = field(default_factory=list)
    todo: list[str] = field(default_factory=list)
    native: list[str] = field(default_factory=list)
    """The packages with native code, whose wheels for other systems nobody has vouched for."""

    def __post_init__(self) -> None:
        self._named = Installation(self.project.root.resolve(), self.repository)
        self._named.add_arguments(self.arguments, self._named.folder)

    def commands(self) -> list[str]:
        fetch = any(self.repository.submodule_of(path) for _, path in self._named.paths)
        install = install_command([*self.arguments, *dict.fromkeys(self.requirements)])
        return [*[FETCH_SUBMODULES] * fetch, *NEW_ENVIRONMENT, install]

    def pinned(self, requirements: Iterable[str]) -> list[str]:
        """Give each requirement this machine's version, unless the project's own files say which to take."""
        said = (each for each in (*self._named.asked, *self._named.constraints) if is_exact(each))
        settled = self._named.provided | {canonicalize_name(each.name) for each in said}
        asked = {canonicalize_name(each.name) for each in self._named.asked} | self._named.provided
        chosen = []
        for text in requirements:
            requirement = Requirement(text)
            if (name := canonicalize_name(requirement.name)) in settled:
                chosen += [text] * (name not in asked)
            else:
                version = "" if requirement.specifier else _stable_version(name)
                bounds = (it for it in self._named.asked if canonicalize_name(it.name) == name)
                fits = version and all(version in each.specifier for each in bounds)
                chosen.append(f"{text}=={version}" if fits else text)
        return chosen

    def add_compiler(self, library: str, libraries: Libraries) -> None:
        """Install a compiler's release. It would be the wrong code to test if this machine has another."""
        requirements, checkout = libraries.packages[library].requirements, libraries.compilers[library]
        name = canonicalize_name(Requirement(requirements[0]).name)
        if self._named.provided & {name, library}:
            return
        spec = importlib.util.find_spec(library)
        origin = Path(spec.origin) if spec and spec.origin else None
        release = _stable_version(name) and "+" not in released_version(name)
        in_release = release and origin and origin.is_relative_to(_folder_of(name))
        in_checkout = checkout and any(
            (it / checkout).is_dir() for it in (self.project.root, self.repository.root)
        )
        if in_checkout or (origin and not in_release):
            title = libraries.titles.get(library, library)
            self.todo.append(f"Add the commands that install your own build of {title}.")
        else:
            self.requirements += self.pinned(requirements)

    def add_imports(self, modules: Iterable[str], libraries: Libraries) -> None:
        """Install the packages that hold these modules."""
        owners = packages_by_module()
        everywhere = set.intersection(*map(set, libraries.usual.values()))
        for module in sorted({each.partition(".")[0] for each in modules} - sys.stdlib_module_names):
            if module in libraries.compilers:
                self.add_compiler(module, libraries)
            elif not any(os.path.lexists(it / f"{module}{end}") for it in self._own for end in ("", ".py")):
                self.add_packages(owners.get(module, ()), portable=module in everywhere)

    def add_packages(self, names: Iterable[str], portable: bool = False) -> None:
        """Install these packages, unless opmatrix itself brings them."""
        required = map(Requirement, importlib.metadata.requires(OPMATRIX) or ())
        ours = {OPMATRIX, *(canonicalize_name(each.name) for each in required if not each.marker)}
        for name in sorted(set(map(canonicalize_name, names)) - ours):
            self._add_package(name, portable)

    @property
    def _own(self) -> tuple[Path, ...]:
        return self.project.root, self.project.ops

    def _add_package(self, name: str, portable: bool) -> None:
        found = importlib.metadata.distribution(name)
        if not (portable or "-none-any" in (found.read_text("WHEEL") or "")):
            self.native.append(name)
        if name in self._named.provided:
            return
        if released_version(name):
            self.requirements += self.pinned([name])
            return
        path, editable = source_of(found)
        if path and not self.repository.why_absent(path):
            self.requirements.append("--editable=" * editable + _from_rootdir(self.project, path))
        else:
            self.todo.append(f"Add the command that installs {name}, which didn't come from an index.")


def with_packages_here(libraries: Libraries) -> Libraries:
    """Add the libraries whose backends name no package, if they are Python packages from an index here."""
    names = {name for each in libraries.words.values() for name in each} - libraries.packages.keys()
    owners = {name: tuple(filter(released_version, packages_by_module().get(name, ()))) for name in names}
    found = {name: Packages(each) for name, each in owners.items() if each}
    return replace(libraries, packages={**libraries.packages, **found})


def _stable_version(name: str) -> str:
    """The version to ask an index for: this machine's, unless that is a nightly or a private build."""
    return "" if ".dev" in (version := public_version(name)) else version


def _folder_of(name: str) -> Path:
    return Path(str(importlib.metadata.distribution(name).locate_file("")))


def _from_rootdir(project: Project, path: Path) -> str:
    relative = os.path.relpath(os.path.realpath(path), project.root.resolve())
    return relative if relative.split("/")[0] in {".", ".."} else f"./{relative}"
