"""Caches TVM's versions and the path of its runtime, so that a run need not import TVM to learn them."""

import functools
from pathlib import Path
from typing import NamedTuple

from opmatrix.backends.tvm.reuse.kernels import answer


class TvmFacts(NamedTuple):
    versions: dict[str, str]
    runtime: Path
    """The library that compiled kernels call."""


@functools.cache
def tvm_facts() -> TvmFacts:
    return answer("facts", _ask)


def _ask() -> TvmFacts:
    from opmatrix.backends.tvm import tir
    from opmatrix.backends.tvm.toolchain.probe import runtime_library

    return TvmFacts(tir.versions(), runtime_library())
