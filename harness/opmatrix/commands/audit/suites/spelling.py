"""Tells targets from other strings, and reads the spellings that TVM has had."""

import functools
import re

from opmatrix.backends.tvm.targets import spelling as tvm_spelling
from opmatrix.base.errors import InputError
from opmatrix.machine.target import Target

DEVICE_KINDS = ("cuda", "nvptx", "rocm", "opencl", "vulkan", "metal", "webgpu", "opengl", "hexagon")
TELLING_KINDS = ("llvm", *DEVICE_KINDS)
"""The kinds that mark a list of targets. The others are ordinary words too, and count only beside these."""
_KINDS = (*TELLING_KINDS, "c", "stackvm", "ext_dev", "sdaccel", "aocl", "aocl_sw_emu", "mkl", "onednn")
_TAGS = {
    r"nvidia/(geforce|nvidia|tesla|jetson|quadro|tegra|gtx|rtx|nvs)[\w.-]*": "cuda",
    r"apple/m\d-gpu[\w-]*": "metal",
    r"qcom/adreno-opencl[\w-]*": "opencl",
    r"qcom/hexagon[\w-]*": "hexagon",
    r"raspberry-pi/[\w-]*aarch64": "llvm -mtriple=aarch64-linux-gnu",
    r"aws/cpu/c5\.\w+": "llvm -mcpu=skylake-avx512",
}
_TARGET = re.compile(
    rf"\s*(({'|'.join(_KINDS)})(\s+--?[a-z].*)?|{'|'.join(_TAGS)}|\{{.*\"kind\"\s*:\s*\"({'|'.join(_KINDS)})\".*)\s*",
    re.DOTALL,
)
_FLAG = re.compile(r"(?<=\s)(--?[\w-]+)(?=\s+-|\s*$)")

CONSTRUCTORS = {
    "cuda": "cuda",
    "rocm": "rocm",
    "hexagon": "hexagon",
    "mali": "opencl -device=mali",
    "bifrost": "opencl -device=bifrost",
    "adreno": "opencl -device=adreno",
    "intel_graphics": "opencl -device=intel_graphics",
    "arm_cpu": "llvm -device=arm_cpu",
    "rasp": "llvm -device=arm_cpu -mtriple=armv7l-linux-gnueabihf",
    "riscv_cpu": "llvm -device=riscv_cpu -mtriple=riscv64-linux-gnu",
}
"""The target that each function of `tvm.target` makes."""
_BOARDS = {
    "pixel2|mate10(pro)?|p20(pro)?": "aarch64-linux-android",
    "rasp4b64|rk3399|ultra96|thunderx": "aarch64-linux-gnu",
    "rasp3b|rasp4b|pynq|beagleai|stm32mp1": "armv7l-linux-gnueabihf",
}

_ONLY_TVMS = ("opencl", "vulkan", "metal", "rocm", "nvptx")
_LLVM = re.compile(rb"[\"']llvm[\"' ;]")
_LIBRARIES = "torch|jax|cupy|tensorflow|mxnet|paddle|numba|triton|onnxruntime|transformers"
_OTHER_LIBRARY = re.compile(
    rf"(import|from) +({_LIBRARIES})|({_LIBRARIES})(\.\w|[\"',]|\r?$)|[\"']cpu[\"']".encode(), re.MULTILINE
)


@functools.lru_cache(maxsize=4096)
def is_target(text: str) -> bool:
    return _TARGET.fullmatch(text) is not None


def bare_kinds(source: bytes) -> tuple[str, ...]:
    """Return the kinds whose bare name is a target in a file. `cuda` may be PyTorch's, `hexagon` a shape."""
    if _in_code(_LLVM, source):
        return TELLING_KINDS
    return _ONLY_TVMS if _in_code(_OTHER_LIBRARY, source) else ("cuda", *_ONLY_TVMS)


def _in_code(pattern: re.Pattern[bytes], source: bytes) -> bool:
    starts = (match.start() for match in pattern.finditer(source))
    return any(b"#" not in source[source.rfind(b"\n", 0, start) + 1 : start] for start in starts)


def is_unmistakable(text: str) -> bool:
    kind = kind_of(text)
    return kind == "llvm" or (kind in TELLING_KINDS and text.strip() != kind)


@functools.lru_cache(maxsize=4096)
def names_targets(variable: str) -> bool:
    return re.search(r"(?i)target|tgt", variable) is not None


def constructed(function: str, model: str, arch: str, options: str) -> str:
    words = [CONSTRUCTORS[function], model and f"-model={model}", arch and f"-arch={arch}", options]
    if function == "arm_cpu":
        words += [f"-mtriple={triple}" for boards, triple in _BOARDS.items() if re.fullmatch(boards, model)]
    return " ".join(filter(None, words))


@functools.lru_cache(maxsize=4096)
def kind_of(text: str) -> str:
    if target := read(text):
        return untagged(target).kind
    return next(iter(re.findall(rf"\b({'|'.join(_KINDS)})\b", text)), "")


def keys_of(target: Target) -> frozenset[str]:
    """Return the keys by which TVM chose a schedule. The slip `arm-cpu` counts as `arm_cpu`."""
    return frozenset(key.replace("-", "_") for key in (*target.words("device"), *target.words("keys")))


def untagged(target: Target) -> Target:
    """Replace a tag by as much of its target as says what hardware it needs."""
    spelled = next((text for tag, text in _TAGS.items() if re.fullmatch(tag, target.kind)), None)
    return tvm_spelling.read(spelled) if spelled else target


@functools.lru_cache(maxsize=4096)
def read(text: str) -> Target | None:
    try:
        return parse(text)
    except InputError:
        return None


def parse(text: str) -> Target:
    """Read a target, allowing old TVM's flags with no value (`--system-lib`) and `-target` for a triple."""
    if not text.lstrip().startswith("{"):
        text = _FLAG.sub(r"\1=1", re.sub(r"(?<=\s)--?target\b(?!-)", "-mtriple", text))
    try:
        return tvm_spelling.read(text)
    except (AttributeError, RecursionError):  # a mapping whose keys aren't strings, or that nests without end
        raise InputError("it isn't a mapping of options") from None
