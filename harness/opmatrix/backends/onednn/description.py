"""Describes `onednn`, with the cap on its instruction set."""

import re
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Literal

from pydantic import Field

import opmatrix
from opmatrix import Host, Resolved, Session
from opmatrix.backends.onednn import stale
from opmatrix.backends.onednn.stale import ONEDNN
from opmatrix.toolkit import Diagnoses, Loaded, Packages, best_level

_AVX512 = "avx512f avx512cd avx512dq avx512bw avx512vl"
_BF16 = f"{_AVX512} avx512_vnni avx512_bf16"
# oneDNN uses the VEX form of VNNI from here on, and some virtual machines hide it.
_FP16 = f"{_BF16} avx512_fp16 avx_vnni"
_AMX = f"{_FP16} amx_int8 amx_bf16"
_ISAS = {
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
"""The values of ONEDNN_MAX_CPU_ISA from the oldest up, and the features that oneDNN's `mayiuse` demands."""


class OnednnOptions(opmatrix.Options):
    isa: Literal[*_ISAS] | None = Field(None, title="instruction set")  # type: ignore[valid-type]


@opmatrix.backend("onednn")
class Onednn(opmatrix.Backend, Diagnoses):
    title = "oneDNN"
    options = OnednnOptions
    follows_host = ("isa",)
    libraries = ("onednn",)
    packages = MappingProxyType({"onednn": Packages(ONEDNN.distributions[:1], ONEDNN.distributions[1:])})

    def find_library(self, name: str) -> str:
        return copy.label if (copy := ONEDNN.preferred()) else ""

    def usual_libraries(self, profile: Host) -> Iterable[str]:
        return self.libraries if profile.arch == "x86_64" else ()

    def complete(self, options: OnednnOptions, host: Host) -> OnednnOptions:
        """Cap a target with no `-isa` at the host's features, so that oneDNN uses no unlisted feature."""
        return options.model_copy(update={"isa": options.isa or best_level(_ISAS, host.features) or None})

    def needs(self, options: OnednnOptions) -> Iterable[str]:
        return _ISAS.get(options.isa or "", "").split()

    def missing(self, options: OnednnOptions, host: Host) -> str:
        x86, found = host.arch == "x86_64", host.libraries.get("onednn", "")
        remedy = "run 'pip install onednn-cpu-gomp'" if x86 else "put a build on LD_LIBRARY_PATH"
        if options.isa and not x86:
            return (
                f"-isa={options.isa} needs an x86_64 CPU and this one is {host.arch}; use an x86_64 machine"
            )
        if re.fullmatch(r"libdnnl\.so\.[0-2]", found):
            return f"oneDNN 3 isn't installed, only the system's older {found}; {remedy}"
        return "" if found else f"oneDNN 3 isn't installed; {remedy}"

    def numerics(self, resolved: Resolved) -> Iterable[Mapping[str, object]]:
        """Declare what oneDNN's guide says of each instruction set, under "Data Types" and "int8"."""
        features = _ISAS.get(resolved.target.text("isa"), "").split()
        if {"avx512_bf16", "avx_ne_convert"}.intersection(features):
            where = [{"dtype": "bfloat16"}, {"op": "cast", "to": "bfloat16"}]
            yield {"where": where, "subnormals": "flush", "reason": "x86's bfloat16 instructions do"}
        if features and not any("vnni" in each for each in features):
            reason = "oneDNN documents it for CPUs without VNNI"
            yield {"where": {"dtype": ["int8", "uint8"]}, "int8_pairs": "saturate", "reason": reason}

    def explain(self, loaded: Sequence[Loaded]) -> Iterable[str]:
        return stale.loaded_copies(loaded)[:1]

    def file_version(self, path: str) -> str:
        return stale.probed(path)[1] if stale.is_onednn(path) else ""

    def advice(self, causes: Sequence[str]) -> Iterable[str]:
        return () if any("stale oneDNN" in each for each in causes) else stale.unused_copies()

    def open(self, resolved: Resolved, threads: int) -> Session:
        from opmatrix.backends.onednn.session import OnednnSession

        return OnednnSession(resolved.target.text("isa"))
