"""Finds the project as pytest does: by its rootdir and its ini file."""

import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import chdir, suppress
from pathlib import Path
from typing import TypeVar

import pytest

from opmatrix.base.errors import InputError
from opmatrix.base.project import Project, bundled, python_files
from opmatrix.plugin import options

_Result = TypeVar("_Result")


def read_project(config: pytest.Config) -> Project:
    def folder(option: str, default: str) -> Path:
        path = Path(os.path.normpath(config.rootpath / config.getini(option)))
        if config.getini(option) != default and not path.is_dir():
            raise InputError(f"{config.inipath or '-o'}: {option}: no folder at {path}")
        return path

    def file(option: str, default: str) -> str:
        name: str = config.getini(option)
        if name != default and not (config.rootpath / name).is_file():
            raise InputError(f"{config.inipath or '-o'}: {option}: no file at {config.rootpath / name}")
        return name

    matrices, ops = folder("opmatrix_matrices", "matrices"), folder("opmatrix_ops", "ops")
    files = file("opmatrix_jobs", Project.jobs_file), file("opmatrix_durations", Project.durations_file)
    project = Project(config.rootpath, matrices, ops, tuple(sys.path), *files)
    if not _is_rootdir_given(config):
        _refuse_overlooked_files(config, project)
    return project


def locating_arguments(config: pytest.Config) -> list[str]:
    """Returns the arguments with which another command in the same folder finds the same project."""
    cwd, words = config.invocation_params.dir, []
    if _is_rootdir_given(config) or not cwd.is_relative_to(config.rootpath):
        words += ["-c", os.path.relpath(config.inipath, cwd)] if config.inipath else []
        words.append(f"--rootdir={os.path.relpath(config.rootpath, cwd)}")
    for override in config.getoption("override_ini", None) or ():
        words += ["-o", override] if override.startswith(("opmatrix_", "pythonpath=")) else []
    return words


def find_project(locating: Sequence[str] = ()) -> Project:
    return outside_a_run(read_project, locating)


def project_to_start(folder: Path) -> tuple[Project, bool]:
    """Returns a project for `opmatrix init` in this folder, and whether the folder has an ini file."""

    def read(config: pytest.Config) -> tuple[Project, bool]:
        own = config.inipath is not None and config.inipath.parent == folder
        matrices, ops = (config.getini(f"opmatrix_{name}") if own else name for name in ("matrices", "ops"))
        return Project(folder, folder / matrices, folder / ops, ()), own

    return outside_a_run(read, [str(folder)])


def rootdir_of(folder: Path) -> Path:
    """Returns the rootdir that a bare `pytest` has when it is run in this folder."""
    with chdir(folder):
        return outside_a_run(lambda config: config.rootpath, ())


def outside_a_run(read: Callable[[pytest.Config], _Result], locating: Sequence[str]) -> _Result:
    """Starts pytest, calls `read` with its configuration, and stops it before it loads a conftest."""
    arguments = ["--disable-plugin-autoload", "--assert=plain", "-o", "addopts=", "-o", "required_plugins="]
    try:
        pytest.main([*arguments, *locating], plugins=[_Finder(read)])
    except _Found as found:
        result: _Result = found.args[0]
        return result
    raise InputError("can't read pytest's configuration")


class _Found(Exception):
    pass


class _Finder:
    def __init__(self, read: Callable[[pytest.Config], object]) -> None:
        self._read = read

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        options.add_ini_options(parser)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        raise _Found(self._read(early_config))
        yield  # a wrapper, so that it runs before pytest starts capturing output


def _is_rootdir_given(config: pytest.Config) -> bool:
    return bool(config.known_args_namespace.rootdir or config.known_args_namespace.inifilename)


def _refuse_overlooked_files(config: pytest.Config, project: Project) -> None:
    """Refuses a rootdir that would let a bundled kernel or matrix pass in place of the user's own.

    pytest may choose a subfolder that has no ini file above it, or take an option's value for a path.
    """
    cwd = config.invocation_params.dir
    in_use = (project.ops, project.matrices, bundled("ops"), bundled("matrices"))
    for folder in (cwd, *cwd.parents):
        if folder == project.root and config.inipath:
            return
        for path in _replacements_in(folder) if folder != project.root else ():
            if not any(map(path.is_relative_to, in_use)):
                raise InputError(
                    f"{path} would be ignored, because pytest's rootdir is {project.root}; put a pytest.ini "
                    f"in {folder}, write options as --name=value, or choose with --rootdir"
                )


def _replacements_in(folder: Path) -> Iterator[Path]:
    """Yields the files that may replace something bundled. Missing any other file causes its own error."""
    for matrix in bundled("matrices").glob("*.yaml"):
        yield from (folder / "matrices").glob(f"{matrix.stem}.y*ml")
    for path in python_files(folder / "ops"):
        with suppress(OSError):
            if b"opmatrix" in (source := path.read_bytes()) and b"tvm_kernel" in source:
                yield path
