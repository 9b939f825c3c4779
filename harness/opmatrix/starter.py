"""Starts a project from the manual's example."""

import shutil
from pathlib import Path

from opmatrix.errors import InputError, Location
from opmatrix.project import Project, bundled

MATRIX = "mine"


def start_project(project: Project, has_ini: bool) -> list[Path]:
    """The files written. If any is in the way, none is."""
    example = bundled("example")
    copies = {project.matrices / f"{MATRIX}.yaml": example / "matrices" / f"{MATRIX}.yaml"}
    copies |= {project.ops / path.name: path for path in sorted((example / "ops").glob("*.py"))}
    if not has_ini:
        copies[project.root / "pytest.ini"] = example / "pytest.ini"
    for path in (*copies, project.matrices / f"{MATRIX}.yml"):
        if path.exists() or path.is_symlink():
            raise InputError("this exists already, so nothing was written", Location(project.show(path)))
    try:
        for path in copies:
            path.parent.mkdir(parents=True, exist_ok=True)
        for path, source in copies.items():
            shutil.copyfile(source, path)
    except OSError as error:
        raise InputError(f"can't write here: {error.strerror}", Location(str(error.filename))) from None
    return list(copies)
