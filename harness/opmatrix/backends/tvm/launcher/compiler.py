"""Builds the launcher, and links kernels, for this architecture or another."""

import functools
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

from opmatrix import InputError
from opmatrix.toolkit import arch_name

OWN_FUNCTIONS = "-Bsymbolic-functions"
"""Without this flag, the loader would replace the float16 conversions that TVM emits with libgcc's."""
_PACKAGES = {"aarch64": "gcc-aarch64-linux-gnu", "x86_64": "gcc-x86-64-linux-gnu"}


def is_native(arch: str) -> bool:
    return platform.system() == "Linux" and arch == arch_name(platform.machine())


def compiler_for(arch: str) -> str:
    return "gcc" if is_native(arch) else f"{arch}-linux-gnu-gcc"


def package_for(arch: str) -> str:
    """Return the Debian or Ubuntu package that has the C compiler for an architecture."""
    return "gcc" if is_native(arch) else _PACKAGES[arch]


@functools.cache
def build_launcher(arch: str) -> bytes:
    source = Path(__file__).with_name("launcher.c")
    return _made(arch, "-O1", "-pthread", "-rdynamic", str(source), "-ldl")


def link_kernel(arch: str, object_code: bytes) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.o").write_bytes(object_code)
        return _made(arch, "-shared", f"-Wl,{OWN_FUNCTIONS}", f"{folder}/kernel.o", "-lm")


@functools.cache
def linker_files(arch: str) -> list[str]:
    """Return the programs that `link_kernel` runs, and the libraries that it links in."""
    programs = compiler_for(arch), _compiler(arch, "-print-prog-name=ld").strip()
    libraries = (_compiler(arch, f"-print-file-name={name}").strip() for name in ("libgcc.a", "libm.so.6"))
    return [*filter(None, map(shutil.which, programs)), *filter(os.path.isfile, libraries)]


@functools.cache
def system_root(arch: str) -> Path:
    """Return the folder whose `lib` has an architecture's loader and C library."""
    if is_native(arch):
        return Path("/")
    return Path(_compiler(arch, "-print-file-name=libc.so.6").strip()).parents[1].resolve()


def _made(arch: str, *arguments: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        _compiler(arch, "-o", f"{folder}/made", *arguments)
        return Path(folder, "made").read_bytes()


def _compiler(arch: str, *arguments: str) -> str:
    compiler = compiler_for(arch)
    try:
        done = subprocess.run([compiler, *arguments], capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise InputError(f"{compiler} isn't installed; Debian has it in {package_for(arch)}") from None
    if done.returncode:
        raise InputError(f"{compiler} is installed but fails: {done.stderr.strip()}")
    return done.stdout
