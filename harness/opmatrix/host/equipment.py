"""Finds GPUs, libraries and tools, without loading any of them."""

import csv
import ctypes.util
import importlib.metadata
import re
import subprocess
from contextlib import suppress
from itertools import takewhile

from opmatrix.host.model import Gpu

NVIDIA_SMI = ("nvidia-smi", "--query-gpu=uuid,name,compute_cap,memory.total", "--format=csv,noheader,nounits")
_DISTRIBUTIONS = {
    "numpy": ("numpy",),
    "mkl": ("mkl",),
    "onednn": ("onednn-cpu-gomp", "onednn-cpu-iomp", "onednn-cpu-tbb", "onednn-cpu", "onednn"),
    "pyopencl": ("pyopencl",),
}
_SYSTEM_LIBRARIES = {"mkl": "mkl_rt", "onednn": "dnnl"}
_TOOLS = {"nvcc": r"release (\S+),", "qemu-aarch64": r"version (\S+)"}


def output_of(*command: str) -> str:
    """What a command prints; nothing if it is missing, fails or hangs."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout
    return ""


def nvidia_gpus(listing: str, visible: str | None) -> tuple[Gpu, ...]:
    """The GPUs in the output of `NVIDIA_SMI` that `CUDA_VISIBLE_DEVICES` leaves visible."""
    rows = [row for row in csv.reader(listing.splitlines(), skipinitialspace=True) if len(row) == 4]
    if visible is not None:
        chosen = (
            [
                row
                for index, row in enumerate(rows)
                if word and (word == str(index) or row[0].startswith(word))
            ]
            for word in map(str.strip, visible.split(","))
        )
        rows = [matches[0] for matches in takewhile(bool, chosen)]  # CUDA stops at the first bad entry
    return tuple(
        Gpu("cuda", name, f"sm_{capability.replace('.', '')}", int(mib) << 20 if mib.isdigit() else 0)
        for _, name, capability, mib in rows
    )


def libraries() -> dict[str, str]:
    found: dict[str, str] = {}
    for name, distributions in _DISTRIBUTIONS.items():
        for distribution in distributions:
            with suppress(importlib.metadata.PackageNotFoundError):
                found.setdefault(name, importlib.metadata.version(distribution))
    for name, library in _SYSTEM_LIBRARIES.items():
        if name not in found and (file := ctypes.util.find_library(library)):
            found[name] = file
    for tool, pattern in _TOOLS.items():
        if match := re.search(pattern, output_of(tool, "--version")):
            found[tool] = match[1]
    return found
