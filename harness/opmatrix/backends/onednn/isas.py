"""The instruction sets to which oneDNN and MKL can be limited, least first, and the features each needs."""

from collections.abc import Collection, Mapping

from opmatrix.base.errors import InputError, unknown

_AVX512 = "avx512f avx512cd avx512dq avx512bw avx512vl"
_BF16 = f"{_AVX512} avx512_vnni avx512_bf16"
# oneDNN uses the VEX form of VNNI from here on, and some virtual machines hide it.
_FP16 = f"{_BF16} avx512_fp16 avx_vnni"
_AMX = f"{_FP16} amx_int8 amx_bf16"

ISAS = {
    "sse41": "sse4_1",
    "avx": "avx",
    "avx2": "avx2 fma",
    "avx2_vnni": "avx2 fma avx_vnni",
    "avx2_vnni_2": "avx2 fma avx_vnni avx_vnni_int8 avx_ne_convert",
    "avx512_core": _AVX512,
    "avx512_core_vnni": f"{_AVX512} avx512_vnni",
    "avx512_core_bf16": _BF16,
    "avx512_core_fp16": _FP16,
    "avx512_core_amx": _AMX,
    "avx512_core_amx_fp16": f"{_AMX} amx_fp16",
}
"""The values of ONEDNN_MAX_CPU_ISA. Each needs at least what `mayiuse` in oneDNN's source asks for."""

MKL_INSTRUCTIONS = {
    "sse4_2": "sse4_2",
    "avx2": "avx2 fma",
    "avx2_e1": "avx2 fma avx_vnni",
    "avx512": _AVX512,
    "avx512_e1": f"{_AVX512} avx512_vnni",
    "avx512_e2": f"{_AVX512} avx512_vnni vaes vpclmulqdq",
    "avx512_e3": _BF16,
    "avx512_e4": f"{_BF16} avx512_fp16 amx_int8 amx_bf16",
    "avx512_e5": f"{_BF16} avx512_fp16 amx_int8 amx_bf16 amx_fp16",
}
"""The values of MKL_ENABLE_INSTRUCTIONS."""


def parse_isa(spelling: str) -> str:
    if (isa := spelling.lower()) not in ISAS:
        raise InputError(unknown("instruction set", spelling, ISAS, "onednn"))
    return isa


def best_level(levels: Mapping[str, str], features: Collection[str]) -> str:
    """The name of the highest level that a CPU with these features can run, or "" if it can run none."""
    return next((name for name in reversed([*levels]) if set(levels[name].split()) <= set(features)), "")
