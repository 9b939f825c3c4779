"""The names of architectures and CPU features, in the spellings of Linux, macOS and LLVM."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from opmatrix.base.errors import InputError, unknown


@dataclass(frozen=True)
class Feature:
    """An instruction-set extension that code can depend on.

    LLVM also lists tuning flags and system features (`pku`, `xsaves`, `pauth`). They are left out:
    no kernel needs them, and virtual machines often hide them.
    """

    name: str
    llvm: str
    aliases: tuple[str, ...]
    depends: tuple[str, ...]
    on_request: bool
    """True if compilers emit the feature only on request.

    Then `-mcpu` alone doesn't require it. A Raspberry Pi 4, for example, lacks the AES that its CPU model
    implies.
    """
    unlisted: bool
    """True if the operating system doesn't report the feature, so that only LLVM can read it from the CPU."""


def _feature(
    name: str,
    depends: str = "",
    *,
    llvm: str = "",
    aliases: str = "",
    on_request: bool = False,
    unlisted: bool = False,
) -> Feature:
    llvm = llvm or name.replace("_", "")
    return Feature(name, llvm, tuple(aliases.split()), tuple(depends.split()), on_request, unlisted)


# Each feature comes after those that it depends on.
_X86_64 = (
    _feature("sse2"),
    _feature("sse3", "sse2", aliases="pni"),
    _feature("ssse3", "sse3"),
    _feature("sse4_1", "ssse3", llvm="sse4.1"),
    _feature("sse4_2", "sse4_1", llvm="sse4.2"),
    _feature("sse4a", "sse3"),
    _feature("popcnt"),
    _feature("cx16"),
    _feature("movbe"),
    _feature("lzcnt", aliases="abm"),
    _feature("bmi1", llvm="bmi"),
    _feature("bmi2"),
    _feature("tbm"),
    _feature("gfni", "sse2"),
    _feature("avx", "sse4_2", aliases="avx1.0"),
    _feature("f16c", "avx"),
    _feature("fma", "avx"),
    _feature("fma4", "avx sse4a"),
    _feature("xop", "fma4"),
    _feature("avx2", "avx"),
    _feature("avx_vnni", "avx2"),
    _feature("avx_vnni_int8", "avx2", unlisted=True),
    _feature("avx_vnni_int16", "avx2", unlisted=True),
    _feature("avx_ifma", "avx2", unlisted=True),
    _feature("avx_ne_convert", "avx2", unlisted=True),
    _feature("avx512f", "avx2 fma f16c", aliases="avx512"),
    _feature("avx512cd", "avx512f"),
    _feature("avx512dq", "avx512f"),
    _feature("avx512bw", "avx512f"),
    _feature("avx512vl", "avx512f"),
    _feature("avx512ifma", "avx512f"),
    _feature("avx512vbmi", "avx512bw"),
    _feature("avx512_vbmi2", "avx512bw"),
    _feature("avx512_bitalg", "avx512bw"),
    _feature("avx512_vpopcntdq", "avx512f"),
    _feature("avx512_vp2intersect", "avx512f"),
    _feature("avx512_vnni", "avx512f"),
    _feature("avx512_bf16", "avx512bw"),
    _feature("avx512_fp16", "avx512bw"),
    _feature("avx10_1", "avx512_vnni avx512_bf16 avx512_fp16", llvm="avx10.1", unlisted=True),
    _feature("avx10_2", "avx10_1", llvm="avx10.2", unlisted=True),
    _feature("apx", llvm="egpr", unlisted=True),
    _feature("amx_tile", llvm="amx-tile", aliases="amx"),
    _feature("amx_int8", "amx_tile", llvm="amx-int8"),
    _feature("amx_bf16", "amx_tile", llvm="amx-bf16"),
    _feature("amx_fp16", "amx_tile", llvm="amx-fp16", unlisted=True),
    _feature("amx_fp8", "amx_tile", llvm="amx-fp8", unlisted=True),
    _feature("amx_tf32", "amx_tile", llvm="amx-tf32", unlisted=True),
    _feature("amx_complex", "amx_tile", llvm="amx-complex", unlisted=True),
    _feature("adx", on_request=True),
    _feature("aes", "sse2", on_request=True),
    _feature("vaes", "aes avx2", on_request=True),
    _feature("pclmulqdq", "sse2", llvm="pclmul", on_request=True),
    _feature("vpclmulqdq", "pclmulqdq avx", on_request=True),
    _feature("sha_ni", "sse2", llvm="sha", on_request=True),
)
_AARCH64 = (
    _feature("fp", llvm="fp-armv8", aliases="floatingpoint"),
    _feature("neon", "fp", aliases="asimd simd advsimd"),
    _feature("crc", aliases="crc32 armv8_crc32"),
    _feature("lse", aliases="atomics"),
    _feature("lse2", aliases="uscat"),
    _feature("rcpc", aliases="lrcpc"),
    _feature("rcpc2", "rcpc", llvm="rcpc-immo", aliases="ilrcpc lrcpc2"),
    _feature("flagm"),
    _feature("jscvt", "fp", llvm="jsconv"),
    _feature("frint", "fp", llvm="fptoint", aliases="frintts"),
    _feature("rdm", "neon", aliases="asimdrdm"),
    _feature("fcma", "neon", llvm="complxnum"),
    _feature("fp16", "fp", llvm="fullfp16", aliases="asimdhp"),
    _feature("fp16fml", "fp16 neon", aliases="asimdfhm fhm"),
    _feature("dotprod", "neon", aliases="asimddp"),
    _feature("i8mm", "neon"),
    _feature("bf16", "neon"),
    _feature("fp8", "neon", aliases="f8cvt"),
    _feature("sve", "fp16"),
    _feature("sve2", "sve"),
    _feature("sve2p1", "sve2"),
    _feature("f32mm", "sve", aliases="svef32mm"),
    _feature("f64mm", "sve", aliases="svef64mm"),
    _feature("sme", "bf16 fp16"),
    _feature("sme2", "sme"),
    _feature("sme2p1", "sme2"),
    _feature("sme_f64f64", "sme", llvm="sme-f64f64"),
    _feature("sme_i16i64", "sme", llvm="sme-i16i64"),
    _feature("mops"),
    _feature("hbc"),
    _feature("cssc"),
    _feature("aes", "neon", on_request=True),
    _feature("sha2", "neon", aliases="sha256", on_request=True),
    _feature("sha3", "sha2"),
    _feature("sm4", "neon", on_request=True),
)
FEATURES: dict[str, tuple[Feature, ...]] = {"x86_64": _X86_64, "aarch64": _AARCH64}
"""The CPU features that opmatrix knows, by architecture. Each comes after those that it depends on."""

