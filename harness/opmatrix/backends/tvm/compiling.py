"""The base class and helpers of the sessions that compile with TVM."""

import hashlib
from collections.abc import Collection, Mapping
from typing import Any

from opmatrix import Resolved, Session
from opmatrix.backends.tvm import object_file
from opmatrix.backends.tvm.reuse import kernels
from opmatrix.backends.tvm.reuse.facts import tvm_facts


class CompilingSession(Session):
    conditions: Collection[str] = ()

    def __init__(self, resolved: Resolved) -> None:
        self.resolved = resolved

    def libraries(self) -> Mapping[str, str]:
        return tvm_facts().versions

    def expect_import(self) -> None:
        kernels.fix_compiler()


def object_digest(executable: Any) -> str:
    """Return a digest of the host's machine code, without its debug information."""
    from opmatrix.backends.tvm import tir

    return object_file.digest(tir.object_code(executable))


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
