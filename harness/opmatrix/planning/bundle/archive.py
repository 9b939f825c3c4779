"""Reads a bundle, which is a zip file.

manifest.json
kernels/N/           the files of one kernel, as its backend exports them
runtime/KIND-ARCH/   the files that all kernels of one kind need
project/OPS/         the project's ops folder, if a case has one of its operators
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile, ZipFile

from opmatrix.api.code import Code
from opmatrix.base.errors import InputError, Location
from opmatrix.base.project import Project
from opmatrix.base.stored import validated
from opmatrix.machine.target import Resolved

if TYPE_CHECKING:
    from opmatrix.planning.bundle.manifest import Manifest

MANIFEST = "manifest.json"
PROJECT = "project"


def runtime_folder(resolved: Resolved) -> str:
    return f"runtime/{resolved.target.kind}-{resolved.arch}"


class Archive:
    def __init__(self, path: Path | str) -> None:
        self._where = Location(str(path))
        with self._reading():
            self._zip = ZipFile(path)

    def close(self) -> None:
        self._zip.close()

    @cached_property
    def manifest(self) -> "Manifest":
        # pytest's process only unpacks, and pydantic would add 0.1 s to every matrix run.
        from opmatrix.planning.bundle.manifest import FORMAT_VERSION, Manifest

        with self._reading():
            document = json.loads(self._zip.read(MANIFEST))
            if (version := document["version"]) != FORMAT_VERSION:
                message = f"this opmatrix reads bundle format {FORMAT_VERSION}, not {version!r}; upgrade it"
                raise InputError(message, self._where)
            try:
                return validated(Manifest, document, self._where)
            except InputError as error:
                raise ValueError(error.message) from None  # it is damage, like the rest

    def files(self, folder: str) -> dict[str, bytes]:
        with self._reading():
            if not (names := self._names.get(folder)):
                raise KeyError(f"it has no {folder}")
            return {name: self._zip.read(f"{folder}/{name}") for name in names}

    def code(self, resolved: Resolved) -> Code:
        """Return what the session's `export` gave for the case that this target was resolved for."""
        if resolved.packed is None:
            raise ValueError(f"{resolved.target} doesn't come from a bundle")
        return Code(resolved.packed.entry, self.files(resolved.packed.folder))

    def runtime(self, resolved: Resolved) -> dict[str, bytes]:
        """Return the files that the session's `runtime` gave for this kind of target."""
        return self.files(runtime_folder(resolved))

    @property
    def libraries(self) -> dict[str, str]:
        """The versions of what compiled the kernels."""
        return self.manifest.libraries

    def unpack_project(self, folder: Path, python_path: tuple[str, ...]) -> Project:
        with self._reading():
            self._zip.extractall(
                folder, [each for each in self._zip.namelist() if each.startswith(f"{PROJECT}/")]
            )
        root = folder / PROJECT
        return Project(root, root / "matrices", next(root.glob("*"), root / "ops"), python_path)

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for folder, _, name in (each.rpartition("/") for each in self._zip.namelist()):
            names.setdefault(folder, []).extend(filter(None, [name]))
        return names

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"can't read the bundle: {error.strerror or error}", self._where) from None
        except (BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            cause = str(error).strip("\"'")
            message = f"not a whole bundle ({cause}); copy it again, or make one with 'opmatrix bundle'"
            raise InputError(message, self._where) from None
