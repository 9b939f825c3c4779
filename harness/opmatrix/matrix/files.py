"""Finds matrices and shared files by name. A project's file hides a bundled one of the same name."""

import os
from contextlib import suppress
from pathlib import Path

from opmatrix.base.errors import InputError, Location, unknown
from opmatrix.base.project import SHARED, Project, bundled

SUFFIXES = (".yaml", ".yml")
_ONLY_BY_NAME = {"large"}
"""The bundled matrices that `all` leaves out."""


def find_matrices(wanted: str, project: Project, base: Path) -> list[Path]:
    """Return the files that `wanted` stands for: a name, a path relative to `base`, or `all`."""
    if wanted == "all":
        return [path for name in _names(project) if is_in_all(path := find_named(name, project))]
    return [find_matrix(wanted, project, base)]


def find_matrix(wanted: str, project: Project, base: Path, but: Path | None = None) -> Path:
    """Find a matrix by name or path. It skips the file `but`, so a conv2d can extend the bundled one."""
    path = given_path(wanted)
    if path.suffix not in SUFFIXES and len(path.parts) <= 1:
        return find_named(wanted, project, but)
    with suppress(OSError):  # a name too long to be a file's
        if (base / path).is_file() and (base / path).resolve() != but:
            return base / path
    if path.suffix in SUFFIXES and path.parent in {Path(), Path("matrices")}:
        return find_named(path.stem, project, but)
    raise InputError(f"no matrix file at {wanted}")


def find_shared(wanted: str, project: Project, base: Path) -> Path:
    """Find a shared file by its path from `base`, or by name: there, in the project, or bundled."""
    if given_path(wanted).suffix in SUFFIXES:
        if not os.path.isfile(base / given_path(wanted)):  # noqa: PTH113 - Path's raises for a long name
            raise InputError(f"no file at {wanted}")
        return Path(os.path.normpath(base / given_path(wanted)))
    named = _shared_files(bundled("matrices")) | _shared_files(project.matrices) | _shared_files(base)
    if (name := wanted.removesuffix(SHARED)) not in named:
        raise InputError(unknown("shared file", name, named))
    return named[name]


def for_every_matrix(project: Project) -> list[Path]:
    """Return the project's file whose entries hold in every matrix, bundled ones too, if it has one."""
    return [path for suffix in SUFFIXES if (path := project.matrices / f"all{SHARED}{suffix}").is_file()]


def file_for_every_matrix(project: Project) -> Path:
    """Return the file in which a new entry holds in every matrix. It may not exist yet."""
    return next(iter(for_every_matrix(project)), project.matrices / f"all{SHARED}.yaml")


def served_by(shared: Path, project: Project) -> list[str]:
    """Name the matrices that a shared file is taken to serve: the project's own, or else the bundled ones."""
    own = [] if is_bundled(shared) else _files(project.matrices)
    paths = own or _files(bundled("matrices"))
    return [path.stem for path in paths if own or path.stem not in _ONLY_BY_NAME]


def own_matrices(project: Project) -> list[Path]:
    return [find_named(path.stem, project) for path in _files(project.matrices)]


def own_files_named(name: str, project: Project) -> list[Path]:
    return [path for path in _files(project.matrices) if path.stem == name]


def is_bundled(path: Path) -> bool:
    return path.resolve().parent == bundled("matrices")


def given_path(wanted: str) -> Path:
    return Path(os.path.expanduser(wanted))  # noqa: PTH111 - Path's own raises for an unknown user


def find_named(name: str, project: Project, but: Path | None = None) -> Path:
    for folder in (project.matrices, bundled("matrices")):
        found = [path for path in _files(folder) if path.stem == name and path.resolve() != but]
        if len(found) > 1:
            message = f"{found[1].name} beside it has the same name; rename one"
            raise InputError(message, Location(project.show(found[0])))
        if found:
            return found[0]
    if but is not None and name == but.stem:
        raise InputError("a matrix can't extend itself")
    raise InputError(unknown("matrix", name, _names(project)))


def every_matrix(project: Project) -> list[Path]:
    """Return the file of each matrix that has a name, even if `all` leaves it out."""
    return [*{it.stem: it for top in (bundled("matrices"), project.matrices) for it in _files(top)}.values()]


def is_in_all(path: Path) -> bool:
    return path.stem not in _ONLY_BY_NAME or not is_bundled(path)


def _files(folder: Path) -> list[Path]:
    found = (path for suffix in SUFFIXES for path in folder.glob(f"[!.]*{suffix}"))
    return sorted(path for path in found if not path.stem.endswith(SHARED))


def _shared_files(folder: Path) -> dict[str, Path]:
    found = (path for suffix in SUFFIXES[::-1] for path in folder.glob(f"[!.]*{SHARED}{suffix}"))
    return {path.stem.removesuffix(SHARED): path for path in found}


def _names(project: Project) -> list[str]:
    return sorted(
        {path.stem for folder in (project.matrices, bundled("matrices")) for path in _files(folder)}
    )
