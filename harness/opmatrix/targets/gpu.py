"""Resolves `cuda` and `opencl` targets."""

import re

from opmatrix.errors import InputError
from opmatrix.host.model import Host
from opmatrix.targets.needs import uncalled_libraries
from opmatrix.targets.target import Resolved, Target

_WITHOUT_A_GPU = "sm_80"
"""The first with bfloat16. TVM's own default, sm_50, is older than CUDA 13 takes."""
_LEAST_IN_CUDA_13 = 75


def resolve_gpu(target: Target, host: Host, cuda_runtime: bool) -> Resolved:
    # The host's side only launches kernels, and is built for the machine that runs it.
    resolved = target.updated(host="", model="")
    cause = compile_only = ""
    if target.kind == "cuda":
        gpu = next((each.arch for each in host.gpus if each.kind == "cuda"), _WITHOUT_A_GPU)
        resolved = resolved.updated(arch=target.text("arch") or gpu)
        compile_only = no_gpu_for(
            resolved.text("arch"), host, "run it on one, or take it there with 'opmatrix bundle'"
        )
        cause = _no_nvcc_for(resolved.text("arch"), host, compile_only)
        if not (compile_only or cuda_runtime):
            compile_only = "this TVM has no CUDA runtime; build it with USE_CUDA"
    elif "pyopencl" not in host.libraries:
        cause = "pyopencl isn't installed; run 'pip install pyopencl'"
    elif "opencl" not in host.libraries:
        cause = "the host has no OpenCL driver; install its GPU's, or PoCL (Debian's pocl-opencl-icd)"
    return Resolved(
        resolved,
        host.arch,
        backend=target.kind,
        kernel=target.text("kernel"),
        identity=str(resolved),
        unavailable=uncalled_libraries(target) or cause,
        compile_only=compile_only,
    )


def no_gpu_for(arch: str, host: Host, remedy: str) -> str:
    """Kernels run on the first visible GPU. They carry PTX, which a later one compiles for itself."""
    gpu = next((each for each in host.gpus if each.kind == "cuda"), None)
    if gpu is None and (broken := host.libraries.get("nvidia-smi")):
        raise InputError(f"nvidia-smi is {broken}; mend NVIDIA's driver, or run other targets")
    if gpu is None:
        return f"the host has no NVIDIA GPU; {remedy}"
    needed, had = _capability(arch), _capability(gpu.arch)
    # A suffix ties code to its own capability (a) or family (f).
    fits = {"a": had == needed, "f": had // 10 == needed // 10}.get(arch[-1], True)
    if had < needed or not fits:
        return f"code for {arch} can't run on this {gpu.name} ({gpu.arch}); change -arch, or use another GPU"
    return ""


def _no_nvcc_for(arch: str, host: Host, compile_only: str) -> str:
    if (version := host.libraries.get("nvcc")) is None:
        no_gpu = compile_only and ", and the host has no NVIDIA GPU for it"
        return f"nvcc isn't installed{no_gpu}; install the CUDA toolkit, or opmatrix's 'cuda' extra"
    major = version.partition(".")[0]
    if major.isdecimal() and int(major) >= 13 and _capability(arch) < _LEAST_IN_CUDA_13:
        return f"nvcc {version} no longer compiles for {arch}; change -arch, or use an older toolkit"
    return ""


def _capability(arch: str) -> int:
    return int(re.sub(r"\D", "", arch) or 0)
