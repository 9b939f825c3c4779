"""Detects this machine's hardware."""

import os
import platform
import re
from dataclasses import replace
from pathlib import Path

from opmatrix.base.errors import Location, located, refuse_other_systems
from opmatrix.machine import cpuinfo, cpus, limits, nvidia
from opmatrix.machine.host import Gpu, Host
from opmatrix.machine.programs import output_of

DISABLE_FEATURES = "OPMATRIX_DISABLE_FEATURES"


def count_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return limits.usable_cores(allowed or 1)


def detect_cpu() -> cpuinfo.Cpu:
    """Return the name and the features of this machine's CPU, as the operating system reports them."""
    arch = cpus.arch_name(platform.machine())
    if platform.system() == "Linux":
        return cpuinfo.from_cpuinfo(arch, Path("/proc/cpuinfo").read_text())
    return cpuinfo.from_sysctl(arch, output_of("/usr/sbin/sysctl", "hw.optional", "machdep.cpu"))


def detect_hardware() -> Host:
    """Return what the operating system reports. The backends add their libraries to it."""
    refuse_other_systems()
    system, arch = platform.system().lower(), cpus.arch_name(platform.machine())
    visible = nvidia.find_gpus()
    gpus = visible.gpus
    found = detect_cpu()
    if system != "linux":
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


def hide_as_asked(host: Host) -> Host:
    """Hide the features that OPMATRIX_DISABLE_FEATURES names."""
    with located(Location(DISABLE_FEATURES)):
        return hide(host, cpus.feature_names(re.findall(r"[^,\s]+", os.getenv(DISABLE_FEATURES, ""))))


def hide(host: Host, names: frozenset[str]) -> Host:
    features = cpus.usable(host.arch, set(host.features) - names)
    return replace(
        host, features=features, hidden=tuple(name for name in host.features if name not in features)
    )
