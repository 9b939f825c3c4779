"""Makes a module in the project's working tree win over an installed copy, or refuses to guess.

Putting the project's folders first on `sys.path` would do too much: an `ops/tvm.py` would hide TVM, and each
folder under a C++ project's `src/` would become a package. These are the special cases:

- A file under `ops/` with an installed module's name makes a plain `import NAME` ambiguous, so that is
  refused. A file that imports its own name, or a package of kernels, is no copy and hides nothing.
- The standard library and opmatrix's own dependencies are chosen by `sys.path` alone. A whole package of such
  a name in the rootdir or `src/` is refused until `pythonpath` names that folder.
- A package in another layout, such as `lib/NAME`, is refused if its installed copy differs.
- Modules that a build writes, such as `_version.py`, are taken from the installed copy.
- A folder without `__init__.py` loses to an installed package, and is refused if they share file names. A
  namespace package searches the tree first.
- If only the installed copy has native libraries, it is imported, provided that its Python files equal the
  tree's.
- A checkout of TVM is refused if another TVM in `site-packages` would be tested. One that `PYTHONPATH` names
  is taken as the user's choice.
"""

import ast
import functools
import itertools
import os
import re
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from opmatrix.base.errors import InputError, Location
from opmatrix.base.project import Project, is_installed, python_files

_LAYOUTS = ("", "src", "python")
"""The folders under the rootdir in which projects keep their packages."""
_RESERVED = sys.stdlib_module_names | {
    *("opmatrix", "tvm", "tvm_ffi", "numpy", "ml_dtypes", "pyopencl", "packaging", "platformdirs", "psutil"),
    *("pydantic", "pydantic_core", "annotated_types", "typing_extensions", "typing_inspection", "yaml"),
}
"""The modules that opmatrix imports. All processes must agree on these, so `sys.path` alone decides."""
_MADE_BY_A_BUILD = re.compile(r"_*(version|config|about|build_?info)_*")
_NOT_THE_PROJECTS = {"3rdparty", "third_party", "thirdparty", "vendor", "external", "extern", "build", "dist"}
_DEEPEST_PACKAGE = 4
_IMPORTING_CALLS = {"import_module", "__import__", "importorskip"}


class _TreeFinder:
    """An import hook that acts only on a name that exists both in the working tree and somewhere else."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._folders = [str(folder) for each in _LAYOUTS if (folder := project.root / each).is_dir()]

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if path is not None or name in _RESERVED:
            return None
        own = _chosen(name) or PathFinder.find_spec(name, self._folders)
        other = own and _found_otherwise(name)
        if not (own and other) or _is_same(own, other):
            return None
        if not (own.origin or other.origin):  # a namespace package, whose parts are searched in order
            merged = ModuleSpec(name, None, is_package=True)
            merged.submodule_search_locations = list(
                dict.fromkeys([*_folders_named(name, self._folders), *_locations(other)])
            )
            return merged
        if not own.origin or _wraps(own) or self._needs_its_build(own, other):
            return None
        if _locations(own) and _locations(other) and _adds_only_metadata(own, other):
            own.submodule_search_locations = [*_locations(own), *_locations(other)]
        return own

    def _needs_its_build(self, own: ModuleSpec, other: ModuleSpec) -> bool:
        """Whether only the installed package has native libraries. Raises if its sources are outdated."""
        if not (_locations(own) and _locations(other)):
            return False
        tree, installed = Path(_locations(own)[0]), Path(_locations(other)[0])
        if _has_native_code(tree) or not _has_native_code(installed):
            return False
        if file := _first_difference(tree, installed):
            raise InputError(
                f"this file differs from the copy of {own.name} in {installed}, which alone has the "
                f"package's native libraries; install {own.name} again, or build it in place",
                Location(self._project.show(file)),
            )
        return True


def prefer(project: Project) -> None:
    """From now on, import this project's modules rather than their installed copies."""
    sys.meta_path[:] = [_TreeFinder(project), *_other_finders()]


