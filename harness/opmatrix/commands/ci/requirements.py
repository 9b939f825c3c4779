"""Reads what the arguments of `pip install` ask for, through requirements files, wheels and projects."""

import email
import functools
import glob
import importlib.metadata
import os
import re
import shlex
import tomllib
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from opmatrix.commands.ci.repository import Repository

OPMATRIX = "opmatrix"
_COMMENT = re.compile(r"(?m)(^|\s)#.*")
_NAMED = re.compile(r"(?P<name>[\w.-]+)\s*(?P<extras>\[[^]]*\])?\s*@\s*(?P<place>.+?)(?P<marker>\s+;.*)?")
_PLACE = re.compile(r"(?P<place>.+?)(?P<extras>\[[\w\s,.-]*\])?\s*(?P<marker>;\s.*)?", re.DOTALL)
_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".zip")
_FILE_OPTIONS = {"-r": False, "--requirement": False, "-c": True, "--constraint": True}
# These options change nothing about which packages may be installed. Those of the second set take a value.
_FLAGS = re.compile(
    r"-[qvUI]+|-e|--(editable|quiet|verbose|upgrade|pre|user|force-reinstall|ignore-installed|prefer-binary"
    r"|require-hashes|disable-pip-version-check|no-(deps|cache-dir|index|compile|input|build-isolation))"
)
_WITH_A_VALUE = re.compile(
    r"-[if]|--((extra-)?index-url|find-links|trusted-host|(only|no)-binary|progress-bar|timeout|retries|hash)"
)
_STEERING = re.compile(r"-[if]|--((extra-)?index-url|find-links|no-index|pre)")
_NATIVE_BUILDS = ("setup.py", "CMakeLists.txt", "meson.build", "Cargo.toml")


@dataclass(frozen=True)
class Source:
    """A package that pip takes from a path or a URL, and not from an index."""

    place: str
    extras: str
    """As they are written, such as `[tvm]`."""
    name: str = ""
    conditional: bool = False

    @property
    def path(self) -> str:
        """The path on the machine that installs it. It is empty for a URL of another machine."""
        if url := re.match(r"(?P<vcs>\w+\+)?file:(//[^/]*)?(?P<path>[^?#]*)", self.place):
            return unquote(re.sub(r"@[^/]*$", "", url["path"]) if url["vcs"] else url["path"]).replace(
                "\0", ""
            )
        return "" if re.match(r"[\w+]+://", self.place) else self.place


def parse_source(text: str) -> Source | None:
    """Read a requirement that names a path or a URL. Return `None` for one that pip asks of an index."""
    match = _NAMED.fullmatch(text) or _PLACE.fullmatch(text)
    if not match or not ("/" in (place := match["place"]) or place[0] == "." or place.endswith(_ARCHIVES)):
        return None
    return Source(place, match["extras"] or "", match.groupdict().get("name", ""), bool(match["marker"]))


def without_comments(text: str) -> str:
    """Join the continued lines of a script or a requirements file, and drop its comments."""
    return _COMMENT.sub("", text).replace("\\\n", " ")


def needed_with(requirements: Iterable[str], extras: Iterable[str]) -> list[Requirement]:
    """Return a package's dependencies under these extras. Other markers are taken to hold on some runner."""
    chosen = set(map(canonicalize_name, extras))
    parsed = map(Requirement, requirements)
    under = ((each, re.findall(r'extra == "(.*?)"', str(each.marker))) for each in parsed)
    return [each for each, names in under if not names or chosen.intersection(map(canonicalize_name, names))]


@functools.cache
def packages_by_module() -> Mapping[str, Sequence[str]]:
    """Return the packages on this machine that hold each top-level module."""
    return importlib.metadata.packages_distributions()


def is_exact(requirement: Requirement) -> bool:
    return any(each.operator in {"==", "==="} and "*" not in each.version for each in requirement.specifier)


