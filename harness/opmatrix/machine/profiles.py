"""Hosts to plan for: the built-in ones, and files from `opmatrix host --json`."""

import os
from dataclasses import replace
from pathlib import Path

from opmatrix.base.errors import InputError, Location, located, unknown
from opmatrix.base.stored import read_json, validated
from opmatrix.machine import cpus
from opmatrix.machine.host import FORMAT_VERSION, Gpu, Host

_AVX2 = "sse2 sse3 ssse3 sse4_1 sse4_2 popcnt cx16 movbe lzcnt bmi1 bmi2 avx f16c fma avx2 aes pclmulqdq"
_AVX512 = f"{_AVX2} adx avx512f avx512cd avx512dq avx512bw avx512vl avx512_vnni avx512_bf16"
_AMX = (
    f"{_AVX512} avx512ifma avx512vbmi avx512_vbmi2 avx512_bitalg avx512_vpopcntdq avx512_fp16 avx_vnni"
    " gfni vaes vpclmulqdq sha_ni amx_tile amx_int8 amx_bf16"
)
_ARMV8_2 = "fp neon crc lse rcpc rdm fp16 dotprod aes sha2"
_ARMV8_4 = f"{_ARMV8_2} lse2 rcpc2 flagm jscvt fcma fp16fml sha3"


def _profile(system: str, arch: str, llvm_cpu: str, features: str, *gpus: Gpu) -> Host:
    usable = cpus.usable(arch, features.split())
    return Host(
        system, arch, usable, cores=4, memory_bytes=16 << 30, cpu=llvm_cpu, llvm_cpu=llvm_cpu, gpus=gpus
    )


PROFILES = {
    "x86-avx2": _profile("linux", "x86_64", "haswell", _AVX2),
    "x86-avx512": _profile("linux", "x86_64", "cooperlake", _AVX512),
    "x86-amx": _profile("linux", "x86_64", "sapphirerapids", _AMX),
    "aarch64": _profile("linux", "aarch64", "neoverse-n1", _ARMV8_2),
    "aarch64-sve": _profile("linux", "aarch64", "neoverse-v1", f"{_ARMV8_4} sm4 i8mm bf16 sve"),
    "macos-arm64": _profile("darwin", "aarch64", "apple-m1", f"{_ARMV8_4} frint", Gpu("metal", "Apple M1")),
    "cuda": _profile("linux", "x86_64", "haswell", _AVX2, Gpu("cuda", "NVIDIA A100", "sm_80", 40 << 30)),
}


def load_profile(name: str) -> Host:
    """Return a built-in profile, which lists no libraries, or the host that a file describes."""
    if host := PROFILES.get(name):
        return host
    if not os.path.isfile(name):  # noqa: PTH113 - Path's own raises for a very long name
        raise InputError(f"{unknown('profile', name, PROFILES)} (or give a file from 'opmatrix host --json')")
    with located(Location(name)):
        return _read(Path(name))


def _read(path: Path) -> Host:
    document = read_json(path, str(path), "host profile", FORMAT_VERSION, "opmatrix host --json")
    del document["version"]
    for key in document.keys() - Host.__dataclass_fields__.keys():
        raise InputError(unknown("key", key, Host.__dataclass_fields__))
    host = validated(Host, document, Location(str(path)))
    if (arch := cpus.arch_name(host.arch)) not in cpus.ARCHS:
        raise InputError(unknown("architecture", host.arch, cpus.ARCHS))
    if host.os not in {"linux", "darwin"}:
        raise InputError(unknown("operating system", host.os, ["linux", "darwin"]))
    return replace(host, arch=arch, features=cpus.usable(arch, cpus.feature_names(host.features)))