def refuse_hidden(project: Project) -> None:
    """Raise if a file under `ops/` imports a name for which another copy would hide the project's own."""
    hidden = dict(_hidden_modules(project))
    if "tvm" in hidden:  # the bundled kernels import it
        raise InputError(hidden["tvm"])
    files = python_files(project.ops)
    elsewhere = dict(_packages_elsewhere(project, project.root, 1)) if files else {}
    for file in files if hidden or elsewhere else ():
        for name, line in _imports(file):
            if problem := hidden.get(name) or (name in elsewhere and _outdated(project, elsewhere[name])):
                raise InputError(problem, Location(project.show(file), line))


def _packages_elsewhere(project: Project, folder: Path, depth: int) -> Iterator[tuple[str, Path]]:
    """Yield the top-level packages that lie outside the usual layouts, such as `lib/NAME`."""
    for path in sorted(folder.glob("[!.]*/")):
        if path.name in _NOT_THE_PROJECTS or path == project.ops or os.path.exists(path / "pyvenv.cfg"):  # noqa: PTH110
            continue
        if not os.path.isfile(path / "__init__.py"):  # noqa: PTH113 - Path's raises in an unreadable folder
            yield from _packages_elsewhere(project, path, depth + 1) if depth < _DEEPEST_PACKAGE else ()
        elif folder not in (project.root / each for each in _LAYOUTS) and path.name not in _RESERVED:
            yield path.name, path


def _outdated(project: Project, tree: Path) -> str:
    """Return a message if Python would import a copy of this package that differs from the project's."""
    searched = [str(project.root / each) for each in _LAYOUTS]
    if _chosen(tree.name) or PathFinder.find_spec(tree.name, searched):
        return ""
    other = _found_otherwise(tree.name)
    if not (other and _locations(other) and _first_difference(tree, Path(_locations(other)[0]))):
        return ""
    return (
        f"'import {tree.name}' would import {_locations(other)[0]}, which differs from {project.show(tree)}; "
        f"put '{project.show(tree.parent)}' in pytest's pythonpath, or install yours again"
    )


def refuse_other_copy(project: Project, checkout: str, title: str) -> None:
    """Raise if the project has a library's package at `checkout`, and an installed copy would be tested."""
    tree = project.root / checkout
    found = _found_otherwise(tree.name) if (tree / "__init__.py").is_file() else None
    if found and found.origin and is_installed(found.origin):
        installed = Path(found.origin).parent
        if file := _first_difference(tree, installed):
            raise InputError(
                f"this file differs from the {title} in {installed}, which would be tested in its place; "
                f"put '{Path(checkout).parent}' in pytest's pythonpath, or install this checkout",
                Location(project.show(file)),
            )


def _first_difference(tree: Path, installed: Path) -> Path | None:
    for file in python_files(tree):
        copy = installed / file.relative_to(tree)
        if not copy.is_file() or copy.read_bytes() != file.read_bytes():
            return file
    return None


def _hidden_modules(project: Project) -> Iterator[tuple[str, str]]:
    """Yield each top-level module of the project that another copy would hide, with a message about it."""
    chosen = (each for each in map(Path, _chosen_folders()) if each.is_relative_to(project.root))
    under_ops = (project.ops, *(each.parent for each in python_files(project.ops)))
    for folder in dict.fromkeys((*under_ops, project.root / "src", project.root, *chosen)):
        for path in sorted(folder.glob("[!.]*")):
            name = path.name.removesuffix(".py")
            if name in sys.stdlib_module_names or not name.isidentifier() or path == project.ops:
                continue
            own = PathFinder.find_spec(name, [str(folder)])
            other = own and (getattr(sys.modules.get(name), "__spec__", None) or _found_otherwise(name))
            if not (own and other and other.origin) or _is_same(own, other) or _wraps(own):
                continue
            if remedy := _remedy(project, folder, own, other):
                place = (_locations(other) or [other.origin])[0]
                yield name, f"'import {name}' would import {place}, and not {project.show(path)}; {remedy}"


