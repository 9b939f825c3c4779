"""Caches nvcc's output for the kernels that TVM has to lower in every run.

A project or a fork may change how TVM calls nvcc, and the source may include any header. So the key is taken
where nvcc is started: it holds the command as it is then, and the source after preprocessing.
"""

import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from opmatrix import Source
from opmatrix.backends.tvm import nvcc
from opmatrix.backends.tvm.reuse import kernels
from opmatrix.backends.tvm.reuse.compiler import Unsure, compiler_variables
from opmatrix.toolkit import digest, key_of

_Made = TypeVar("_Made")
_Popen = subprocess.Popen
_PHASES = {"--cubin", "--fatbin", "--ptx"}


def compiled(source: Source, form: str, make: Callable[[Source], _Made]) -> _Made:
    """Call `kernels.compiled`, and let the runs of nvcc that `make` starts use the cache too."""

    class Replaying(subprocess.Popen[Any]):
        def __init__(self, args: Any, *more: Any, **options: Any) -> None:
            if _is_a_compile(args) and not options.get("cwd") and kernels.is_lowered_each_time(source):
                with suppress(subprocess.CalledProcessError):  # the caller's own run then reports it
                    _write_output(source, list(map(os.fspath, args)), options.get("env") or os.environ)
                    args = ["/bin/sh", "-c", ":"]
            super().__init__(args, *more, **options)

    tools = nvcc.files()
    subprocess.Popen = Replaying  # type: ignore[misc]
    try:
        return kernels.compiled(source, form, make, tools)
    finally:
        subprocess.Popen = _Popen  # type: ignore[misc]


def _is_a_compile(command: object) -> bool:
    """Whether a command asks nvcc for one file of device code and nothing else."""
    if not isinstance(command, list | tuple) or not command or Path(os.fsdecode(command[0])).name != "nvcc":
        return False
    return "-o" in command[:-1] and not _PHASES.isdisjoint(command) and "--keep" not in command


def _write_output(source: Source, command: Sequence[str], environment: Mapping[str, str]) -> None:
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

    output.write_bytes(kernels.translated(source, "nvcc's output", code, make, nvcc.files()))


def _run(command: Sequence[str], environment: Mapping[str, str]) -> str:
    with _Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as process:
        text = process.communicate()[0]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return os.fsdecode(text)
