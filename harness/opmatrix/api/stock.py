"""Decides whether a process is stock: made only of unmodified released wheels and opmatrix's own kernels.

That code is known to depend on nothing that a cache's key leaves out. Any other code, which is called an
outsider here, may read a file or a variable, or change what a library does next.
"""

import importlib.util
import os
import re
import site
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from opmatrix.api.registry import foreign_modules
from opmatrix.base.cache.wheels import InstalledWheels
from opmatrix.base.process.clock import untimed
from opmatrix.base.process.inventory import module_files
from opmatrix.base.project import HARNESS, bundled

_FOR_THE_LOADER = ("LD_PRELOAD", "LD_AUDIT")
"""These variables bring in libraries that no key covers."""
# The start-up hooks of setuptools, virtualenv, coverage and Debian are common, and patch no library.
_HARMLESS_LINE = re.compile(r"import (__editable___\w+_finder); \1\.install\(\)|import _virtualenv")
_HARMLESS_MODULE = re.compile(r".*/(__editable___\w+_finder|_virtualenv)\.py")
_HARMLESS_PTH = re.compile(r"(distutils-precedence|a1_coverage|pytest-cov|.*-nspkg)\.pth")
_IN_DEBIANS_HOOK = {"apport_python_hook", "ImportError", "install"}


class OutsiderWatch:
    """Looks for outsiders: once in the installation, and then in each file that the process loads."""

    def __init__(self, digest: Callable[[str], str]) -> None:
        self.digest = digest
        self.cleared: set[str] = set()
        """The files that need no further look."""
        self._wheels = InstalledWheels()
        self._outsider = ""
        self._state: object = None

    def first(self, variables: Iterable[str] = ()) -> str:
        """Name an outsider, or return "". Each of `variables` counts as one if it is set."""
        if modules := foreign_modules():
            return f"the project's module {min(modules)}"
        for name in (*_FOR_THE_LOADER, *variables):
            if os.environ.get(name):
                return name
        if not self._outsider and self._state != (state := (len(sys.modules), self.libraries())):
            with untimed():
                installed = next(self.in_installation(), "") if self._state is None else ""
                self._outsider = installed or next(self._in_loaded_files(), "")
            self._state = state
        return self._outsider

    def libraries(self) -> set[str]:
        """Return the loaded shared libraries that must come from a release, as the modules must."""
        return set()

    def in_installation(self) -> Iterator[str]:
        """Yield Python's start-up hooks. Even one that did nothing counts, as it may act next time."""
        for name in ("sitecustomize", "usercustomize"):
            spec = importlib.util.find_spec(name)
            if spec and spec.origin:
                if not _is_debians_hook(Path(spec.origin)):
                    yield spec.origin
                self.cleared.add(spec.origin)
        folders = [*site.getsitepackages(), *[site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)]
        for file in (each for folder in folders for each in sorted(Path(folder).glob("*.pth"))):
            if _HARMLESS_PTH.fullmatch(file.name) and self._is_released(str(file)):
                continue
            lines = file.read_text("utf-8-sig", "replace").splitlines() if os.access(file, os.R_OK) else []
            run = (each.strip() for each in lines if each.startswith(("import ", "import\t")))
            if not all(map(_HARMLESS_LINE.fullmatch, run)):
                yield str(file)

    def _in_loaded_files(self) -> Iterator[str]:
        for path in sorted((module_files() | self.libraries()) - self.cleared):
            if not (self._is_ours(path) or _HARMLESS_MODULE.fullmatch(path) or self._is_released(path)):
                yield path
            self.cleared.add(path)

    def _is_ours(self, path: str) -> bool:
        """Whether a file is opmatrix's own. In a checkout, `ops/` may hold a user's new or edited kernels."""
        real, ops = os.path.realpath(path), f"{bundled('ops')}/"
        if real.startswith(ops):
            return f"{self.digest(path)}  {real.removeprefix(ops)}" in self._bundled_checksums
        return path.startswith(HARNESS) or real == str(bundled("matrices") / "__init__.py")

    def _is_released(self, path: str) -> bool:
        return self._wheels.has(path, self.digest(path))

    @cached_property
    def _bundled_checksums(self) -> set[str]:
        return set(Path(__file__).with_name("bundled.sha256").read_text().splitlines())


def _is_debians_hook(file: Path) -> bool:
    try:
        return set(compile(file.read_bytes(), file, "exec").co_names) <= _IN_DEBIANS_HOOK
    except (OSError, SyntaxError, ValueError):
        return False
