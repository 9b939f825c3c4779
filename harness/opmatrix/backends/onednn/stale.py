"""Finds the copies of oneDNN that are older than version 3, which a program may load by mistake."""

import functools
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from opmatrix.toolkit import START_SECONDS, Loaded, NativeLibrary, Worker, WorkerError

ONEDNN = NativeLibrary(
    "oneDNN", "dnnl", (3,), ("onednn-cpu-gomp", "onednn-cpu-iomp", "onednn-cpu-tbb", "onednn-cpu", "onednn")
)


def is_onednn(path: str) -> bool:
    return bool(re.match(r"lib(dnnl|mkldnn)[.-]", Path(path).name))


@functools.cache
def probed(path: str) -> tuple[str, str]:
    """Return the file that this name loads, and its version. The version is empty if it doesn't load."""
    probe = Worker("opmatrix.backends.onednn.probe", environment={"LD_PRELOAD": ""})
    with probe, suppress(WorkerError):
        file, version = probe.call("onednn", path, timeout=START_SECONDS)
        return file, version
    return path, ""


def loaded_copies(loaded: Sequence[Loaded]) -> list[str]:
    """Describe each stale copy that a worker has loaded, with the remedy."""
    causes = []
    for each in (each for each in loaded if is_onednn(each.path) and _is_stale(each.path)):
        file, version = probed(each.path)
        paths = (copy.path for copy in ONEDNN.copies())
        wanted = next((path for path in paths if probed(path)[1] and not _is_stale(path)), "")
        shadowed = f"It shadows {probed(wanted)[1]} at {wanted}; load that" if wanted else "Load oneDNN 3"
        causes.append(
            f"stale oneDNN: {file} is version {version}, {each.origin(loaded)}. "
            f"{shadowed} by its path, and keep the old one out of LD_PRELOAD and LD_LIBRARY_PATH"
        )
    return causes


def unused_copies() -> list[str]:
    """Describe each stale copy that a program could get by loading oneDNN by name."""
    stale = [(copy, *probed(copy.path)) for copy in ONEDNN.copies() if _is_stale(copy.path)]
    return [
        f"a stale oneDNN {version} is at {file}, from {copy.source}; code that loads it by name may get it"
        for copy, file, version in stale
    ]


def _is_stale(path: str) -> bool:
    return probed(path)[1].startswith(("0.", "1.", "2."))
