"""Describes the code that a run tests, so that a report can tell whether its files belong together."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from opmatrix.base.process.inventory import Inventory
from opmatrix.base.project import Project, is_installed
from opmatrix.planning.fingerprint import digest
from opmatrix.planning.plan import Plan
from opmatrix.results.records import TestedCode

_SOURCES = {".py", ".yaml", ".yml"}


def tested_at_start(project: Project, plan: Plan) -> TestedCode:
    """Records the date, the commit, and the files that the plan was made from."""
    matrices = {place.source for each in plan.cases for place in each.case.sources}
    rules = {it.where.source for each in plan.cases for it in each.known}
    rules |= {it.where.source for each in plan.cases for it in each.numerics}
    matrices |= {each for each in rules if each.endswith((".yaml", ".yml"))}
    files = {*(project.root / name for name in plan.imported), *map(project.locate, matrices)}
    resolved = {id(each.resolved): each.resolved for each in plan.cases if each.status.active}.values()
    libraries = {file for each in resolved for file in each.files}
    commit = _git(project.root, "rev-parse", "--verify", "HEAD")
    changes = commit and _git(project.root, "diff", "--no-ext-diff", "--full-index", "HEAD")
    sources, built = _digests(project, {*files, *map(Path, libraries)})
    return TestedCode(datetime.now(UTC), commit, changes and digest([changes]), sources, built)


def tested_at_end(
    project: Project, plan: Plan, python_path: Iterable[Path], inventory: Inventory, started: float
) -> TestedCode:
    """Records what the workers had loaded by the end, including what a kernel imports only as it runs.

    The project's own code lies under its rootdir, pytest's `pythonpath` or its repository. A file that was
    written after the run had `started` is left out, since a kernel or a test has generated it.
    """
    repository = _git(project.root, "rev-parse", "--show-toplevel")
    roots = [project.root, *(each.resolve() for each in python_path), *[Path(repository)] * bool(repository)]
    files = {each for each in inventory.files if _is_own(each, roots) and _is_older(each, started)}
    packages = {
        name: f"{version or 'no version'} ({_package_digest(place)})"
        for name, (place, version) in sorted(inventory.packages.items())
        if not _is_own(place, roots) and (place.is_dir() or _is_older(place, started))
    }
    sources, built = _digests(project, {*files, *(project.root / each for each in plan.imported)})
    return TestedCode(files=sources, built=built, packages=packages)


def _is_own(path: Path, roots: Iterable[Path]) -> bool:
    """Whether a file is the project's own code, and not in a virtual environment or cache under it."""
    environment = Path(sys.prefix)
    return not is_installed(str(path)) and any(
        path.is_relative_to(root)
        and not (root in environment.parents and path.is_relative_to(environment))
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
        for root in roots
    )


def _is_older(path: Path, moment: float) -> bool:
    return path.exists() and path.stat().st_mtime <= moment


def _digests(project: Project, paths: Iterable[Path]) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the digests of the source files, and those of built files: binaries, or what git ignores."""
    named = {os.path.relpath(path, project.root): path for path in paths if path.is_file()}
    top = _git(project.root, "rev-parse", "--show-toplevel")
    inside = "\0".join(name for name, path in named.items() if top and path.resolve().is_relative_to(top))
    ignored = _git(project.root, "check-ignore", "--no-index", "-z", "--stdin", given=inside).split("\0")
    sources: dict[str, str] = {}
    built: dict[str, str] = {}
    for name, path in sorted(named.items()):
        digests = sources if path.suffix in _SOURCES and name not in ignored else built
        digests[name if Path(shown := project.show(path)).is_absolute() else shown] = _file_digest(path)
    return sources, built


def _package_digest(place: Path) -> str:
    """Digests a package's Python files and its binaries' sizes: a rebuild may keep its version number."""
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
    """Runs git and returns its output, which is empty outside a repository or if git isn't installed."""
    with suppress(OSError):
        command = ["git", "--no-optional-locks", *arguments]
        done = subprocess.run(command, cwd=root, input=os.fsencode(given), capture_output=True, check=False)
        return os.fsdecode(done.stdout).rstrip("\n")
    return ""
