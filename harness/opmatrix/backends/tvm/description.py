"""Describes the targets that TVM compiles. It asks TVM through a probe, and never imports it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType

import opmatrix
from opmatrix import Cost, Host, Resolved, Session, Site, Target
from opmatrix.backends.tvm import emulators, tools
from opmatrix.backends.tvm.targets import for_tests, gpu, spelling
from opmatrix.backends.tvm.targets.devices import Devices, unpromised
from opmatrix.backends.tvm.targets.resolve import resolve_target
from opmatrix.backends.tvm.toolchain.tables import WITHOUT_TORCH, Toolchain
from opmatrix.toolkit import (
    Archive,
    Bundles,
    Compiled,
    Emulates,
    Emulator,
    Packages,
    ServesTests,
    ShowsCode,
    Watcher,
    Watches,
    WrittenOptions,
)

# These are fitted to the times of the bundled matrices on an AMD EPYC (Zen 3), with NVRTC. No real GPU's
# times have been measured.
_COSTS = {"llvm": Cost(140, 2_000_000), "cuda": Cost(100, 7_000_000), "opencl": Cost(220, 500_000)}
_NOT_PACKED = (
    "a bundle holds only llvm kernels for x86-64 and AArch64 Linux, and cuda ones for the packer's own CPU"
)


@opmatrix.backend("tvm")
class Tvm(opmatrix.Backend, Bundles, Emulates, ServesTests, ShowsCode, Watches):
    title = "TVM"
    kinds = spelling.KINDS
    gpu_kinds = ("cuda", "rocm", "metal", "vulkan", "opencl")
    compilers = ("tvm", "llvm")
    drivers = ("cuda driver", "opencl")
    packages = MappingProxyType(
        {
            "tvm": Packages(("apache-tvm", "apache-tvm-ffi")),
            "nvcc": Packages(
                ("cuda-toolkit[cccl,crt,cudart,nvcc,nvrtc,nvvm]==13.2.*",), ("nvidia-cuda-nvcc",)
            ),
            "pyopencl": Packages(("pyopencl",)),
        }
    )
    checkout = "python/tvm"
    reserves_kinds = True
    thread_variables = ("TVM_NUM_THREADS",)
    environment = WITHOUT_TORCH

    def __init__(self) -> None:
        self._devices = Devices()

    @cached_property
    def toolchain(self) -> Toolchain:
        return Toolchain()

    def open(self, resolved: Resolved, threads: int) -> Session:
        from opmatrix.backends.tvm.session import open_session

        return open_session(resolved)

    def close(self) -> None:
        self._devices.close()
        self.toolchain.close()

    def find_library(self, name: str) -> str:
        return tools.tvm_versions(self.toolchain).get(name, "")

    def inspect(self, host: Host) -> Host:
        return tools.with_tools(super().inspect(host), self.toolchain)

    def promises(self) -> Mapping[str, Sequence[str]]:
        return {"nvcc": ["nvcc"], "opencl": ["opencl", "pyopencl"]}

    def usual_libraries(self, profile: Host) -> Iterable[str]:
        return ("nvcc", "pyopencl", "opencl") if profile.gpu("cuda") else ()

    @classmethod
    def takes(cls, kind: str) -> bool:
        """Take TVM's kinds, and also its tags, which have a slash, such as `nvidia/nvidia-a100`."""
        return kind in cls.kinds or "/" in kind

    @classmethod
    def read_target(cls, kind: str, written: WrittenOptions) -> Target:
        return spelling.read_options(kind, written)

    def resolve(self, target: Target, site: Site) -> Resolved:
        return resolve_target(target, site, self.toolchain)

    def numerics(self, resolved: Resolved) -> Iterable[Mapping[str, object]]:
        if resolved.target.kind == "cuda" and resolved.target.text("fast-math"):
            reason = "nvcc's --use_fast_math implies --ftz=true"
            yield {"where": {"dtype": ["float32", "bfloat16"]}, "subnormals": "flush", "reason": reason}

    def pin(self, target: Target, elsewhere: Target) -> Target:
        if target.text("mcpu") == "native":
            return target.updated(mcpu=elsewhere.text("mcpu"), mattr=elsewhere.words("mattr"))
        if target.kind == "cuda":
            return target.updated(arch=target.text("arch") or elsewhere.text("arch"))
        return target

    def cost(self, target: Target) -> Cost:
        return _COSTS.get(target.kind, Cost())

    def trial_targets(self) -> Sequence[Sequence[str]]:
        """Put `cuda` in a group of its own, because a broken NVIDIA driver stops a whole plan."""
        return [("llvm", "llvm -device=arm_cpu", "opencl"), ("cuda",)]

    def emulators(self, arch: str, model: str) -> Sequence[Emulator] | str:
        return emulators.find_emulators(arch, model)

    def assumed_emulators(self, arch: str) -> Sequence[Emulator]:
        return emulators.assumed_emulators(arch)

    def check_model(self, model: str) -> None:
        emulators.check_model(model)

    def why_not_packed(self, resolved: Resolved) -> str:
        from opmatrix.backends.tvm.launcher.compiler import is_native

        packed = resolved.portable or (resolved.target.kind == "cuda" and is_native(resolved.arch))
        return "" if packed else _NOT_PACKED

    def unpack(self, resolved: Resolved, host: Host, bundle: Archive) -> Resolved:
        kind, cause = resolved.target.kind, resolved.unavailable
        if kind == "cuda" and not cause:
            cause = gpu.why_no_packed_run(resolved, host, bundle)
        return replace(resolved, unavailable=cause, portable=kind == "llvm", worker=f"packed {kind}")

    def why_not_compiled(self, target: Target, host: Host) -> str:
        return "nvcc isn't installed" if target.kind == "cuda" and "nvcc" not in host.libraries else ""

    def watch(self, seen: Callable[[Compiled, float], None]) -> Watcher:
        from opmatrix.backends.tvm.watching import TvmWatcher

        return TvmWatcher(seen)

    def why_not_for_tests(self, target: Target) -> str:
        return for_tests.why_not(target)

    def only_for_tests(self, target: Target) -> bool:
        return target.kind not in {"llvm", "cuda"} or bool(target.words("libs"))

    def resolve_for_test(self, target: Target, site: Site) -> Resolved:
        return for_tests.resolve_for_test(target, site.host, self.toolchain)

    def missing_for_test(self, target: Target, site: Site, promised: Collection[Target]) -> str:
        return unpromised(target, site.host, promised) if site.assumed else self._devices.absent(target)

    def test_argument(self, resolved: Resolved) -> str:
        return for_tests.as_json(resolved.target, self.toolchain)
