"""Works out which hardware a guard tests for, and which hardware a target needs."""

import functools
import re
from dataclasses import dataclass

from opmatrix.commands.audit.suites.spelling import DEVICE_KINDS, kind_of, read, untagged
from opmatrix.machine import cpus
from opmatrix.machine.host import Host
from opmatrix.machine.needs import with_article
from opmatrix.machine.triple import parse_triple

Guards = frozenset[str]
"""What the code has tested for: keys of `_WORDS`, the constants below, or the text of named targets."""

NONE: Guards = frozenset()
SKIPPED = "skipped"
TOLERATED = "tolerated"
"""The guard that holds where a failure is expected, or is turned into a skip."""
SOFTWARE = "software"
"""The topic of a condition about software. It guards no hardware, whatever its reason says."""
FAMILIES: Guards = frozenset({"x86", "arm", "riscv", "powerpc"})
MACHINES: Guards = frozenset({"x86_64", "i686", "aarch64", "arm64", "armv7l", "riscv64", "ppc64le"})
"""The names that `platform.machine()` gives. A 64-bit Arm is `arm64` on macOS, and `aarch64` on Linux."""

_WORDS = {
    "gpu": "(multi)?gpus?",
    "cuda": r"(py)?cuda\w*|cudnn|cublas\w*|curand|cutlass|nvcc|nvptx|nvrtc|nvidia|nvshmem|nccl|tensor ?cores?"
    r"|tensorrt|thrust|ampere|hopper|sm ?\d\d+a?",
    "rocm": "rocm|rocblas|hipblas|hip|miopen|matrixcore|amdgpu",
    "opencl": r"(py)?opencl\w*|clml|adreno|mali",
    "vulkan": "vulkan",
    "metal": "metal|mps|darwin|macos",
    "webgpu": "webgpu",
    "opengl": "opengl",
    "hexagon": "hexagon",
    "x86": r"x86|x64|amd64|i[36]86|intel|avx\w*|s?sse\d\w*|vnni|amx|f16c|fma|haswell|skylake|cascadelake"
    "|sapphirerapids",
    "arm": r"arm(64|32|v\d\w*)?|aarch64|aprofile|neon|asimd\w*|s[vm]e2?|dotprod|i8mm|cortex|neoverse"
    r"|graviton\d?",
    "riscv": r"riscv\d*|rvv",
    "powerpc": r"(powerpc|ppc)\w*",
    "cpu": "cpuinfo|cpuid|lscpu|cpu (has )?(features?|flags?)|(host|system) cpu|has features?",
    SOFTWARE: "platform|win(32|dows)|nt|posix|linux|ci|(python|py) version|version info|(?<=^ )version(?= $)",
}
_TOPIC = re.compile("|".join(rf"\b(?P<{topic}>{words})\b" for topic, words in _WORDS.items()))
_EVERY_CPU_HAS = {"", "generic", "native", "x86-64", "sse", "sse2", "fp", "fp-armv8", "neon", "64bit"}
_X86_CPUS = r"x86.*|core.*|.*(lake|well|bridge|rapids|mont|ver\d)(-.*)?|nehalem|westmere|kn[lm]|bonnell"
_ARM_CPUS = r"(cortex|neoverse|apple|thunderx|ampere|exynos).*|a64fx|carmel|kryo|grace"


@dataclass(frozen=True)
class Need:
    what: str
    """The hardware in words for a message, such as "a GPU"."""
    met_by: Guards
    mark: str
    """The source of a decorator that skips a test without this kind of device or architecture."""
    device: bool = False


@functools.lru_cache(maxsize=1 << 16)
def topics(text: str) -> Guards:
    """Return the topics that a name or a short string mentions: `requires_x86_vnni` mentions x86."""
    if len(text) > 200:
        return NONE
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return frozenset(str(match.lastgroup) for match in _TOPIC.finditer(words))


def of_kind(text: str) -> Guards:
    """Return the guards that `device_enabled` or `exist` sets. They test the kind, so `llvm` has none."""
    return topics(kind_of(text))


def _names_of(arch: str, apple: bool) -> Guards:
    """Return the guards that hold on this architecture: its family, and its names from `uname`."""
    if arch == "aarch64":
        return frozenset({"arm", "arm64" if apple else arch})
    return topics(arch) | {name for name in MACHINES - {"aarch64", "arm64"} if topics(name) == topics(arch)}


def admits(guards: Guards, host: Host) -> bool:
    """Whether code under these guards runs on this host's architecture."""
    here = not guards & (FAMILIES | MACHINES) or guards & _names_of(host.arch, host.os == "darwin")
    return bool(here) and SKIPPED not in guards


@functools.lru_cache(maxsize=4096)
def need_of(text: str) -> Need | None:
    kind = kind_of(text)
    if kind in DEVICE_KINDS:
        mark = f'pytest.mark.skipif(not tvm.testing.device_enabled("{kind}"), reason="needs {kind}")'
        if kind == "hexagon":
            return Need("a Hexagon DSP", topics(kind), mark, device=True)
        return Need("a GPU", topics(kind) | {"gpu"}, mark, device=True)
    if kind != "llvm" or (target := read(text)) is None:
        return None
    target = untagged(target)
    cpu = target.text("mcpu")
    features = [word[1:] for word in target.words("mattr") if word[0] == "+"]
    features = [name for name in features if name not in _EVERY_CPU_HAS]
    if triple := target.text("mtriple"):
        arch = parse_triple(triple).arch
    elif not (arch := arch_of(cpu, features)):
        return None
    names = '("aarch64", "arm64")' if arch == "aarch64" else f'("{arch}",)'
    mark = f'pytest.mark.skipif(platform.machine() not in {names}, reason="needs {arch}")'
    special = [cpu] * (cpu not in _EVERY_CPU_HAS) + features
    what = f"{with_article(arch)} CPU"
    met_by = (_names_of(arch, bool(re.search("apple|darwin|macos", text))) or FAMILIES | MACHINES) | {"cpu"}
    return Need(f"{what} ({', '.join(special)})" if special else what, met_by, mark)


def arch_of(cpu: str, features: list[str]) -> str:
    """Return the architecture that has this CPU or these features, or "" if none in particular is needed."""
    if cpu not in _EVERY_CPU_HAS:
        for arch, pattern in (("x86_64", _X86_CPUS), ("aarch64", _ARM_CPUS)):
            if re.fullmatch(pattern, cpu):
                return arch
    for name in features:
        if re.fullmatch(r"v[89](\.\d)?a", name):
            return "aarch64"
        for arch in cpus.FEATURES:
            if cpus.find_feature(arch, name):
                return arch
    return ""
