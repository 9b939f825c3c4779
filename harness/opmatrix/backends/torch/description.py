"""Describes `torch`, with its device and the choice between eager mode and Inductor."""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import replace
from types import MappingProxyType
from typing import Literal

import opmatrix
from opmatrix import Cost, Host, Resolved, Session, Site, Target
from opmatrix.toolkit import Packages, import_module

# On an Intel Ice Lake, an eager case took as long as one of oneDNN's, and a compiled one a median of 1.4 s.
# No GPU's times have been measured.
_EAGER, _COMPILED = Cost(), Cost(1400)


class TorchOptions(opmatrix.Options):
    device: Literal["cpu", "cuda"] = "cpu"
    compile: bool = False


@opmatrix.backend("torch")
class Torch(opmatrix.Backend):
    title = "PyTorch"
    options = TorchOptions
    libraries = ("torch",)
    packages = MappingProxyType({"torch": Packages(("torch",))})
    thread_variables = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")

    def usual_libraries(self, profile: Host) -> Iterable[str]:
        return self.libraries

    def missing(self, options: TorchOptions, host: Host) -> str:
        if options.device == "cuda":
            if not host.gpu("cuda"):
                return "the host has no NVIDIA GPU; run it on one"
            if re.search(r"\+(cpu|rocm|xpu)", version := host.libraries.get("torch", "")):
                return f"PyTorch {version} is built without CUDA; install a CUDA build of it"
        return super().missing(options, host)

    def resolve(self, target: Target, site: Site) -> Resolved:
        """On the CPU, Inductor also needs a C++ compiler. A profile or a job is taken to have one."""
        resolved, options = super().resolve(target, site), TorchOptions.of(target)
        if site.assumed or resolved.unavailable or not (options.compile and options.device == "cpu"):
            return resolved
        compiler = os.environ.get("CXX", "clang++" if site.host.os == "darwin" else "g++")
        cause = f"Inductor's C++ compiler, {compiler}, isn't installed; install it, or set CXX to another"
        return replace(resolved, unavailable="" if shutil.which(compiler) else cause)

    def cost(self, target: Target) -> Cost:
        return _COMPILED if TorchOptions.of(target).compile else _EAGER

    def open(self, resolved: Resolved, threads: int) -> Session:
        import_module("torch")
        from opmatrix.backends.torch.device import open_device
        from opmatrix.backends.torch.session import TorchSession

        options = TorchOptions.of(resolved.target)
        return TorchSession(open_device(options.device), threads, options.compile)
