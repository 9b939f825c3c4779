"""Remembers in the cache which outputs have passed, so that the same bits need no new reference.

A verdict follows from the reference, the oracle's code, the inputs and the outputs. In a stock process (see
`api/stock.py`), the first three depend only on what an entry's key holds. A project's own reference may read
anything, so nothing is looked up or stored once the oracle has imported any of the project's code.

Only outputs that were right without any numerics or known failure are remembered. They are right whatever
kernel gives them, and whatever a matrix declares.
"""

import functools
import hashlib
import importlib.metadata
import sys
from collections.abc import Sequence

import numpy as np

from opmatrix.api.arrays import Array, bits
from opmatrix.api.stock import OutsiderWatch
from opmatrix.base.cache.digests import code_under, digest, first_changed
from opmatrix.base.cache.store import Store, key_of
from opmatrix.base.process.inventory import module_files
from opmatrix.base.project import HARNESS, bundled
from opmatrix.machine.detect import detect_cpu
from opmatrix.oracle.trial import Draft, Launches

_LIBRARIES = ("numpy", "ml_dtypes", "pydantic")
_MOST_REMEMBERED = 512
"""How many marks a workload's entry holds. A kernel whose results vary would add new ones in every run."""


class _OracleCode:
    """Identifies the code that makes this process's inputs and references."""

    def __init__(self) -> None:
        self.store = Store()
        self._watch = OutsiderWatch(functools.cache(lambda path: digest(path, self.store)))
        self._modules, self._changed = 0, False

    def key(self) -> str:
        """Return a digest of the code, or "" if a verdict may depend on more than that."""
        if not self.store.limit or self._watch.first():
            return ""
        key = self._digest
        if self._modules != len(sys.modules):
            self._modules = len(sys.modules)
            self._changed |= bool(first_changed(module_files()))
        return "" if self._changed else key

    @functools.cached_property
    def _digest(self) -> str:
        files = code_under(HARNESS, str(bundled("ops")))
        self._changed = bool(first_changed(files))
        records = [importlib.metadata.distribution(each).read_text("RECORD") for each in _LIBRARIES]
        cpu = detect_cpu()  # NumPy chooses its code by the CPU, and CI may restore a cache on another one
        return key_of(
            [*map(self._watch.digest, files)], files, records, sys.version, cpu.name, sorted(cpu.features)
        )


_code = functools.cache(_OracleCode)


class PassedOutputs:
    """One workload's marks. A mark is the digest of a right output, or the name of a check that
    `make_drafts` has proven.

    `workload` is all that the trials depend on besides code. Without it, nothing is looked up or stored.
    """

    def __init__(self, *workload: object) -> None:
        self._key = (code := _code().key() if workload else "") and key_of("passed outputs", code, workload)
        self._stored = (_code().store.get(self._key) or b"").decode().split() if self._key else []
        self._seen: dict[str, None] = {}

    def mark(self, launches: Launches, outputs: Sequence[Array]) -> str:
        """Return a digest of these outputs as answers to a draft, or "" if they can't be remembered."""
        if not (self._key and isinstance(launches, Draft) and launches.name):
            return ""
        marked = hashlib.sha256(launches.name.encode())
        for each in outputs:
            marked.update(np.ascontiguousarray(bits(each)).data)
        return marked.hexdigest()

    def __contains__(self, mark: str) -> bool:
        return mark in self._stored

    def add(self, mark: str) -> None:
        self._seen[mark] = None

    def save(self) -> None:
        """Store the new digests, unless other code has been imported meanwhile."""
        if self._key and self._seen.keys() - self._stored and _code().key():
            self._stored = list(dict.fromkeys([*self._seen, *self._stored]))[:_MOST_REMEMBERED]
            _code().store.put(self._key, " ".join(self._stored).encode())
