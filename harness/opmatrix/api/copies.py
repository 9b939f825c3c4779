"""Finds the copies of a native library on this machine, in order of preference, and loads none."""

import ctypes.util
import importlib.metadata
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_SEARCH_PATH = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"


@dataclass(frozen=True)
class Copy:
    """One installed copy of a native library."""

    path: str
    """The path to give the loader. The system's own copy has a bare file name."""
    source: str
    """Where the copy was found, in words for a message, such as "the system"."""
    label: str
    """The version of the copy's package or, if it belongs to no package, its path."""


@dataclass(frozen=True)
class NativeLibrary:
    """A shared library that may come from a wheel, from the system or from a user's own build."""

    title: str
    stem: str
    """The middle of the file's name, such as `dnnl` for `libdnnl.so.3`."""
    majors: tuple[int, ...]
    """The major versions that may end the file's name, with the preferred one first."""
    distributions: tuple[str, ...]
    """The names of the wheels that may contain the library."""

    def copies(self) -> list[Copy]:
        """Return every copy. A build on the loader's search path comes first, as it does for any program."""
        first: dict[Path, Copy] = {}
        for copy in self._search():
            first.setdefault(Path(copy.path).resolve(), copy)
        return list(first.values())

    def preferred(self) -> Copy | None:
        """Return the first copy. It searches no further, since asking the system runs three programs."""
        return next(self._search(), None)

    def _search(self) -> Iterator[Copy]:
        names = [f"lib{self.stem}.so.{major}" for major in self.majors]
        names += [f"lib{self.stem}.so", f"lib{self.stem}.dylib"]

        def inside(folder: Path, source: str) -> list[Copy]:
            files = [folder.absolute() / each for each in names]
            return [Copy(str(file), source, str(file)) for file in files if os.path.isfile(file)][:1]  # noqa: PTH113

        for folder in filter(None, os.environ.get(_SEARCH_PATH, "").split(os.pathsep)):
            yield from inside(Path(folder), _SEARCH_PATH)
        for distribution in self.distributions:
            for file in list(files_of([distribution], *names))[:1]:
                yield Copy(str(file), f"the package {distribution}", importlib.metadata.version(distribution))
        yield from inside(Path(sys.prefix, "lib"), "this Python environment")
        if system := ctypes.util.find_library(self.stem):
            yield Copy(system, "the system", system)


def files_of(distributions: Iterable[str], *names: str) -> Iterator[Path]:
    """Yield the paths that the packages list for these file names, in order. A file may be gone by now."""
    for distribution in distributions:
        with suppress(importlib.metadata.PackageNotFoundError):
            found = importlib.metadata.distribution(distribution)
            listed = [line.partition(",")[0] for line in (found.read_text("RECORD") or "").splitlines()]
            for name in names:
                paths = (str(found.locate_file(each)) for each in listed if each.endswith(f"/{name}"))
                yield from map(Path, map(os.path.normpath, paths))
