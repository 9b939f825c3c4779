"""Imports the files under `ops/`. They may import anything, so only workers call this."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from opmatrix.api.registry import REGISTRY
from opmatrix.errors import InputError, Location
from opmatrix.process.importing import import_module
from opmatrix.project import Project, bundled, python_files


def find_modules(project: Project) -> dict[str, Path]:
    """Every module to import, the bundled ones first."""
    modules = _modules_under(bundled("ops"), "opmatrix.ops", project)
    if project.ops.resolve() != bundled("ops"):
        modules |= _modules_under(project.ops, _package(project), project)
    return modules


def is_bundled(module: str) -> bool:
    return module.startswith("opmatrix.ops")


def load(project: Project, module: str) -> None:
    with blaming(project, Location(module)):
        if not is_bundled(module):
            REGISTRY.project_modules.add(module)
            import_module("ml_dtypes")  # which teaches NumPy the name "bfloat16"
            _mount(project)
        REGISTRY.importing = module
        import_module(module)


def imported_files(project: Project) -> tuple[str, ...]:
    """The project's own files that this process has imported, from its rootdir."""
    modules = [each for each in sys.modules.values() if isinstance(each, ModuleType)]
    names = (name for each in modules if isinstance(name := vars(each).get("__file__"), str))
    files = (Path(name) for name in names if project.root.name in name)  # a Path for each would be slow
    own = (each for each in files if each.is_relative_to(project.root) and "site-packages" not in each.parts)
    return tuple(sorted(str(each.relative_to(project.root)) for each in own))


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
    # Last, so that an `ops/tvm.py` doesn't shadow TVM.
    sys.path += [str(project.root), str(project.ops)]
    # Made by hand, so that an installed package called `ops` doesn't shadow the folder.
    init = project.ops / "__init__.py"
    spec = (init.is_file() and spec_from_file_location(name, init)) or ModuleSpec(name, None)
    spec.submodule_search_locations = [str(project.ops)]
    sys.modules[name] = package = module_from_spec(spec)
    if spec.loader and init.is_file():
        REGISTRY.importing = name
        spec.loader.exec_module(package)
