"""Puts the live host together."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from opmatrix.backends.tvm.toolchain.files import tvm_files
from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.base.errors import InputError, Location, located, refuse_other_systems
from opmatrix.machine import cpuinfo, cpus, equipment, limits, nvidia
from opmatrix.machine.host import CUDA_DRIVER, TVM_CUDART, Gpu, Host
from opmatrix.machine.profiles import load_profile

DISABLE_FEATURES = "OPMATRIX_DISABLE_FEATURES"


@contextmanager
def open_host(profile: str | None = None) -> Iterator[tuple[Host, Toolchain]]:
    """This machine or a profile, with the toolchain that is installed here."""
    hardware = detect_hardware()
    with Toolchain(" ".join((hardware.cpu, *hardware.features))) as toolchain:
        yield (
            complete(hardware, toolchain)
            if profile is None
            else load_profile(profile, tvm_versions(toolchain)),
            toolchain,
        )


def with_own_compilers(host: Host, toolchain: Toolchain) -> Host:
    """The host with this machine's libraries and tools, as for a bundle that is compiled here."""
    libraries = tvm_versions(toolchain) | equipment.libraries()
    return replace(host, libraries=libraries, nvcc_archs=nvidia.nvcc_archs())


def count_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return limits.usable_cores(allowed or 1)


def detect_hardware() -> Host:
    """What the operating system reports. `complete` adds the rest."""
    refuse_other_systems()
    system, arch = platform.system().lower(), cpus.arch_name(platform.machine())
    visible = nvidia.find_gpus()
    gpus = visible.gpus
    if system == "linux":
        found = cpuinfo.from_cpuinfo(arch, Path("/proc/cpuinfo").read_text())
    else:
        found = cpuinfo.from_sysctl(
            arch, equipment.output_of("/usr/sbin/sysctl", "hw.optional", "machdep.cpu")
        )
        gpus = (Gpu("metal", found.name),) if arch == "aarch64" else ()
    refused = {"amx_tile"} if "amx_tile" in found.features and not cpuinfo.request_amx() else set()
    return Host(
        os=system,
        arch=arch,
        cpu=found.name,
        features=cpus.usable(arch, found.features - refused),
        cores=count_cores(),
        memory_bytes=limits.usable_memory(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")),
        gpus=gpus,
        libraries=visible.libraries,
    )


def complete(hardware: Host, toolchain: Toolchain) -> Host:
    """Add the libraries and what only LLVM can see, then hide the features that the user asked to."""
    host = with_own_compilers(hardware, toolchain)
    runtime = _tvm_cuda_runtime() if CUDA_DRIVER in hardware.libraries else {}
    host = replace(host, libraries=host.libraries | hardware.libraries | runtime)
    if "llvm" in host.libraries:
        seen = cpuinfo.known_features(host.arch, toolchain.description.host_features)
        unlisted = {each.name for each in cpus.FEATURES.get(host.arch, ()) if each.unlisted} & seen
        features = cpus.usable(host.arch, {*host.features, *unlisted})
        host = replace(host, features=features, llvm_cpu=toolchain.description.host_cpu)
    with located(Location(DISABLE_FEATURES)):
        return hide(host, cpus.feature_names(re.findall(r"[^,\s]+", os.getenv(DISABLE_FEATURES, ""))))


def tvm_versions(toolchain: Toolchain) -> dict[str, str]:
    if not toolchain.installed:
        return {}
    try:
        description = toolchain.description
    except InputError as error:
        return {"tvm": f"broken ({error})"}  # it is an error once a target needs TVM
    return {"tvm": description.tvm} | ({"llvm": description.llvm} if description.llvm else {})


def _tvm_cuda_runtime() -> dict[str, str]:
    """TVM prefers the libraries in TVM_LIBRARY_PATH, which come last among its files."""
    files = (each for each in map(Path, reversed(tvm_files())) if each.name == "libtvm_runtime_cuda.so")
    version = next((nvidia.runtime_version(each.read_bytes()) for each in files if each.is_file()), "")
    return {TVM_CUDART: version} if version else {}


def hide(host: Host, names: frozenset[str]) -> Host:
    features = cpus.usable(host.arch, set(host.features) - names)
    return replace(
        host, features=features, hidden=tuple(name for name in host.features if name not in features)
    )
