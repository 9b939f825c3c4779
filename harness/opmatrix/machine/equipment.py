"""Finds libraries and tools, without loading any of them."""

import functools
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from opmatrix.api.copies import files_of, preferred_copy
from opmatrix.machine.cpus import FEATURES


def output_of(*command: str) -> str:
    """What a command prints; nothing if it is missing, fails or hangs."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout
    return ""


def libraries() -> dict[str, str]:
    found: dict[str, str] = {}
    for name in ("numpy", "pyopencl"):
        with suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    found |= {name: copy.label for name in ("mkl", "onednn") if (copy := preferred_copy(name))}
    if drivers := _opencl_drivers():
        found["opencl"] = ", ".join(drivers)
    tools = {"nvcc": find_nvcc()} | {f"qemu-{arch}": shutil.which(f"qemu-{arch}") for arch in FEATURES}
    return found | {name: version_of(path) for name, path in tools.items() if path}


@functools.cache
def version_of(tool: str) -> str:
    """A broken one is an error once a target needs it."""
    match = re.search(r"(?:release|version) (\d[\d.]*)", output_of(tool, "--version"))
    return match[1] if match else "broken"


def find_nvcc() -> str | None:
    """The one on PATH, or else the one from NVIDIA's wheel."""
    return shutil.which("nvcc") or next(map(str, files_of(["nvidia-cuda-nvcc"], "nvcc")), None)


def _opencl_drivers() -> list[str]:
    """The names of the files by which OpenCL's loaders find their drivers."""
    if sys.platform == "darwin":
        return ["apple"]
    chosen = os.environ.get("OCL_ICD_VENDORS")
    places = [Path(chosen)] if chosen else [Path(root, "etc/OpenCL/vendors") for root in ("/", sys.prefix)]
    files = [file for place in places for file in ([place] if place.is_file() else place.glob("*.icd"))]
    named = filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep))
    return sorted({file.stem for file in (*files, *map(Path, named))})
