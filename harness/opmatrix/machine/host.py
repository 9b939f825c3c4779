"""A host, in the shape that `opmatrix host --json` prints and `--host=FILE` reads."""

from dataclasses import dataclass, field

FORMAT_VERSION = 1

CUDA_DRIVER = "cuda-driver"
"""In a host's libraries, the newest CUDA that its driver supports."""
TVM_CUDART = "tvm-cudart"
"""In a host's libraries, the major version of the CUDA runtime that TVM was linked to."""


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
    """Name and version or, where the version would take loading the library, its file."""
    nvcc_archs: tuple[str, ...] = ()
    """The GPU architectures that its nvcc compiles for. It is empty if they aren't known."""
