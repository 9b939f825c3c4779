"""Notices two OpenMP runtimes in one process."""

import re
from collections.abc import Sequence
from pathlib import Path

from opmatrix.base.process.recorder import Loaded

_OPENMP = re.compile(r"lib(gomp|iomp5|omp)\d*[.-]")


def two_openmp_runtimes(loaded: Sequence[Loaded]) -> str:
    runtimes = [each for each in loaded if _OPENMP.match(Path(each.path).name)]
    if len(runtimes) < 2:
        return ""
    each_one = "; and ".join(f"{each.path}, {each.origin(loaded)}" for each in runtimes)
    return (
        f"two OpenMP runtimes in one process, which can hang it or slow it down: {each_one}. Give each "
        "library a target of its own, or make them share one (MKL_THREADING_LAYER=GNU for MKL)"
    )
