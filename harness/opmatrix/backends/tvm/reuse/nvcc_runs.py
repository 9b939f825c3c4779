"""Answers TVM's nvcc commands from NVRTC, and from the cache for the kernels that it lowers in every run.

A project or a fork may change how TVM calls nvcc, and the source may include any header. So the key is taken
where nvcc is started: it holds the command as it is then, and the source after preprocessing. NVRTC
takes only sources whose headers are among nvcc's files, so its key needs no preprocessing.
"""

import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from opmatrix import Source
from opmatrix.backends.tvm import nvcc, nvrtc
from opmatrix.backends.tvm.reuse import kernels
from opmatrix.backends.tvm.reuse.compiler import Unsure, compiler_variables
from opmatrix.toolkit import digest, key_of

_Made = TypeVar("_Made")
_Popen = subprocess.Popen
_PHASES = {"--cubin", "--fatbin", "--ptx"}


def compiled(source: Source, form: str, make: Callable[[Source], _Made]) -> _Made:
    """Call `kernels.compiled`, and answer the nvcc commands that `make` starts where that is possible."""

    class Replaying(subprocess.Popen[Any]):
        def __init__(self, args: Any, *more: Any, **options: Any) -> None:
            if _is_a_compile(args) and not options.get("cwd"):
                command = list(map(os.fspath, args))
                if made := _answer(source, command, options.get("env") or os.environ):
                    Path(command[command.index("-o") + 1]).write_bytes(made)
                    args = ["/bin/sh", "-c", ":"]
            super().__init__(args, *more, **options)

    tools = _tools()
    subprocess.Popen = Replaying  # type: ignore[misc]
    try:
        return kernels.compiled(source, form, make, tools)
    finally:
        subprocess.Popen = _Popen  # type: ignore[misc]


def _tools() -> list[str]:
    return [*nvcc.files(), *(library.files if (library := nvrtc.find()) else ())]


def _is_a_compile(command: object) -> bool:
    """Whether a command asks nvcc for one file of device code and nothing else."""
    if not isinstance(command, list | tuple) or not command or Path(os.fsdecode(command[0])).name != "nvcc":
        return False
    return "-o" in command[:-1] and not _PHASES.isdisjoint(command) and "--keep" not in command


def _answer(source: Source, command: Sequence[str], environment: Mapping[str, str]) -> bytes | None:
    """Return the command's output, or None if the caller has to run it, as it must to report an error."""
    with suppress(nvrtc.Declined):
        job = nvrtc.job_for(command, environment)
        return kernels.translated(
            source, "NVRTC's output", lambda: repr(job), lambda: nvrtc.run(job), _tools()
        )
    if kernels.is_lowered_each_time(source):
        with suppress(subprocess.CalledProcessError):
            return _from_nvcc(source, command, environment)
    return None


def _from_nvcc(source: Source, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
    at = command.index("-o")
    output, rest = Path(command[at + 1]), [*command[:at], *command[at + 2 :]]

    def code() -> str:
        try:
            text = _run([*(each for each in rest if each not in _PHASES), "-E"], environment)
        except subprocess.CalledProcessError:
            raise Unsure("nvcc can't preprocess a kernel's source alone") from None
        variables = compiler_variables(environment)
        words = re.split(r"[\s,=]", " ".join([*rest, *variables.values()]))
        named = [digest(each, kernels.store()) for each in words if os.access(each, os.R_OK)]
        parts = (each.replace(f"{output.parent}/", "") for each in (text, *rest))  # a temporary folder
        return key_of(*parts, variables, named)

    def make() -> bytes:
        _run(command, environment)
        return output.read_bytes()

    return kernels.translated(source, "nvcc's output", code, make, nvcc.files())


def _run(command: Sequence[str], environment: Mapping[str, str]) -> str:
    with _Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as process:
        text = process.communicate()[0]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return os.fsdecode(text)
