"""Identifies the compiler in this process, so that a cache entry is used only by the same compiler.

In a stock process (see `stock`), the key holds what can be known without importing TVM. Other loaded files,
such as the C++ library, are known only after a compile. So each entry also names a list of those files,
called its witness. The entry is used only if they are unchanged and would still be the ones loaded.
"""

import functools
import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from importlib.machinery import EXTENSION_SUFFIXES

from opmatrix.backends.tvm.reuse import loaded
from opmatrix.backends.tvm.reuse.stock import TvmWatch
from opmatrix.backends.tvm.toolchain.files import tvm_files
from opmatrix.toolkit import (
    HARNESS,
    Store,
    bundled,
    code_under,
    digest,
    first_changed,
    key_of,
    module_files,
    untimed,
)

_READ_BY_COMPILERS = re.compile(r"(TVM|LLVM|NVCC|LD)_.*|CUDA_(PATH|HOME)|CC|CXX|CPATH|CPLUS_INCLUDE_PATH")
_CHANGES_NO_CODE = re.compile(
    r"TVM_(NUM_THREADS|BIND_THREADS|THREAD_POOL_SPIN_COUNT|CUDA_NVCC_NO_FAST_MATH)|LD_DEBUG.*"
)
"""These variables stay out of the key. The harness sets them, from the number of workers or the target."""
_PYTHON_EXTENSIONS = tuple(each for each in EXTENSION_SUFFIXES if each != ".so")


class Unsure(Exception):
    """A kernel can't be cached, because what it was compiled from isn't known."""


class Compiler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._digest = functools.cache(lambda path: digest(path, store))
        self.outsider = TvmWatch(self._digest).first_for
        self._unchanged: dict[str, bool] = {}
        self._listed: dict[tuple[object, ...], str] = {}

    def key(self, tools: Iterable[str]) -> str:
        """Identify a stock process's compiler. `tools` are the files of the programs that it starts."""
        return key_of(self._identity[1], self._digests(tools), compiler_variables(os.environ))

    def translator_key(self, tools: Iterable[str]) -> str:
        """Identify what turns lowered code into machine code: the loaded libraries, `tools` and opmatrix."""
        libraries = (each for each in loaded.library_files() if not each.endswith(_PYTHON_EXTENSIONS))
        files = [*tools, *libraries, *self._own_translators]
        if changed := first_changed(files):
            raise Unsure(f"{changed} changed during the run")
        return key_of(self._digests(files), compiler_variables(os.environ))

    def witness(self, tools: Iterable[str]) -> str:
        """Store the list of the other files that a compile has loaded, and return the key of that list."""
        libraries = frozenset(loaded.library_files())
        state = len(sys.modules), libraries
        named = self._identity[0]
        others = set() if state in self._listed else (module_files() | libraries) - named
        # A loaded library can't change, so it is checked once. The tools are read anew for every compile.
        if changed := first_changed([*tools, *others, *(named if others else ())]):
            raise Unsure(f"{changed} changed during the run")
        if state not in self._listed:
            self._listed[state] = json.dumps(self._present(others, loaded.packages()), sort_keys=True)
        key = key_of(listing := self._listed[state])
        if self._store.get(key) is None:
            self._store.put(key, listing.encode())
        return key

    def vouches(self, witness: str) -> bool:
        """Whether the files that a witness lists are unchanged, and would still be the ones loaded."""
        if (listing := self._store.get(witness)) and witness not in self._unchanged:
            with untimed():
                past = json.loads(listing)
                self._unchanged[witness] = past == self._present(*past)
        return self._unchanged.get(witness, False)

    @functools.cached_property
    def _identity(self) -> tuple[frozenset[str], str]:
        """The files of TVM and of the bundled kernels, and a digest of them and of this Python."""
        with untimed():
            files = [*tvm_files(), *code_under(str(bundled("ops")))]
            python = sys.version, sys.prefix, platform.machine(), HARNESS
            return frozenset(files), key_of(self._digests(files), python)

    @functools.cached_property
    def _own_translators(self) -> list[str]:
        return code_under(f"{HARNESS}backends/tvm")

    def _present(self, files: Iterable[str], packages: Iterable[str]) -> list[object]:
        return [self._digests(files), {name: loaded.origin(name) for name in packages}]

    def _digests(self, paths: Iterable[str]) -> dict[str, str]:
        return {path: self._digest(path) for path in paths}


def compiler_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment variables that a released TVM, LLVM, nvcc or linker reads as it compiles."""
    return {
        name: environment[name]
        for name in environment
        if _READ_BY_COMPILERS.fullmatch(name) and not _CHANGES_NO_CODE.fullmatch(name)
    }
