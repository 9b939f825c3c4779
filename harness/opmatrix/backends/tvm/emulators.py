"""Finds the CPUs that this machine's QEMU can emulate, and asks each one for its features."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from opmatrix import Cost, InputError
from opmatrix.backends.tvm.launcher.command import launcher_command
from opmatrix.backends.tvm.launcher.compiler import build_launcher, compiler_for, package_for
from opmatrix.toolkit import Emulator, features_in, unknown

_COST = Cost(210, 5_000)
# A target runs on the least capable model that has its features, so that undeclared instructions crash.
_MODELS = {"aarch64": ("cortex-a53", "max"), "x86_64": ("max",)}

# These are the features of QEMU 7.2's `max` model. Later versions only add to them.
_MOST_FEATURES = {
    "aarch64": "fp neon crc lse rcpc rcpc2 flagm jscvt frint rdm fcma fp16 fp16fml dotprod i8mm bf16 sve sve2"
    " f32mm f64mm sme sme_f64f64 sme_i16i64 aes sha2 sha3 sm4",
    "x86_64": "sse2 sse3 ssse3 sse4_1 sse4_2 sse4a popcnt cx16 movbe lzcnt bmi1 bmi2 avx f16c fma avx2 adx"
    " aes vaes pclmulqdq",
}


def assumed_emulators(arch: str) -> tuple[Emulator, ...]:
    """Return the emulators that a CI job with `emulate: true` is assumed to have."""
    return (Emulator((f"qemu-{arch}", "-cpu", "max"), frozenset(_MOST_FEATURES[arch].split()), _COST),)


def find_emulators(arch: str, model: str) -> tuple[Emulator, ...] | str:
    """Return the emulators, or say what is missing. A `model` of this architecture replaces the rest."""
    program = f"qemu-{arch}"
    packages = {program: "qemu-user", compiler_for(arch): package_for(arch)}
    if missing := [name for name in packages if not shutil.which(name)]:
        remedy = f"install Debian's {' and '.join(packages[name] for name in missing)}, or the like"
        return f"can't be emulated without {' and '.join(missing)}; {remedy}"
    models = [model] if model and model.partition(",")[0] in _models_of(program) else _MODELS[arch]
    return tuple(_asked(arch, (program, "-cpu", each)) for each in models)


def check_model(model: str) -> None:
    known = [each for arch in _MODELS if shutil.which(f"qemu-{arch}") for each in _models_of(f"qemu-{arch}")]
    if known and (name := model.partition(",")[0]) not in known:
        raise InputError(unknown("CPU model", name, known, "QEMU"))


def _models_of(program: str) -> list[str]:
    listing = _run([program, "-cpu", "help"]).stdout  # QEMU's exit status is meaningless here
    return re.findall(r"^(?:x86 | +)(\S+)", listing.partition("Recognized")[0], re.MULTILINE)


def _asked(arch: str, command: tuple[str, ...]) -> Emulator:
    with tempfile.TemporaryDirectory() as folder:
        done = _run(launcher_command(build_launcher(arch), Path(folder), arch, command))
    if done.returncode or not re.fullmatch(r"( [0-9a-f]+)+\n", done.stdout):
        cause = done.stderr.strip() or f"it exited with status {done.returncode}"
        raise InputError(f"'{' '.join(command)}' can't run a program: {cause}")
    return Emulator(command, features_in(arch, done.stdout), _COST)


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{command[0]} is installed but doesn't work: {error}") from None
