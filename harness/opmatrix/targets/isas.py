"""The values of ONEDNN_MAX_CPU_ISA, from the least, and the features that each needs."""

from opmatrix.errors import InputError, unknown

_AVX512 = "avx512f avx512cd avx512dq avx512bw avx512vl"
ISAS = {
    "sse41": "sse4_1",
    "avx": "avx",
    "avx2": "avx2 fma",
    "avx2_vnni": "avx2 fma avx_vnni",
    "avx2_vnni_2": "avx2 fma avx_vnni avx_vnni_int8 avx_ne_convert",
    "avx512_core": _AVX512,
    "avx512_core_vnni": f"{_AVX512} avx512_vnni",
    "avx512_core_bf16": f"{_AVX512} avx512_vnni avx512_bf16",
    "avx512_core_fp16": f"{_AVX512} avx512_vnni avx512_bf16 avx512_fp16",
    "avx512_core_amx": f"{_AVX512} avx512_vnni avx512_bf16 avx512_fp16 amx_int8 amx_bf16",
    "avx512_core_amx_fp16": f"{_AVX512} avx512_vnni avx512_bf16 avx512_fp16 amx_int8 amx_bf16 amx_fp16",
}


def parse_isa(spelling: str) -> str:
    if (isa := spelling.lower()) not in ISAS:
        raise InputError(unknown("instruction set", spelling, ISAS, "onednn"))
    return isa
