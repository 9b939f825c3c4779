"""Describes `mkl`, with its threading layer and the limit on its instructions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Annotated, Literal

from pydantic import Field

import opmatrix
from opmatrix import Host, Resolved, Session, Site, Target
from opmatrix.toolkit import NativeLibrary, Packages, best_level

MKL = NativeLibrary("MKL", "mkl_rt", (3, 2), ("mkl",))

_AVX512 = "avx512f avx512cd avx512dq avx512bw avx512vl"
_BF16 = f"{_AVX512} avx512_vnni avx512_bf16"
INSTRUCTIONS = {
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
"""The values of MKL_ENABLE_INSTRUCTIONS, from the oldest up, and the CPU features that each needs."""


class MklOptions(opmatrix.Options):
    threading: Annotated[Literal["intel", "gnu", "sequential"], Field(title="threading layer")] = "intel"
    instructions: Literal[*INSTRUCTIONS] | None = Field(None, title="instruction set")  # type: ignore[valid-type]


@opmatrix.backend("mkl")
class Mkl(opmatrix.Backend):
    title = "MKL"
    options = MklOptions
    follows_host = ("instructions",)
    libraries = ("mkl",)
    packages = MappingProxyType({"mkl": Packages(MKL.distributions)})
    thread_variables = ("MKL_NUM_THREADS", "OMP_NUM_THREADS")

    def find_library(self, name: str) -> str:
        return copy.label if (copy := MKL.preferred()) else ""

    def usual_libraries(self, profile: Host) -> Iterable[str]:
        return self.libraries if profile.arch == "x86_64" else ()

    def needs(self, options: MklOptions) -> Iterable[str]:
        return INSTRUCTIONS.get(options.instructions or "", "").split()

    def missing(self, options: MklOptions, host: Host) -> str:
        if host.arch != "x86_64":
            return f"MKL needs an x86_64 CPU and this one is {host.arch}; use an x86_64 machine"
        return super().missing(options, host)

    def resolve(self, target: Target, site: Site) -> Resolved:
        """Limit a bare `mkl` to the host's listed features, if the real CPU may have more.

        The target keeps its unlimited identity, because MKL chooses its own code within the limit. Jobs with
        different CPUs therefore see the same target, and only one of them runs it.
        """
        resolved = super().resolve(target, site)
        if target.text("instructions") or not site.narrowed:
            return resolved
        limited = target.updated(instructions=best_level(INSTRUCTIONS, site.host.features))
        return replace(super().resolve(limited, site), identity=resolved.identity)

    def numerics(self, resolved: Resolved) -> Iterable[Mapping[str, object]]:
        yield {"repeats": "differ", "reason": "MKL promises equal results only in its reproducible mode"}

    def open(self, resolved: Resolved, threads: int) -> Session:
        from opmatrix.backends.mkl.session import MklSession

        return MklSession(MklOptions.of(resolved.target))
