"""Finds out from a project's files how it installs opmatrix, which is never fetched from an index by name."""

import re
import shlex
import tomllib
from pathlib import Path

from opmatrix.base.errors import InputError, Location

NEW_ENVIRONMENT = ("python3 -m venv --clear .venv-ci", "source .venv-ci/bin/activate")
# `opmatrix @ URL`, or a path or URL with a part that starts with the name.
_BY_LOCATION = re.compile(r"(?im)^\s*(opmatrix\s*(\[[^]]*\])?\s*@|(-e\s+|--editable[ =])?[^\s#]*/opmatrix\b)")


def default_setup(root: Path) -> tuple[str, ...] | None:
    """Return the commands that install opmatrix, or `None` if the project doesn't say where it comes from."""
    if (arguments := pip_arguments(root)) is None:
        return None
    return (*NEW_ENVIRONMENT, install_command(arguments))


def install_command(arguments: list[str]) -> str:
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