def _remedy(project: Project, folder: Path, own: ModuleSpec, other: ModuleSpec) -> str:
    """Return advice on making clear which of two copies is meant, or "" if that is clear already."""
    name, origin = own.name, str(other.origin)
    if (chosen := _chosen(name)) and _is_same(chosen, other):
        return ""
    if not own.origin:  # a plain folder is a copy only if it has the other's modules
        names = {each.name for each in (folder / name).glob("*.py")} if name not in _RESERVED else set()
        copied = any(Path(place, each).exists() for place in _locations(other) for each in names)
        return "give that folder an __init__.py, or rename it" if copied else ""
    if folder.is_relative_to(project.ops):
        in_root = PathFinder.find_spec(name, [str(project.root)])
        if name in _RESERVED or (in_root and _is_same(in_root, other)) or _holds_kernels(own):
            return ""
        package = ".".join(folder.relative_to(project.ops.parent).parts)
        return f"import yours as '{package}.{name}', or rename it"
    if name in _RESERVED and _locations(own):
        return f"put '{folder.relative_to(project.root)}' in pytest's pythonpath, or rename yours"
    if name not in _RESERVED and name in sys.modules and is_installed(origin):
        return "it is imported when Python starts, so uninstall it, or install yours as editable"
    return ""


def _other_finders() -> list[Any]:
    return [each for each in sys.meta_path if not isinstance(each, _TreeFinder)]


def _found_otherwise(name: str) -> ModuleSpec | None:
    """Find the module that Python would import without this file's hook."""
    specs = (each.find_spec(name, None) for each in _other_finders() if hasattr(each, "find_spec"))
    return next(filter(None, specs), None)


def _chosen(name: str) -> ModuleSpec | None:
    """Find a module in the folders that the user has put first, as with pytest's `pythonpath`."""
    spec = PathFinder.find_spec(name, _chosen_folders())
    return spec if spec and spec.origin else None


def _chosen_folders() -> list[str]:
    """Return the folders put first on `sys.path`, except by `PYTHONPATH`, which also installs packages."""
    first = list(itertools.takewhile(lambda each: not is_installed(f"{each}/"), sys.path))
    given = os.getenv("PYTHONPATH", "").split(os.pathsep)
    for folder in {os.path.abspath(each) for each in given if each}:  # noqa: PTH100 - as `site` spells it
        if folder in first:  # Python's own entry is the last one
            del first[-1 - first[::-1].index(folder)]
    return first


def _is_same(own: ModuleSpec, other: ModuleSpec) -> bool:
    return bool(own.origin and other.origin and Path(own.origin).resolve() == Path(other.origin).resolve())


def _wraps(own: ModuleSpec) -> bool:
    """Whether a module is a file such as `torch.py` that says `import torch`, and so is no copy of it."""
    return not _locations(own) and any(name == own.name for name, _ in _imports(Path(str(own.origin))))


def _holds_kernels(own: ModuleSpec) -> bool:
    """Whether a package is one such as `ops/torch/`, which is only named after the library that it tests."""
    files = (file for folder in _locations(own) for file in python_files(Path(folder)))
    return any(name == "opmatrix" for file in files for name, _ in _imports(file))


def _adds_only_metadata(own: ModuleSpec, other: ModuleSpec) -> bool:
    """Whether the installed package's extra modules are all ones that a build writes, such as `_version`."""
    ours, theirs = ({it.stem for it in Path(_locations(spec)[0]).glob("*.py")} for spec in (own, other))
    return bool(theirs - ours) and all(map(_MADE_BY_A_BUILD.fullmatch, theirs - ours))


def _locations(spec: ModuleSpec) -> list[str]:
    return list(spec.submodule_search_locations or ())


def _folders_named(name: str, parents: Sequence[str]) -> list[str]:
    return [str(folder) for parent in parents if (folder := Path(parent, name)).is_dir()]


def _has_native_code(package: Path) -> bool:
    return any(each.name.endswith((*EXTENSION_SUFFIXES, ".dylib")) for each in package.rglob("*"))


@functools.cache
def _imports(file: Path) -> list[tuple[str, int]]:
    """Return each top-level name that a file imports absolutely, even inside a function, with its line."""
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):  # importing the file reports this
        return []
    found = []
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                found += [(each.name, node.lineno) for each in names]
            case ast.ImportFrom(module=str(module), level=0):
                found.append((module, node.lineno))
            case ast.Call(
                func=ast.Name(id=called) | ast.Attribute(attr=called), args=[ast.Constant(str(module)), *_]
            ) if called in _IMPORTING_CALLS:
                found.append((module, node.lineno))
    return [(module.partition(".")[0], line) for module, line in found]
