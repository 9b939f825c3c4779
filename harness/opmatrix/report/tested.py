"""Describes the code that a run tests, so that a report can tell whether its files belong together."""

import hashlib
import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from opmatrix.plan.fingerprint import digest
from opmatrix.plan.model import Plan
from opmatrix.process.inventory import Inventory
from opmatrix.project import Project

_SOURCES = {".py", ".yaml", ".yml"}


def tested_at_start(project: Project, plan: Plan) -> dict[str, object]:
    """The date, the commit, and the files that the plan was made from."""
    matrices = {place.source for each in plan.cases for place in each.case.sources}
    files = {*(project.root / name for name in plan.imported), *map(project.locate, matrices)}
    resolved = {id(each.resolved): each.resolved for each in plan.cases if each.status.active}.values()
    libraries = {it.packed.bundle if it.packed else it.target.text("path") for it in resolved} - {""}
    commit = _git(project.root, "rev-parse", "--verify", "HEAD")
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": commit,
        "modified": bool(commit and _git(project.root, "diff", "--name-only", "HEAD")),
        **_digests(project, {*files, *map(Path, libraries)}),
    }


def tested_at_end(project: Project, inventory: Inventory) -> dict[str, object]:
    """What the workers had loaded by then, which includes whatever a kernel imports only when it runs."""
    packages = {
        name: f"{version or 'no version'} ({_package_digest(place)})"
        for name, (place, version) in sorted(inventory.packages.items())
    }
    return {**_digests(project, inventory.files), "packages": packages}


def _digests(project: Project, paths: Iterable[Path]) -> dict[str, dict[str, str]]:
    """Every job has the same `files`, and may have its own `built` ones: binaries, or what git ignores."""
    named = {project.show(path): path for path in paths if path.is_file()}
    inside = (name for name, path in named.items() if path.is_relative_to(project.root))
    ignored = _git(project.root, "check-ignore", "-z", "--stdin", given="\0".join(inside)).split("\0")
    digests: dict[str, dict[str, str]] = {"files": {}, "built": {}}
    for name, path in sorted(named.items()):
        kind = "files" if path.suffix in _SOURCES and name not in ignored else "built"
        digests[kind][name] = _file_digest(path)
    return digests


def _package_digest(place: Path) -> str:
    """A user's own build keeps its version as it changes. A binary may be huge, so only its size counts."""
    if not place.is_dir():
        return _file_digest(place)[:8]
    sources = ([str(each.relative_to(place)), _file_digest(each)] for each in place.rglob("*.py"))
    sizes = ([each.name, each.stat().st_size] for each in place.rglob("*.so") if each.is_file())
    return digest([*sources, *sizes])[:8]


def _file_digest(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return "unreadable"


def _git(root: Path, *arguments: str, given: str = "") -> str:
    """Its output, which is empty outside a repository or without git."""
    with suppress(OSError):
        command = ["git", "--no-optional-locks", *arguments]
        done = subprocess.run(command, cwd=root, input=os.fsencode(given), capture_output=True, check=False)
        return os.fsdecode(done.stdout).rstrip("\n")
    return ""
