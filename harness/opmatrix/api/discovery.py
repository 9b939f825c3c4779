"""Imports the files under `ops/`. They may import anything, so only workers call this."""

import functools
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from opmatrix.api import working_tree
from opmatrix.api.registry import REGISTRY
from opmatrix.base.errors import InputError, Location
from opmatrix.base.process.importing import import_module
from opmatrix.base.process.inventory import imported_modules
from opmatrix.base.project import Project, bundled, is_installed, python_files

_executed: set[str] = set()


def find_modules(project: Project) -> dict[str, Path]:
    """Return the modules to import, bundled ones first. Raises if one of the project's would be hidden."""
    modules = _modules_under(bundled("ops"), "opmatrix.ops", project)
    if project.ops.resolve() != bundled("ops"):
        working_tree.refuse_hidden(project)
        modules |= _modules_under(project.ops, _package(project), project)
    return modules


def is_bundled(module: str) -> bool:
    return module.startswith("opmatrix.")


def load(project: Project, module: str) -> None:
    with blaming(project, Location(module)):
        working_tree.prefer(project)  # for bundled kernels too, since TVM imports its plugins
        if not is_bundled(module):
            REGISTRY.project_ops = project.ops
            _watch_executions()
            REGISTRY.project_modules.add(module)
            import_module("ml_dtypes")  # which teaches NumPy the name "bfloat16"
            _mount(project)
        REGISTRY.importing = module
        import_module(module)


def imported_files(project: Project) -> tuple[str, ...]:
    """Return the project's own files that this process has imported or run, as paths from its rootdir."""
    names = {file for _, _, file in imported_modules()} | _executed
    files = {Path(name).absolute() for name in names if not is_installed(name)}
    found = {_from_root(project, each) for each in files if each.is_file()}
    return tuple(sorted(filter(None, found)))


@contextmanager
def blaming(project: Project, fallback: Location) -> Iterator[None]:
    """Turn whatever the code under `ops/` raises into an `InputError` at its innermost line there."""
    try:
        yield
    except SyntaxError as error:
        where = Location(project.show(Path(error.filename)), error.lineno) if error.filename else fallback
        raise InputError(f"{type(error).__name__}: {error.msg}", where) from None
    except BaseException as error:  # sys.exit() and pytest.importorskip() too
        if isinstance(error, InputError) and error.where:
            raise
        lines = [
            Location(project.show(Path(frame.filename)), frame.lineno)
            for frame in traceback.extract_tb(error.__traceback__)
            if Path(frame.filename).is_relative_to(project.ops)
        ]
        message = error.message if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(message, lines[-1] if lines else fallback) from None


def _from_root(project: Project, file: Path) -> str:
    """Return a file's path from the rootdir, or an empty string if it is outside both that and `ops/`."""
    for folder in (project.root, project.ops):
        for spelled in (os.path.normpath, os.path.realpath):
            if (path := spelled(file)).startswith(top := os.path.join(spelled(folder), "")):  # noqa: PTH118
                return os.path.relpath(f"{folder}/{path.removeprefix(top)}", project.root)
    return ""


@functools.cache
def _watch_executions() -> None:
    """Record each file whose code runs, since a helper that is run by its path never appears as a module."""

    def note(event: str, arguments: tuple[object, ...]) -> None:
        if event == "exec":
            _executed.add(getattr(arguments[0], "co_filename", ""))

    sys.addaudithook(note)


def _package(project: Project) -> str:
    return project.ops.name.replace(".", "_")


def _modules_under(folder: Path, package: str, project: Project) -> dict[str, Path]:
    modules = {}
    for path in python_files(folder):
        parts = path.relative_to(folder).with_suffix("").parts
        if any("." in part for part in parts):
            message = "Python can't import a file or folder with a dot in its name; rename it"
            raise InputError(message, Location(project.show(path)))
        modules[".".join((package, *parts)).removesuffix(".__init__")] = path
    return modules


def _mount(project: Project) -> None:
    """Let a project's files say `from . import helper`, `from ops import helper` or `import helper`."""
    name = _package(project)
    if name in sys.modules:
        return
    # Last, so that an `ops/tvm.py` doesn't shadow TVM. `working_tree` settles the names that two places have.
    sys.path += [str(project.root), str(project.ops)]
    # Made by hand, so that an installed package called `ops` doesn't shadow the folder.
    init = project.ops / "__init__.py"
    spec = (init.is_file() and spec_from_file_location(name, init)) or ModuleSpec(name, None)
    spec.submodule_search_locations = [str(project.ops)]
    sys.modules[name] = package = module_from_spec(spec)
    if spec.loader and init.is_file():
        REGISTRY.importing = name
        spec.loader.exec_module(package)
