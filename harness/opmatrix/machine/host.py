"""A host, in the shape that `opmatrix host --json` prints and `--host=FILE` reads."""

from dataclasses import dataclass, field, replace
from typing import Self

from opmatrix.base.errors import InputError
from opmatrix.machine.target import Cost

FORMAT_VERSION = 1

CUDA_DRIVER = "cuda-driver"
"""The key in `Host.libraries` whose value is the newest CUDA version that the driver supports."""


@dataclass(frozen=True)
class Gpu:
    """One of a host's GPUs. `kind` is a word such as `cuda`, and `arch` is a name such as `sm_80`."""

    kind: str
    name: str
    arch: str = ""
    memory_bytes: int = 0


@dataclass(frozen=True)
class Emulator:
    """An emulated CPU: the command that runs a program on it, its features, and its estimated speed."""

    command: tuple[str, ...]
    features: frozenset[str]
    cost: Cost


@dataclass(frozen=True)
class Host:
    """The hardware and libraries of this machine, a profile or a CI job. Targets are resolved against it."""

    os: str
    arch: str
    features: tuple[str, ...]
    cores: int
    """The number of cores that CPU affinity and the cgroup's quota allow."""
    memory_bytes: int
    """The size of physical memory, or the cgroup's limit if that is less."""
    cpu: str = ""
    llvm_cpu: str = ""
    """LLVM's name for the CPU, from which `-mcpu=native` starts."""
    hidden: tuple[str, ...] = ()
    """The features that the CPU has and `OPMATRIX_DISABLE_FEATURES` hides."""
    gpus: tuple[Gpu, ...] = ()
    libraries: dict[str, str] = field(default_factory=dict)
    """Each library's version, or its file's path if only loading the library would tell the version."""
    nvcc_archs: tuple[str, ...] = ()
    """The GPU architectures that its nvcc compiles for. It is empty if they aren't known."""

    def gpu(self, kind: str) -> Gpu | None:
        """Return the GPU on which kernels of this kind run. Raises `InputError` if its driver is broken."""
        found = next((each for each in self.gpus if each.kind == kind), None)
        if not found and kind == "cuda" and (broken := self.libraries.get("nvidia-smi")):
            raise InputError(f"nvidia-smi is {broken}; mend NVIDIA's driver, or run other targets")
        return found

    def with_software_of(self, other: Self) -> Self:
        """Return this hardware with another host's libraries and tools, but not with its GPU's driver."""
        libraries = {
            name: it for name, it in other.libraries.items() if name not in {CUDA_DRIVER, "nvidia-smi"}
        }
        return replace(self, libraries=libraries, nvcc_archs=other.nvcc_archs)
