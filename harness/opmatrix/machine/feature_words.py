"""Reads CPU features from CPUID or HWCAP words, since under an emulator /proc/cpuinfo describes the host."""

from collections.abc import Sequence

from opmatrix.machine.cpuinfo import known_features


def _from_bit_0(names: str) -> dict[str, int]:
    return {name: bit for bit, name in enumerate(names.split())}


# Maps the index of each word that the launcher prints to the features in it, with their bit numbers.
_BITS: dict[str, dict[int, dict[str, int]]] = {
    # EAX to EDX of the CPUID leaves 1, 7.0, 7.1 and 0x80000001.
    "x86_64": {
        2: {"sse3": 0, "pclmulqdq": 1, "ssse3": 9, "fma": 12, "cx16": 13, "sse4_1": 19, "sse4_2": 20}
        | {"movbe": 22, "popcnt": 23, "aes": 25, "avx": 28, "f16c": 29},
        3: {"sse2": 26},
        5: {"bmi1": 3, "avx2": 5, "bmi2": 8, "avx512f": 16, "avx512dq": 17, "adx": 19, "avx512ifma": 21}
        | {"avx512cd": 28, "sha_ni": 29, "avx512bw": 30, "avx512vl": 31},
        6: {"avx512vbmi": 1, "avx512_vbmi2": 6, "gfni": 8, "vaes": 9, "vpclmulqdq": 10, "avx512_vnni": 11}
        | {"avx512_bitalg": 12, "avx512_vpopcntdq": 14},
        7: {"avx512_vp2intersect": 8, "amx_bf16": 22, "avx512_fp16": 23, "amx_tile": 24, "amx_int8": 25},
        8: {"avx_vnni": 4, "avx512_bf16": 5, "amx_fp16": 21, "avx_ifma": 23},
        11: {"avx_vnni_int8": 4, "avx_ne_convert": 5, "amx_complex": 8, "avx_vnni_int16": 10},
        14: {"lzcnt": 5, "sse4a": 6, "xop": 11, "fma4": 16, "tbm": 21},
    },
    # Linux's AT_HWCAP and AT_HWCAP2.
    "aarch64": {
        0: _from_bit_0(
            "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm jscvt fcma lrcpc"
            " dcpop sha3 sm3 sm4 asimddp sha512 sve asimdfhm dit uscat ilrcpc flagm"
        ),
        1: {"sve2": 1, "frint": 8, "svef32mm": 10, "svef64mm": 11, "i8mm": 13, "bf16": 14, "sme": 23}
        | {"smei16i64": 24, "smef64f64": 25, "cssc": 34, "sve2p1": 36, "sme2": 37, "sme2p1": 38}
        | {"mops": 43, "hbc": 44},
    },
}


def features_in(arch: str, text: str) -> frozenset[str]:
    """Return the features whose bits are set in `text`, which has the CPUID or HWCAP words in hexadecimal."""
    return _named(arch, [int(word, 16) for word in text.split()])


def readable_features(arch: str) -> frozenset[str]:
    """Return the CPU features that CPUID or HWCAP bits can report."""
    return _named(arch, [-1] * 16)


def _named(arch: str, words: Sequence[int]) -> frozenset[str]:
    places = _BITS.get(arch, {}).items()
    return known_features(
        arch, (name for at, bits in places for name, bit in bits.items() if words[at] >> bit & 1)
    )
