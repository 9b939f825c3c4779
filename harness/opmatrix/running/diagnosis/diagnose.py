"""Collects the causes, the stack and the libraries of a worker into one diagnosis."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path

from opmatrix.base.process.recorder import WorkerRecord
from opmatrix.running.diagnosis import versions
from opmatrix.running.diagnosis.instructions import illegal_instruction
from opmatrix.running.diagnosis.model import Diagnosis, LoadedLibrary
from opmatrix.running.diagnosis.openmp import two_openmp_runtimes

_MOST_STACK_LINES = 40
# A diagnosis leaves out these libraries, which belong to the system, Python or opmatrix's dependencies.
_ORDINARY = re.compile(
    r"/lib-dynload/|/(numpy|ml_dtypes|pydantic_core|psutil|yaml)/|"
    r"/(ld-linux|lib(c|m|dl|rt|util|pthread|gcc_s|z|bz2|lzma|ffi|crypto|ssl|uuid|expat|python[\d.]+))[.-][^/]*$"
)
_HARNESS_FRAME = re.compile(
    r'File "(<frozen |.*/opmatrix/(base/process|running)/)|^Extension modules:|^$|'
    r"/(libpython|python[\d.]*\(|_ctypes\.|libffi)|/libc\.so\.6\((\+|gsignal|raise|__libc_start)|/launcher\("
)


def diagnose(
    record: WorkerRecord,
    arch: str,
    needs: Set[str],
    hung: bool,
    seen: Sequence[str],
    known: Mapping[str, str],
) -> Diagnosis:
    """Explain a worker's record. The backends supply the causes in `seen`, and the versions in `known`."""
    stack = list(_stack(record.stacks))
    causes = [
        illegal_instruction(record, arch, needs),
        *seen,
        two_openmp_runtimes(record.loaded),
        _hang(stack) if hung else "",
    ]
    libraries = [
        LoadedLibrary(each.path, versions.describe(each.path, known.get(each.path, "")), each.by)
        for each in record.loaded
        if not _ORDINARY.search(each.path)
    ]
    return Diagnosis(tuple(filter(None, causes)), tuple(stack[:_MOST_STACK_LINES]), tuple(libraries))


def _stack(lines: Sequence[str]) -> Iterator[str]:
    """Yield a stack without the frames of the harness and the interpreter, or headings left empty by that."""
    kept = [
        re.sub(r"^(?=/)|\[0x\w+\]$", "  ", line).rstrip() for line in lines if not _HARNESS_FRAME.search(line)
    ]
    for line, following in zip(kept, [*kept[1:], ""], strict=False):
        if line.startswith(" ") or following.startswith(" "):
            yield line


def _hang(stack: Sequence[str]) -> str:
    frames = (re.match(r'  File "(.*)", line (\d+) in (.*)', line) for line in stack)
    own = [
        f"{each[3]} ({Path(each[1]).name}:{each[2]})"
        for each in frames
        if each and "/backends/" not in each[1]
    ]
    place = f" in {own[0]}" if own else ""
    return f"a hang{place}: the stack shows where the worker was. If it is only slow, raise the time limit"
