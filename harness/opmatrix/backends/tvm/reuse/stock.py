"""Decides whether a process is stock: made only of unmodified released wheels and opmatrix's own kernels.

That code is known to depend on nothing that the cache's key leaves out. Any other code, which is called an
outsider here, may read a file or a variable, or change what TVM does with the next kernel.
"""

import importlib.metadata
import importlib.util
import os
import re
import site
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from opmatrix.backends.tvm.reuse import loaded
from opmatrix.backends.tvm.reuse.wheels import TVM_RELEASES, InstalledWheels, fingerprint
from opmatrix.backends.tvm.toolchain.files import code_under, package_folders
from opmatrix.toolkit import HARNESS, bundled, foreign_modules, untimed

# These variables bring in files that no key covers: libraries for any target, and headers for CUDA.
_FOR_THE_LOADER = ("LD_PRELOAD", "LD_AUDIT")
_FOR_NVCC = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH")
# The start-up hooks of setuptools, virtualenv, coverage and Debian are common, and leave TVM alone.
_HARMLESS_LINE = re.compile(r"import (__editable___\w+_finder); \1\.install\(\)|import _virtualenv")
_HARMLESS_MODULE = re.compile(r".*/(__editable___\w+_finder|_virtualenv)\.py")
_HARMLESS_PTH = re.compile(r"(distutils-precedence|a1_coverage|pytest-cov|.*-nspkg)\.pth")
_IN_DEBIANS_HOOK = {"apport_python_hook", "ImportError", "install"}


class OutsiderWatch:
    """Looks for outsiders: once in the installation, and then in each file that the process loads."""

    def __init__(self, digest: Callable[[str], str]) -> None:
        self._digest = digest
        self._wheels = InstalledWheels()
        self._outsider = ""
        self._state: object = None
        self._cleared: set[str] = set()

    def first(self, kind: str) -> str:
        """Name an outsider that may take part in a compile for this kind of target, or return ""."""
        if modules := foreign_modules():
            return f"the project's module {min(modules)}"
        for name in (*_FOR_THE_LOADER, *(_FOR_NVCC if kind == "cuda" else ())):
            if os.environ.get(name):
                return name
        if not self._outsider and self._state != (state := (len(sys.modules), loaded.library_files())):
            with untimed():
                self._outsider = self._in_installation or next(self._in_loaded_files(), "")
            self._state = state
        return self._outsider

    @cached_property
    def _in_installation(self) -> str:
        for folder in package_folders("tvm"):
            digests = {path: self._digest(path) for path in code_under(folder)}
            if fingerprint(digests, folder) not in TVM_RELEASES:
                return f"the TVM in {folder}, which is not a release that opmatrix knows"
            self._cleared |= {*digests, *map(os.path.realpath, (each for each in digests if ".so" in each))}
        for plugin in importlib.metadata.entry_points(group="tvm.backends"):
            return f"TVM's plugin {plugin.value}"
        return next(self._startup_hooks(), "")

    def _startup_hooks(self) -> Iterator[str]:
        """Yield Python's start-up hooks. Even one that did nothing counts, as it may act next time."""
        for name in ("sitecustomize", "usercustomize"):
            spec = importlib.util.find_spec(name)
            if spec and spec.origin:
                if not _is_debians_hook(Path(spec.origin)):
                    yield spec.origin
                self._cleared.add(spec.origin)
        folders = [*site.getsitepackages(), *[site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)]
        for file in (each for folder in folders for each in sorted(Path(folder).glob("*.pth"))):
            if _HARMLESS_PTH.fullmatch(file.name) and self._is_released(str(file)):
                continue
            lines = file.read_text("utf-8-sig", "replace").splitlines() if os.access(file, os.R_OK) else []
            run = (each.strip() for each in lines if each.startswith(("import ", "import\t")))
            if not all(map(_HARMLESS_LINE.fullmatch, run)):
                yield str(file)

    def _in_loaded_files(self) -> Iterator[str]:
        """Yield the loaded outsiders. System libraries don't count, as `Compiler.witness` covers them."""
        libraries = {each for each in loaded.library_files() if Path(each).name.startswith("libtvm")}
        for path in sorted((loaded.module_files() | libraries) - self._cleared):
            if not (self._is_ours(path) or _HARMLESS_MODULE.fullmatch(path) or self._is_released(path)):
                yield path
            self._cleared.add(path)

    def _is_ours(self, path: str) -> bool:
        """Whether a file is opmatrix's own. In a checkout, `ops/` may hold a user's new or edited kernels."""
        real, ops = os.path.realpath(path), f"{bundled('ops')}/"
        if real.startswith(ops):
            return f"{self._digest(path)}  {real.removeprefix(ops)}" in self._bundled_checksums
        return path.startswith(HARNESS) or real == str(bundled("matrices") / "__init__.py")

    def _is_released(self, path: str) -> bool:
        return self._wheels.has(path, self._digest(path))

    @cached_property
    def _bundled_checksums(self) -> set[str]:
        return set(Path(__file__).with_name("bundled.sha256").read_text().splitlines())


def _is_debians_hook(file: Path) -> bool:
    try:
        return set(compile(file.read_bytes(), file, "exec").co_names) <= _IN_DEBIANS_HOOK
    except (OSError, SyntaxError, ValueError):
        return False
