"""Resolves `cuda` and `opencl` targets."""

import importlib.util
import re

from opmatrix import Host, Resolved, Target
from opmatrix.backends.tvm.tools import TVM_CUDART, release, runtime_version
from opmatrix.toolkit import CUDA_DRIVER, Archive

_WITHOUT_A_GPU = "sm_80"
"""The default architecture, and the first with bfloat16. TVM's default, sm_50, is too old for CUDA 13."""
_LEAST_IN_CUDA_13 = 75
# If nvcc lacks one of these real architectures, the target is unavailable on that host.
# Any other number may be a typing error, so it is left for nvcc to refuse.
_SINCE_CUDA_11 = {80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121}


def resolve_gpu(target: Target, host: Host, cuda_runtime: bool) -> Resolved:
    # Drop -host: the CPU code only launches kernels, and is built for the machine that runs it.
    resolved = target.updated(host="", model="")
    cause = compile_only = ""
    if target.kind == "cuda":
        arch = target.text("arch") or _default_arch(host)
        resolved = resolved.updated(arch=arch)
        compile_only = no_gpu_for(arch, host, "run it on one, or take it there with 'opmatrix bundle'")
        cause = _no_nvcc_for(arch, host)
        if not (compile_only or cuda_runtime):
            compile_only = "this TVM has no CUDA runtime; build it with USE_CUDA"
        versions = host.libraries.get(TVM_CUDART, ""), host.libraries.get("nvcc", "")
        compile_only = compile_only or old_driver(arch, host, *versions)
    elif "pyopencl" not in host.libraries:
        cause = "pyopencl isn't installed; run 'pip install pyopencl'"
    elif "opencl" not in host.libraries:
        cause = "the host has no OpenCL driver; install its GPU's, or PoCL (Debian's pocl-opencl-icd)"
    return Resolved(
        resolved,
        host.arch,
        identity=str(resolved),
        unavailable=cause,
        compile_only=compile_only,
        thread_variables=("POCL_MAX_PTHREAD_COUNT",) if target.kind == "opencl" else (),
        processor=(target.kind, resolved.text("arch")),
    )


def why_no_packed_run(resolved: Resolved, host: Host, bundle: Archive) -> str:
    """Say why the host can't run a packed target. Its driver must suit the bundle's nvcc and runtime."""
    arch = resolved.target.text("arch")
    if cause := no_gpu_for(arch, host, remedy="run the bundle on one"):
        return cause
    if not importlib.util.find_spec("tvm_ffi"):
        return "it needs TVM-FFI; run 'pip install apache-tvm-ffi'"
    runtime = runtime_version(b"".join(bundle.runtime(resolved).values()))
    return old_driver(arch, host, runtime, bundle.libraries.get("nvcc", ""))


def no_gpu_for(arch: str, host: Host, remedy: str) -> str:
    """Say why the host's GPU can't run code for an architecture. A later GPU can, since kernels carry PTX."""
    gpu = host.gpu("cuda")
    if gpu is None:
        return f"the host has no NVIDIA GPU; {remedy}"
    needed, had = _capability(arch), _capability(gpu.arch)
    # A suffix ties code to its own capability (a) or family (f).
    fits = {"a": had == needed, "f": had // 10 == needed // 10}.get(arch[-1], True)
    if had < needed or not fits:
        return f"code for {arch} can't run on this {gpu.name} ({gpu.arch}); change -arch, or use another GPU"
    return ""


def old_driver(arch: str, host: Host, runtime: str, nvcc: str) -> str:
    """Say why the host's driver can't run what this nvcc made for this version of CUDA's runtime.

    A driver runs machine code and runtimes of its own major version. It compiles PTX, which a GPU of a later
    generation than `arch` needs, only if its minor version is as new as nvcc's too. An unknown version is
    taken to fit.
    """
    gpu, had = host.gpu("cuda"), release(driver := host.libraries.get(CUDA_DRIVER, ""))
    if not (gpu and had):
        return ""
    limit, other_nvcc = f"NVIDIA's driver supports CUDA {driver}", f"use nvcc {driver} or older"
    if release(runtime)[:1] > had[:1]:
        remedy = f"install a driver for CUDA {runtime}, or use a TVM built with CUDA {had[0]}"
        return f"{limit}, and TVM's runtime needs CUDA {runtime}; {remedy}"
    if release(nvcc)[:1] > had[:1]:
        return f"{limit}, and can't load code from nvcc {nvcc}; update the driver, or {other_nvcc}"
    if release(nvcc) > had and _capability(arch) // 10 < _capability(gpu.arch) // 10:
        remedy = f"use -arch={gpu.arch}, update the driver, or {other_nvcc}"
        return f"{limit}, and can't compile nvcc {nvcc}'s PTX for {arch} on this {gpu.name}; {remedy}"
    return ""


def _default_arch(host: Host) -> str:
    """Return the GPU's architecture or, if nvcc is too old for it, the latest earlier one that nvcc knows."""
    if not (gpu := host.gpu("cuda")):
        return _WITHOUT_A_GPU
    earlier = (each for each in host.nvcc_archs if _capability(each) <= _capability(gpu.arch))
    return max(earlier, key=_capability, default=gpu.arch)


def _no_nvcc_for(arch: str, host: Host) -> str:
    if (version := host.libraries.get("nvcc")) is None:
        no_gpu = no_gpu_for(arch, host, "") and ", and the host has no NVIDIA GPU for it"
        return f"nvcc isn't installed{no_gpu}; install the CUDA toolkit, or opmatrix's 'cuda' extra"
    if release(version) >= (13,) and _capability(arch) < _LEAST_IN_CUDA_13:
        return f"nvcc {version} no longer compiles for {arch}; change -arch, or use an older toolkit"
    real = _SINCE_CUDA_11 | {_capability(each.arch) for each in host.gpus}
    if host.nvcc_archs and _capability(arch) in real - set(map(_capability, host.nvcc_archs)):
        return f"nvcc {version} doesn't know {arch}; change -arch, or install a toolkit that does"
    return ""


def _capability(arch: str) -> int:
    return int(re.sub(r"\D", "", arch) or 0)