_ARCH_PATTERNS = {
    "x86_64": r"x86[_-]64|amd64|x64|x86",
    "aarch64": r"aarch64|arm64",
    "i386": r"i[3-6]86",
    "arm": r"(arm|thumb)(v\d[\w.]*)?",
    "powerpc64le": r"(powerpc|ppc)64le",
    "riscv64": r"riscv64",
    "s390x": r"s390x",
}
ARCHS = tuple(_ARCH_PATTERNS)


def arch_name(spelling: str) -> str:
    """Return an architecture's usual name, such as `aarch64` for `arm64`. An unknown one is lower-cased."""
    folded = spelling.strip().lower()
    return next((arch for arch, pattern in _ARCH_PATTERNS.items() if re.fullmatch(pattern, folded)), folded)


def _letters(spelling: str) -> str:
    return re.sub(r"[^a-z0-9]", "", spelling.lower())


_BY_SPELLING = {
    arch: {
        _letters(spelling): feature
        for feature in features
        for spelling in (feature.name, feature.llvm, *feature.aliases)
    }
    for arch, features in FEATURES.items()
}


def find_feature(arch: str, spelling: str) -> Feature | None:
    """Look up an architecture's feature by its name in Linux, macOS or LLVM. Return `None` if unknown."""
    return _BY_SPELLING.get(arch, {}).get(_letters(spelling))


def feature_names(spellings: Iterable[str]) -> frozenset[str]:
    """Return the usual names of the features that a user wrote, which may be of any architecture."""
    names = set()
    for spelling in spellings:
        feature = next(filter(None, (find_feature(arch, spelling) for arch in FEATURES)), None)
        if feature is None:
            valid = (feature.name for features in FEATURES.values() for feature in features)
            raise InputError(unknown("CPU feature", spelling, valid))
        names.add(feature.name)
    return frozenset(names)


def usable(arch: str, names: Iterable[str]) -> tuple[str, ...]:
    """Drop the features that depend on a missing one. Some virtual machines list `sve2` without `sve`."""
    listed = set(names)
    kept: list[str] = []
    for feature in FEATURES.get(arch, ()):
        if feature.name in listed and all(name in kept for name in feature.depends):
            kept.append(feature.name)
    return tuple(kept)


def best_level(levels: Mapping[str, str], features: Collection[str]) -> str:
    """Return the last level that a CPU supports, or "". Each level's features are separated by spaces."""
    return next((name for name in reversed([*levels]) if set(levels[name].split()) <= set(features)), "")
