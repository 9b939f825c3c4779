"""Starts a project from the manual's example."""

import os
import re
from pathlib import Path

from opmatrix.base.errors import InputError, Location
from opmatrix.base.project import Project, bundled

MATRIX = "mine"
_NOT_A_TEST = re.compile(
    r"tox\.ini|setup\.cfg|pyproject\.toml|requirements.*\.txt|(LICEN[CS]E|README)(\.(md|rst|txt))?"
)


def may_hold_tests(folder: Path) -> bool:
    """Test whether a folder has a file that pytest might collect, under any settings or plugins.

    Hidden files, virtual environments and the usual files of a new repository don't count, unless one of the
    last holds a doctest.
    """
    for parent, folders, files in os.walk(folder):
        if "pyvenv.cfg" in files and Path(parent) != folder:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in (*files, *folders) if not name.startswith(".")):
            if path.is_symlink():  # pytest follows links, and this walk doesn't
                return True
            if path.is_file() and (not _NOT_A_TEST.fullmatch(path.name) or b">>>" in path.read_bytes()):
                return True
    return False


def start_project(project: Project, has_ini: bool, run_by_default: bool) -> list[Path]:
    """Writes the example and returns its files. If any is in the way, none is written.

    A project with no ini file gets one. With `run_by_default`, that makes a bare `pytest` run the matrix.
    """
    example = bundled("example")
    copies = {project.matrices / f"{MATRIX}.yaml": example / "matrices" / f"{MATRIX}.yaml"}
    copies |= {project.ops / path.name: path for path in sorted((example / "ops").glob("*.py"))}
    contents = {path: source.read_bytes() for path, source in copies.items()}
    if not has_ini:
        settings = (example / "pytest.ini").read_bytes() if run_by_default else b"[pytest]\n"
        contents[project.root / "pytest.ini"] = settings
    for path in (*contents, project.matrices / f"{MATRIX}.yml"):
        if path.exists() or path.is_symlink():
            raise InputError("this exists already, so nothing was written", Location(project.show(path)))
    try:
        for path in contents:
            path.parent.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"can't write here: {error.strerror}", Location(str(error.filename))) from None
    return list(contents)