@dataclass
class Installation:
    """What some commands install, as far as the repository's files show it."""

    folder: Path
    """The folder in which the next command runs."""
    repository: Repository
    asked: list[Requirement] = field(default_factory=list)
    """The packages that come from an index."""
    constraints: list[Requirement] = field(default_factory=list)
    provided: set[str] = field(default_factory=set)
    """The names of the packages that come from paths and URLs, and of the folders in them."""
    paths: list[tuple[str, Path]] = field(default_factory=list)
    """The paths that the commands are sure to read and can't have made, each as written and in full."""
    steering: list[str] = field(default_factory=list)
    """The options that choose an index or allow other versions."""
    variables: dict[str, str] = field(default_factory=dict)
    """The variables that do the same."""
    unread: int = 0
    """How many commands, files or packages couldn't be read. Each of those may install anything."""
    branching: bool = False
    """Whether the next command may be skipped, or may fail without ending the set-up."""
    others_ran: int = 0
    """How many of those were commands. Each of them may have made any file."""
    _opened: list[Path] = field(default_factory=list)

    def add_arguments(self, arguments: Sequence[str], beside: Path, constraining: bool = False) -> None:
        """Read pip's arguments, or a line of a requirements file. Files that they name start at `beside`."""
        pending = list(arguments)
        while pending:
            word = pending.pop(0)
            if glued := re.fullmatch(r"(--[\w-]+)=(.*)|(-[rceif])(.+)", word):
                word, pending = glued[1] or glued[3], [glued[2] or glued[4] or "", *pending]
            if _STEERING.fullmatch(word):
                self.steering.append(" ".join([word, *pending[: bool(_WITH_A_VALUE.fullmatch(word))]]))
            if word in _FILE_OPTIONS and pending:
                self.add_file(pending.pop(0), beside, constraining or _FILE_OPTIONS[word])
            elif _WITH_A_VALUE.fullmatch(word):
                del pending[:1]
            elif not word.startswith("-"):
                self._add(word, constraining)
            elif not _FLAGS.fullmatch(word):  # the words after an unknown option may be its values
                self.unread, self.branching = self.unread + 1, True

    def add_file(self, written: str, beside: Path, constraining: bool) -> None:
        if "://" in written or not (paths := self.find(written, beside)) or paths[0] in self._opened:
            self.unread += 1
            return
        self._opened.append(paths[0])
        for line in filter(None, map(str.strip, without_comments(self.text_of(paths[0])).splitlines())):
            try:
                words = shlex.split(line) if line.startswith("-") else [line.partition(" --")[0].strip()]
            except ValueError:
                self.unread += 1
            else:
                self.add_arguments(words, paths[0].parent, constraining)
        self._opened.pop()

    def find(self, written: str, beside: Path) -> list[Path]:
        """Return the files in the repository that a path or a pattern stands for, and note the path.

        What git ignores and what a submodule holds are left out, since they differ between machines.
        """
        if re.search(r"[${]", written):  # bash or a build backend expands these
            return []
        path = beside / ("/" + written if written.startswith("~") else written)
        matches = [] if os.path.lexists(path) else sorted(glob.glob(written, root_dir=beside))  # noqa: PTH207
        paths = [Path(os.path.realpath(beside / each)) for each in matches or [str(path)]]
        present = [each for each in paths if not self.repository.why_absent(each)]
        if not (self.branching or self.others_ran):
            self.paths.append((written, (present or paths)[0]))
        return [each for each in present if not self.repository.submodule_of(each)]

    def text_of(self, path: Path) -> str:
        with suppress(OSError, ValueError):
            if "\0" not in (text := path.read_text("utf-8-sig")):
                return text
        self.unread += 1
        return ""

    def _add(self, text: str, constraining: bool = False) -> None:
        if source := parse_source(text):
            self._add_source(source, constraining)
            return
        try:
            (self.constraints if constraining else self.asked).append(Requirement(text))
        except InvalidRequirement:
            self.unread += 1

    def _add_source(self, source: Source, constraining: bool) -> None:
        extras = re.findall(r"[\w.-]+", source.extras)
        branching, self.branching = self.branching, self.branching or source.conditional or constraining
        paths = self.find(source.path, self.folder) if source.path else []
        self.branching = branching
        self.provided |= {canonicalize_name(source.name)} - {""}
        if paths and not constraining:
            for path in paths:
                self._add_local(path, extras)
        elif re.search(rf"(?i)(^|/){OPMATRIX}(\.git|-\d|[@#]|/?$)", source.name or source.place):
            self._add_package(OPMATRIX, importlib.metadata.requires(OPMATRIX) or (), extras)
        else:
            self.unread += 1

    def _add_local(self, path: Path, extras: Sequence[str]) -> None:
        if (key := path / ",".join(extras)) in self._opened:
            return
        self._opened.append(key)
        try:
            name, requirements, files = _read_project(path) if path.is_dir() else _read_wheel(path)
            self._add_package(name, requirements, extras)
        except (OSError, ValueError, LookupError, TypeError, zipfile.BadZipFile):
            self.unread += 1
        else:
            if name != OPMATRIX:  # a package may hold a library under any name of its own
                self.provided |= {canonicalize_name(part) for each in files for part in each.split("/")[:-1]}
                self.unread += any(
                    each in _NATIVE_BUILDS or re.search(r"\.(so|dylib)\b", each) for each in files
                )
        self._opened.pop()

    def _add_package(self, name: str, requirements: Iterable[str], extras: Sequence[str]) -> None:
        self.provided.add(canonicalize_name(name))
        for each in needed_with(requirements, extras):
            if canonicalize_name(each.name) == canonicalize_name(name):  # an extra that lists other extras
                self.unread += 1
            else:
                each.marker = None
                self._add(str(each))


def _read_wheel(path: Path) -> tuple[str, list[str], list[str]]:
    """Return a wheel's name, requirements and files."""
    with zipfile.ZipFile(path) as wheel:
        files = wheel.namelist()
        found = [each for each in files if re.fullmatch(r"[^/]+\.dist-info/METADATA", each)]
        metadata = email.message_from_bytes(wheel.read(found[0]))
    return str(metadata["Name"]), metadata.get_all("Requires-Dist", []), files


def _read_project(folder: Path) -> tuple[str, list[str], list[str]]:
    """Return a source folder's name, requirements and upper files. Raises if they can't be known."""
    project = tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
    if {"dependencies", "optional-dependencies"}.intersection(project.get("dynamic", ())):
        raise LookupError("only a build can tell the dependencies")
    requirements = list(project.get("dependencies", ()))
    for extra, needs in dict(project.get("optional-dependencies", {})).items():
        requirements += [f'{each.partition(";")[0]} ; extra == "{extra}"' for each in needs]
    patterns = ("*", "*/*", "*/*/*")
    files = [each for it in patterns for each in glob.glob(it, root_dir=folder)]  # noqa: PTH207 - skips hidden
    return project["name"], requirements, files
