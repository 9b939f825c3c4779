"""What a backend needs to know of TVM in a run that doesn't import it."""

import functools
from pathlib import Path
from typing import NamedTuple

from opmatrix.backends.tvm.reuse.kernels import answer


class Facts(NamedTuple):
    versions: dict[str, str]
    runtime: Path
    """The library that compiled kernels call."""


@functools.cache
def tvm_facts() -> Facts:
    return answer("facts", _ask)


def _ask() -> Facts:
    from opmatrix.backends.tvm import tir
    from opmatrix.backends.tvm.toolchain.probe import runtime_library

    return Facts(tir.versions(), runtime_library())
