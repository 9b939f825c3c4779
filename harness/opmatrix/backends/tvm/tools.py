"""Finds TVM and the tools that its targets need on this machine, without loading any of them."""

import importlib.metadata
import os
import re
import shutil
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from opmatrix import Host, InputError
from opmatrix.backends.tvm.toolchain.files import tvm_files
from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.toolkit import CUDA_DRIVER, FEATURES, files_of, known_features, output_of, usable, version_of

TVM_CUDART = "tvm-cudart"
"""The key in `Host.libraries` for the major version of the CUDA runtime that TVM was linked to."""


def tvm_versions(toolchain: Toolchain) -> dict[str, str]:
    """Return TVM's and LLVM's versions. A broken TVM is listed as such, and fails once it is needed."""
    if not toolchain.installed:
        return {}
    try:
        description = toolchain.description
    except InputError as error:
        return {"tvm": f"broken ({error})"}
    return {"tvm": description.tvm} | ({"llvm": description.llvm} if description.llvm else {})


def with_tools(host: Host, toolchain: Toolchain) -> Host:
    """Add nvcc, OpenCL and QEMU to this machine's description, and the CPU features that only LLVM sees."""
    nvcc = find_nvcc()
    programs = {"nvcc": nvcc} | {f"qemu-{arch}": shutil.which(f"qemu-{arch}") for arch in FEATURES}
    found = _opencl() | {name: version_of(path) for name, path in programs.items() if path}
    found |= _cuda_runtime() if CUDA_DRIVER in host.libraries else {}
    archs = re.findall(r"(?m)^sm_\d+$", output_of(nvcc, "--list-gpu-code")) if nvcc else ()
    host = replace(host, libraries=host.libraries | found, nvcc_archs=tuple(archs))
    if "llvm" not in host.libraries:
        return host
    seen = known_features(host.arch, toolchain.description.host_features)
    unlisted = {each.name for each in FEATURES.get(host.arch, ()) if each.unlisted} & seen
    features = usable(host.arch, {*host.features, *unlisted})
    return replace(host, features=features, llvm_cpu=toolchain.description.host_cpu)


def find_nvcc() -> str | None:
    """Return the nvcc on PATH, or else the one from NVIDIA's wheel."""
    return shutil.which("nvcc") or next(map(str, files_of(["nvidia-cuda-nvcc"], "nvcc")), None)


def release(text: str) -> tuple[int, ...]:
    """Return a version's major and minor numbers. A word such as "assumed" has none."""
    return tuple(map(int, re.findall(r"\d+", text)[:2]))


def runtime_version(library: bytes) -> str:
    """Return the major version of the libcudart that a library links to, or "" if it is linked statically."""
    match = re.search(rb"libcudart\.so\.(\d+)", library)
    return match[1].decode() if match else ""


def _cuda_runtime() -> dict[str, str]:
    """Find the version of TVM's CUDA runtime. TVM prefers TVM_LIBRARY_PATH, whose files are listed last."""
    files = (each for each in map(Path, reversed(tvm_files())) if each.name == "libtvm_runtime_cuda.so")
    version = next((runtime_version(each.read_bytes()) for each in files if each.is_file()), "")
    return {TVM_CUDART: version} if version else {}


def _opencl() -> dict[str, str]:
    found = {"opencl": ", ".join(drivers)} if (drivers := _opencl_drivers()) else {}
    with suppress(importlib.metadata.PackageNotFoundError):
        found["pyopencl"] = importlib.metadata.version("pyopencl")
    return found


def _opencl_drivers() -> list[str]:
    """Return the names of the files by which OpenCL's loaders find their drivers."""
    if sys.platform == "darwin":
        return ["apple"]
    chosen = os.environ.get("OCL_ICD_VENDORS")
    places = [Path(chosen)] if chosen else [Path(root, "etc/OpenCL/vendors") for root in ("/", sys.prefix)]
    files = [file for place in places for file in ([place] if place.is_file() else place.glob("*.icd"))]
    named = filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep))
    return sorted({file.stem for file in (*files, *map(Path, named))})
