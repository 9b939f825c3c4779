"""A host, in the shape that `opmatrix host --json` prints and `--host=FILE` reads."""

from dataclasses import dataclass, field, replace
from typing import Self

from opmatrix.base.errors import InputError
from opmatrix.machine.target import Cost

FORMAT_VERSION = 1

CUDA_DRIVER = "cuda-driver"
"""In a host's libraries, the newest CUDA that its driver supports."""


@dataclass(frozen=True)
class Gpu:
    kind: str
    name: str
    arch: str = ""
    memory_bytes: int = 0


@dataclass(frozen=True)
class Emulator:
    command: tuple[str, ...]
    features: frozenset[str]
    cost: Cost


@dataclass(frozen=True)
class Host:
    os: str
    arch: str
    features: tuple[str, ...]
    cores: int
    """What CPU affinity and the cgroup's quota allow."""
    memory_bytes: int
    """Physical memory, or the cgroup's limit if that is less."""
    cpu: str = ""
    llvm_cpu: str = ""
    """What `-mcpu=native` starts from."""
    hidden: tuple[str, ...] = ()
    """Features that the CPU has and `OPMATRIX_DISABLE_FEATURES` hides."""
    gpus: tuple[Gpu, ...] = ()
    libraries: dict[str, str] = field(default_factory=dict)
    """Each library's version. Where only loading the library would tell that, it is the file's path."""
    nvcc_archs: tuple[str, ...] = ()
    """The GPU architectures that its nvcc compiles for. It is empty if they aren't known."""

    def gpu(self, kind: str) -> Gpu | None:
        """Return the GPU on which kernels of this kind run. Raises `InputError` if its driver is broken."""
        found = next((each for each in self.gpus if each.kind == kind), None)
        if not found and kind == "cuda" and (broken := self.libraries.get("nvidia-smi")):
            raise InputError(f"nvidia-smi is {broken}; mend NVIDIA's driver, or run other targets")
        return found

    def with_software_of(self, other: Self) -> Self:
        return replace(self, libraries=other.libraries, nvcc_archs=other.nvcc_archs)
