"""Finds out, without running it, which modules and pytest plugins a project's code needs."""

import ast
import importlib.metadata
import json
import os
import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from opmatrix.base.project import Project, is_installed, python_files
from opmatrix.commands.ci.repository import Repository
from opmatrix.commands.ci.requirements import OPMATRIX, Source
from opmatrix.plugin.rootdir import outside_a_run


def project_imports(
    project: Project, repository: Repository, compilers: Container[str]
) -> tuple[set[str], set[str]]:
    """Follow the imports of `ops/` and of the conftests that every run loads, through the repository's files.

    Returns the modules that they name, and the editable packages through which some of those are found.
    It doesn't look into `compilers`, whose own builds import much that a kernel doesn't need.
    """
    editable = dict(_editable_packages(repository))
    places = (project.root, project.ops, *map(Path, project.python_path), *editable.values())
    own = [it for it in places if not (is_installed(f"{it}/") or repository.why_absent(it))]
    conftests = (*project.root.glob("conftest.py"), *project.root.glob("test*/conftest.py"))
    pending, modules, packages = [*python_files(project.ops), *conftests], set(), set()
    seen = set(pending)
    while pending:
        for module, level in _imports_in(path := pending.pop()):
            parts = module.split(".")
            modules |= set() if level else {module}
            if not level and (parts[0] == OPMATRIX or parts[0] in compilers):
                continue
            for folder in path.parents[level - 1 : level] if level else (path.parent, *own):
                found = set(_files_of(parts, folder))
                pending += found - seen
                seen |= found
                if found and folder not in {path.parent, project.root, project.ops} and not level:
                    packages |= {name for name, top in editable.items() if folder.is_relative_to(top)}
    return modules, packages


def configured_plugins() -> set[str]:
    """Return the packages of this machine's pytest plugins that the ini file seems to use.

    A plugin's options start as its name does, like `--cov` and pytest-rerunfailures' `--reruns`.
    """
    ini = outside_a_run(lambda config: config.inipath, ())
    text = ini.read_text("utf-8", errors="replace") if ini else ""
    names = {each.dist.name for each in importlib.metadata.entry_points(group="pytest11") if each.dist}
    starts = {name: re.sub(r"^pytest[-_]", "", name.lower())[:5] for name in names}
    return {name for name, start in starts.items() if re.search(rf"(?<![a-z]){re.escape(start)}", text)}


def source_of(package: importlib.metadata.Distribution) -> tuple[Path | None, bool]:
    """Return the path from which a package was installed, if there is one, and whether it is editable."""
    record = json.loads(package.read_text("direct_url.json") or "{}")
    path = Source(record.get("url", ""), "").path
    return Path(path) if path else None, bool(record.get("dir_info", {}).get("editable"))


def _editable_packages(repository: Repository) -> Iterator[tuple[str, Path]]:
    for each in importlib.metadata.distributions():
        path, editable = source_of(each)
        if path and editable and not repository.why_absent(path):
            yield each.name, path


def _imports_in(path: Path) -> Iterator[tuple[str, int]]:
    """Yield each name that a file imports and that may be a module, with the number of dots before it."""
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):  # a run reports such a file
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((each.name, 0) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((f"{node.module or ''}.{each.name}".lstrip("."), node.level) for each in node.names)


def _files_of(parts: Sequence[str], folder: Path) -> Iterator[Path]:
    """Yield the files under a folder that importing a dotted name would run."""
    for part in parts:
        folder /= part
        yield from filter(os.path.isfile, (folder / "__init__.py", Path(f"{folder}.py")))
