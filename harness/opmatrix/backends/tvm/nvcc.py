"""Identifies NVIDIA's compiler, and compiles TVM's CUDA source with it."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import tvm_ffi

from opmatrix import Broken, Source
from opmatrix.backends.tvm.cuda_device import COMPILE_CALLBACK
from opmatrix.backends.tvm.tools import find_nvcc
from opmatrix.toolkit import version_of

_NO_FAST_MATH = "TVM_CUDA_NVCC_NO_FAST_MATH"
_PROGRAMS = ("nvcc", "nvcc.profile", "cicc", "ptxas", "fatbinary", "gcc", "g++", "ld")
# Under _GNU_SOURCE, which g++ defines, glibc 2.42 declares C23's rsqrt as noexcept. CUDA's headers before
# 13.2 declare it without, and then nothing compiles. These flags hide glibc's declaration.
_GLIBC_CLASH = re.compile(r"exception specification is incompatible .*math_functions")
_WITHOUT_C23_MATH = ["-U_GNU_SOURCE", "-D_DEFAULT_SOURCE"]


@functools.cache
def version() -> str:
    """Return nvcc's version, and put nvcc on PATH, since TVM looks for it only there."""
    path = find_nvcc() or "nvcc"
    if (found := version_of(path)) == "broken":
        raise Broken(f"'{path} --version' fails")
    os.environ["PATH"] += os.pathsep + str(Path(path).parent)
    return found


@functools.cache
def settings() -> dict[str, str]:
    """Return the variables of nvcc's profile. nvcc is asked, since it may be a wrapper script."""
    return dict(re.findall(r"(?m)^#\$ (\w+)=(.*)", _steps("nvcc")))


def is_plain() -> bool:
    """Whether the nvcc on PATH does just what its toolkit's does. A wrapper script may add flags."""
    program = Path(settings().get("_HERE_", "/"), "nvcc")
    return program.exists() and _steps(str(program)) == _steps("nvcc")


@functools.cache
def _steps(program: str) -> str:
    version()
    said = subprocess.run([program, "--dryrun", "--cubin", "x.cu"], capture_output=True).stderr
    return re.sub(r"tmpxft_\w+", "", os.fsdecode(said))  # these names hold the process's id


def header_folders() -> list[str]:
    return re.findall(r'"-I([^"]+)"', settings().get("INCLUDES", ""))


@functools.cache
def files() -> list[str]:
    """Return nvcc's programs, libraries and headers."""
    paths = None, settings().get("PATH"), settings().get("CICC_PATH")
    programs = {shutil.which(name, os.F_OK, path) for name in _PROGRAMS for path in paths}
    folders = [*header_folders(), *filter(None, [settings().get("NVVMIR_LIBRARY_DIR")])]
    read = [
        file for each in folders for name in ("*.*", "crt/*", "nv/**/*") for file in Path(each).glob(name)
    ]
    return sorted([*filter(None, programs), *(str(each) for each in read if each.is_file())])


def compile_kernel(source: Source, form: str, host_used: bool = True) -> tuple[Any, str, bytes]:
    """Compile a kernel, and return TVM's executable, its entry's name, and the cubin or fatbin.

    Without a driver, TVM only writes the CUDA source. With a driver, it calls back for the binary.
    """
    import tvm

    from opmatrix.backends.tvm import tir
    from opmatrix.backends.tvm.unused_host import with_unoptimised_host

    version()
    target = source.resolved.target
    os.environ[_NO_FAST_MATH] = "" if target.text("fast-math") else "1"
    arch = target.text("arch").removeprefix("sm_")
    codes = f"sm_{arch}" if form == "cubin" else f"[sm_{arch},compute_{arch}]"

    @functools.cache
    def binary(text: str) -> bytes:
        source.keep("kernel.cu", lambda: text)
        try:
            return _run_nvcc(text, form, ["-gencode", f"arch=compute_{arch},code={codes}"])
        except RuntimeError as error:  # TVM's message starts with the whole source
            said = str(error).rpartition("Compilation error:")[2].strip()
            first = re.search(r"(error|fatal) *:.*", said)
            raise RuntimeError(f"nvcc: {first[0] if first else 'failed'}\n{said}") from None

    tvm_ffi.register_global_func(COMPILE_CALLBACK, lambda text: binary(str(text)), override=True)
    with tir.scheduled(source) as (module, entry, compile_for):
        executable = tvm.compile(
            module, target=compile_for if host_used else with_unoptimised_host(compile_for)
        )
        if len(devices := executable.mod.imports) != 1:
            raise ValueError(f"the schedule gives {len(devices)} CUDA modules in place of one")
        made = binary(str(devices[0].inspect_source("cuda")))
    source.keep(f"kernel.{form}", lambda: made)
    return executable, entry, made


def _run_nvcc(text: str, form: str, flags: list[str]) -> bytes:
    """Compile as TVM does. C++'s headers may need _GNU_SOURCE, so it is undefined only after a clash."""
    from tvm.support import nvcc

    try:
        return bytes(nvcc.compile_cuda(text, form, flags, compiler="nvcc"))
    except RuntimeError as error:
        if not _GLIBC_CLASH.search(str(error)):
            raise
    return bytes(nvcc.compile_cuda(text, form, flags, _WITHOUT_C23_MATH, compiler="nvcc"))
