"""Finds out from a project's files how it installs opmatrix, which is never fetched from an index by name."""

import json
import re
import shlex
import tomllib
from importlib import resources
from pathlib import Path

from opmatrix.base.errors import InputError, Location
from opmatrix.base.project import Project
from opmatrix.planning.jobs.load import find_file

# `opmatrix @ URL`, or a path or URL with a part that starts with the name.
_BY_LOCATION = re.compile(r"(?im)^\s*(opmatrix\s*(\[[^]]*\])?\s*@|(-e\s+|--editable[ =])?[^\s#]*/opmatrix\b)")


def default_setup(root: Path) -> tuple[str, ...] | None:
    """Return the commands that install opmatrix, or `None` if the project doesn't say where it comes from."""
    if (arguments := pip_arguments(root)) is None:
        return None
    return ("python3 -m venv --clear .venv-ci", "source .venv-ci/bin/activate", _install_command(arguments))


def starter_jobs(project: Project, source: str | None) -> str:
    """Return the text of a first jobs file, whose jobs have pip install opmatrix from `source`."""
    if path := find_file(project):
        raise InputError("this exists already, so nothing was written", Location(project.show(path)))
    if (arguments := [source] if source else pip_arguments(project.root)) is None:
        raise InputError("say where the runners get opmatrix: --from=SOURCE, a path or URL that pip installs")
    template = resources.files("opmatrix.commands.ci").joinpath("starter.yaml").read_text("utf-8")
    return template.replace("INSTALL", json.dumps(_install_command(arguments), ensure_ascii=False))


def _install_command(arguments: list[str]) -> str:
    return shlex.join(["pip", "install", *arguments])


def pip_arguments(root: Path) -> list[str] | None:
    for path in sorted(root.glob("requirements*.txt")):
        if path.is_file() and _BY_LOCATION.search(path.read_text("utf-8-sig", errors="replace")):
            return ["--requirement", path.name]
    if not (path := root / "pyproject.toml").is_file():
        return None
    try:
        project = tomllib.loads(path.read_text("utf-8")).get("project", {})
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}", Location(path.name)) from None
    if project.get("name") == "opmatrix":
        return ["--editable", "."]
    extras = {f".[{name}]": needs for name, needs in project.get("optional-dependencies", {}).items()}
    for package, needs in {".": project.get("dependencies", []), **extras}.items():
        if any(map(_BY_LOCATION.search, needs)):
            return ["--editable", package]
    return None
