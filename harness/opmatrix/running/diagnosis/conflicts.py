"""Names the libraries that shouldn't be in one process, or in any."""

import re
from collections.abc import Sequence
from pathlib import Path

from opmatrix.api.copies import find_copies
from opmatrix.base.process.recorder import Loaded
from opmatrix.running.diagnosis.versions import is_onednn, onednn_at

_OPENMP = re.compile(r"lib(gomp|iomp5|omp)\d*[.-]")


def two_openmp_runtimes(loaded: Sequence[Loaded]) -> str:
    runtimes = [each for each in loaded if _OPENMP.match(Path(each.path).name)]
    if len(runtimes) < 2:
        return ""
    each_one = "; and ".join(f"{each.path}, {_origin(each, loaded)}" for each in runtimes)
    return (
        f"two OpenMP runtimes in one process, which can hang it or slow it down: {each_one}. Give each "
        "library a target of its own, or make them share one (MKL_THREADING_LAYER=GNU for MKL)"
    )


def stale_onednn(loaded: Sequence[Loaded]) -> str:
    for each in loaded:
        if is_onednn(each.path) and _is_stale(each.path):
            file, version = onednn_at(each.path)
            wanted = next((copy.path for copy in find_copies("onednn") if _is_current(copy.path)), "")
            shadowed = (
                f"It shadows {onednn_at(wanted)[1]} at {wanted}; load that" if wanted else "Load oneDNN 3"
            )
            return (
                f"stale oneDNN: {file} is version {version}, {_origin(each, loaded)}. "
                f"{shadowed} by its path, and keep the old one out of LD_PRELOAD and LD_LIBRARY_PATH"
            )
    return ""


def unused_stale_onednn() -> list[str]:
    """The old copies that a program gets which loads oneDNN by name."""
    stale = [(copy, *onednn_at(copy.path)) for copy in find_copies("onednn") if _is_stale(copy.path)]
    return [
        f"a stale oneDNN {version} is at {file}, from {copy.source}; code that loads it by name may get it"
        for copy, file, version in stale
    ]


def _is_stale(path: str) -> bool:
    return onednn_at(path)[1].startswith(("0.", "1.", "2."))


def _is_current(path: str) -> bool:
    return bool(onednn_at(path)[1]) and not _is_stale(path)


def _origin(library: Loaded, loaded: Sequence[Loaded]) -> str:
    """Back to the line of Python or the extension module that began it."""
    askers = {each.path: each.by for each in loaded}
    chain = [library.by]
    while (asker := askers.pop(chain[-1], "")) and "python" not in Path(asker).name.removeprefix("lib")[:6]:
        chain.append(asker)
    names = [Path(each).name if ".so" in Path(each).name else each for each in chain if each]
    return f"loaded by {' for '.join(names)}" if names else "loaded by Python itself"
