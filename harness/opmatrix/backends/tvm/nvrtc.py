"""Does the work of TVM's usual nvcc command with NVRTC, which is NVIDIA's compiler as a library.

nvcc spends nine tenths of a small kernel's time on the host's C++ headers and CUDA's runtime API, which NVRTC
doesn't read. TVM's own call of NVRTC can't turn fast math off, so this module translates its call of nvcc.
Any other flag or header, and any error, is left to nvcc.
"""

import ctypes
import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import NamedTuple

from opmatrix.backends.tvm import nvcc
from opmatrix.backends.tvm.tools import release
from opmatrix.toolkit import files_of

_OLDEST_MAJOR = 13
_COMMAND = re.compile(
    r"nvcc --(?P<form>cubin|fatbin) -O3 "
    r"-gencode arch=compute_(?P<arch>\w+),code=(sm_(?P=arch)|\[sm_(?P=arch),compute_(?P=arch)\]) "
    r"(-U__CUDA_NO_\w+ |--expt-relaxed-constexpr |--expt-extended-lambda )*(?P<fast>--use_fast_math )?"
    r"--ptxas-options=(?P<ptxas>-v,--register-usage-level=(10|\d),--warn-on-local-memory-usage) -o"
)
# TVM's source starts by including libcu++ for NVRTC, which takes as long as nvcc. Most kernels need only the
# integer types from it. These are the types that nvcc gives them on Linux.
_PROLOGUE = re.compile(r"\A\s*#ifdef __CUDACC_RTC__\n.*?\n#endif\n", re.DOTALL)
_INTEGERS = "".join(
    f"typedef signed {name} int{bits}_t; typedef unsigned {name} uint{bits}_t;\n"
    for bits, name in {8: "char", 16: "short", 32: "int", 64: "long"}.items()
)
_OTHER_HEADER = re.compile(r"include(?! <cuda_(fp|bf)\d+\.h>)")


class Declined(Exception):
    """NVRTC can't be relied on to do what an nvcc command would, so nvcc must run."""


class Library(NamedTuple):
    version: str
    files: tuple[str, str]
    """NVRTC's built-in headers, and NVRTC itself."""
    newer: bool
    """Whether it is of a later release than nvcc. Then it gets no code that will run, since a driver that
    suits nvcc may be too old for it."""


class Job(NamedTuple):
    """Everything that a compile reads, other than the files of NVRTC and of nvcc."""

    text: str
    form: str
    arch: str
    options: tuple[str, ...]


@functools.cache
def find() -> Library | None:
    """Return the NVRTC of nvcc's toolkit, or else that of NVIDIA's wheel if it can stand in for it."""
    own = release(nvcc.version())
    wants_nvcc = os.environ.get("TVM_CUDA_COMPILE_MODE", "").lower() == "nvcc" or _sets_up_nvcc(os.environ)
    if own[0] < _OLDEST_MAJOR or wants_nvcc:
        return None
    name = f"libnvrtc.so.{own[0]}"
    beside = (Path(each, name) for each in re.findall(r'-L([^"\s]+)', nvcc.settings().get("LIBRARIES", "")))
    for path in filter(Path.exists, (*beside, *files_of(["nvidia-cuda-nvrtc"], name))):
        for builtins in sorted(path.parent.glob(f"libnvrtc-builtins.so.{own[0]}.*")):
            version = release(builtins.name)
            if version >= own and nvcc.is_plain():
                return Library(".".join(map(str, version)), (str(builtins), str(path)), version > own)
    return None


def _sets_up_nvcc(environment: Mapping[str, str]) -> bool:
    return any(name.startswith("NVCC_") for name in environment)


def job_for(command: Sequence[str], environment: Mapping[str, str]) -> Job:
    """Translate an nvcc command that ends with its output and its source, and load NVRTC for it."""
    match = _COMMAND.fullmatch(" ".join(command[:-2]))
    if not (match and (library := find())) or _sets_up_nvcc(environment):
        raise Declined
    if library.newer and match["form"] == "fatbin":  # a cubin alone is never launched
        raise Declined
    text, replaced = _PROLOGUE.subn(_INTEGERS, Path(command[-1]).read_text())
    if not replaced or _OTHER_HEADER.search(text):
        raise Declined
    options = [f"--gpu-architecture=sm_{match['arch']}", "--minimal", "--no-cache", "--no-source-include"]
    options += (f"-I{each}" for each in nvcc.header_folders())
    options += (f"--ptxas-options={each}" for each in match["ptxas"].split(","))
    options += ["--use_fast_math"] if match["fast"] else []
    _load()
    return Job(text, match["form"], match["arch"], tuple(options))


def run(job: Job) -> bytes:
    """Return the cubin, or a fatbin that holds the cubin and its PTX."""
    dll, program = _load(), c_void_p()

    def call(function: str, *arguments: object) -> None:
        if getattr(dll, f"nvrtc{function}")(*arguments):
            raise Declined

    def output(kind: str) -> bytes:
        call(f"Get{kind}Size", program, byref(size := c_size_t()))
        call(f"Get{kind}", program, content := ctypes.create_string_buffer(size.value))
        return content.raw

    call("CreateProgram", byref(program), job.text.encode(), b"tvm_kernels.cu", 0, None, None)
    try:
        options = (c_char_p * len(job.options))(*map(os.fsencode, job.options))
        call("CompileProgram", program, len(options), options)
        cubin = output("CUBIN")
        return cubin if job.form == "cubin" else _fatbin(job.arch, elf=cubin, ptx=output("PTX").rstrip(b"\0"))
    finally:
        dll.nvrtcDestroyProgram(byref(program))


@functools.cache
def _load() -> ctypes.CDLL:
    library = find()
    assert library
    try:
        return [ctypes.CDLL(each) for each in library.files][-1]
    except OSError:
        raise Declined from None


def _fatbin(arch: str, **images: bytes) -> bytes:
    """Pack the images with the program that nvcc uses for that."""
    if not (program := shutil.which("fatbinary", path=nvcc.settings().get("PATH"))):
        raise Declined
    with tempfile.TemporaryDirectory() as folder:
        for kind, content in images.items():
            Path(folder, kind).write_bytes(content)
        named = (f"--image3=kind={kind},sm={arch},file={kind}" for kind in images)
        if subprocess.run(
            [program, "--create=all", "-64", *named], cwd=folder, capture_output=True
        ).returncode:
            raise Declined
        return Path(folder, "all").read_bytes()
