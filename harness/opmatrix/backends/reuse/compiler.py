"""What identifies the compiler in this process, so that an entry is used only by one that is the same.

The key has what can be known without importing TVM. What else was loaded, such as the LLVM that a fork
links, shows only after a compile. So an entry names a list of those files, which must be unchanged
and still be the ones that would be loaded.
"""

import functools
import importlib.metadata
import json
import os
import platform
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from opmatrix.api.registry import REGISTRY
from opmatrix.backends.reuse import loaded
from opmatrix.cache.digests import digest
from opmatrix.cache.store import Store, key_of
from opmatrix.process.clock import untimed
from opmatrix.project import bundled
from opmatrix.toolchain.files import code_under, tvm_files

_READ_BY_COMPILERS = re.compile(r"(TVM|LLVM|NVCC|LD)_.*|CUDA_(PATH|HOME)|CC|CXX|CPATH|CPLUS_INCLUDE_PATH")
_CHANGES_NO_CODE = re.compile(
    r"TVM_(NUM_THREADS|BIND_THREADS|THREAD_POOL_SPIN_COUNT|CUDA_NVCC_NO_FAST_MATH)|LD_DEBUG.*"
)
"""The harness sets these: by the number of workers, or from the target."""
_HARNESS = f"{Path(__file__).parents[2]}/"


class Unsure(Exception):
    """What a kernel was compiled from isn't known, so it isn't kept."""


class Compiler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._digest = functools.cache(lambda path: digest(path, store))
        self._identities: dict[tuple[object, ...], tuple[frozenset[str], str]] = {}
        self._unchanged: dict[str, bool] = {}
        self._listed: dict[tuple[object, ...], str] = {}

    def key(self, tools: Iterable[str]) -> str:
        """`tools` are the files of the programs that it starts."""
        named, identity = self._identity()
        own = loaded.startup_hooks()
        if REGISTRY.project_modules:
            others = loaded.module_files() - named
            own |= {each for each in others if not (loaded.is_installed(each) or each.startswith(_HARNESS))}
        mentioned = set().union(*map(_quoted_words, own))
        environment = {
            name: os.environ[name]
            for name in os.environ
            if name in mentioned
            or (_READ_BY_COMPILERS.fullmatch(name) and not _CHANGES_NO_CODE.fullmatch(name))
        }
        return key_of(identity, sorted(REGISTRY.project_modules), self._digests([*own, *tools]), environment)

    def witness(self, tools: Iterable[str]) -> str:
        """After a compile: stores the list of the other files that are loaded, and gives its key."""
        libraries = frozenset(loaded.library_files())
        state = len(sys.modules), libraries
        named = self._identity()[0]
        others = set() if state in self._listed else (loaded.module_files() | libraries) - named
        # A library that is loaded stays as it was, but a program is read each time that it starts.
        if changed := loaded.first_changed([*tools, *others, *(named if others else ())]):
            raise Unsure(f"{changed} changed during the run")
        if state not in self._listed:
            self._listed[state] = json.dumps(self._present(others, loaded.packages()), sort_keys=True)
        key = key_of(listing := self._listed[state])
        if self._store.get(key) is None:
            self._store.put(key, listing.encode())
        return key

    def vouches(self, witness: str) -> bool:
        if (listing := self._store.get(witness)) and witness not in self._unchanged:
            with untimed():
                past = json.loads(listing)
                self._unchanged[witness] = past == self._present(*past)
        return self._unchanged.get(witness, False)

    def _identity(self) -> tuple[frozenset[str], str]:
        """A project's file may choose another TVM, until one is imported."""
        choice = *sys.path, os.environ.get("TVM_LIBRARY_PATH"), len(REGISTRY.project_modules)
        if choice not in self._identities:
            with untimed():
                files = [*tvm_files(), *code_under(str(bundled("ops")))]
                plugins = sorted(each.value for each in importlib.metadata.entry_points(group="tvm.backends"))
                python = sys.version, sys.prefix, platform.machine(), _HARNESS
                self._identities[choice] = frozenset(files), key_of(self._digests(files), plugins, python)
        return self._identities[choice]

    def _present(self, files: Iterable[str], packages: Iterable[str]) -> list[object]:
        return [self._digests(files), {name: loaded.origin(name) for name in packages}]

    def _digests(self, paths: Iterable[str]) -> dict[str, str]:
        return {path: self._digest(path) for path in paths}


@functools.cache
def _quoted_words(path: str) -> frozenset[str]:
    """Among them are the variables that a file reads from the environment."""
    try:
        return frozenset(map(bytes.decode, re.findall(rb"""["'](\w+)(?=["'])""", Path(path).read_bytes())))
    except OSError:
        return frozenset()
