"""Finds the copies of MKL and oneDNN on this machine, in the order in which they count, and loads none."""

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
    path: str
    """What to give the loader. The system's own copy has a bare name."""
    source: str
    label: str
    """Its package's version or, where that would take loading it, its file."""


@dataclass(frozen=True)
class _Library:
    stem: str
    majors: tuple[int, ...]
    distributions: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        versioned = (f"lib{self.stem}.so.{major}" for major in self.majors)
        return [*versioned, f"lib{self.stem}.so", f"lib{self.stem}.dylib"]


_LIBRARIES = {
    "mkl": _Library("mkl_rt", (3, 2), ("mkl",)),
    "onednn": _Library(
        "dnnl", (3,), ("onednn-cpu-gomp", "onednn-cpu-iomp", "onednn-cpu-tbb", "onednn-cpu", "onednn")
    ),
}


def find_copies(name: str) -> list[Copy]:
    """A build on the loader's search path comes first, as it would for any program."""
    first: dict[Path, Copy] = {}
    for copy in _search(_LIBRARIES[name]):
        first.setdefault(Path(copy.path).resolve(), copy)
    return list(first.values())


def preferred_copy(name: str) -> Copy | None:
    """The first of `find_copies`. It stops there, since asking the system runs up to three programs."""
    return next(_search(_LIBRARIES[name]), None)


def _search(library: _Library) -> Iterator[Copy]:
    def inside(folder: Path, source: str) -> list[Copy]:
        files = [folder.absolute() / each for each in library.names]
        return [Copy(str(file), source, str(file)) for file in files if os.path.isfile(file)][:1]  # noqa: PTH113

    for folder in filter(None, os.environ.get(_SEARCH_PATH, "").split(os.pathsep)):
        yield from inside(Path(folder), _SEARCH_PATH)
    for distribution in library.distributions:
        for file in list(files_of([distribution], *library.names))[:1]:
            yield Copy(str(file), f"the package {distribution}", importlib.metadata.version(distribution))
    yield from inside(Path(sys.prefix, "lib"), "this Python environment")
    if system := ctypes.util.find_library(library.stem):
        yield Copy(system, "the system", system)


def files_of(distributions: Iterable[str], *names: str) -> Iterator[Path]:
    """The files of these names that the packages list, in the order of the names. One may have gone since."""
    for distribution in distributions:
        with suppress(importlib.metadata.PackageNotFoundError):
            found = importlib.metadata.distribution(distribution)
            listed = [line.partition(",")[0] for line in (found.read_text("RECORD") or "").splitlines()]
            for name in names:
                paths = (str(found.locate_file(each)) for each in listed if each.endswith(f"/{name}"))
                yield from map(Path, map(os.path.normpath, paths))
