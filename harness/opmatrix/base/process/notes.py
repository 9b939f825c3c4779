"""Writes the notes that a worker's owner reads if the worker crashes or hangs.

A line that starts with `! ` holds a keyword and its values. The other lines are stack traces.
"""

import ctypes
import faulthandler
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from opmatrix.base.process.libc import libc

OUR_LOG = "OPMATRIX_LOADER_LOG"
_SA_SIGINFO, _SA_NODEFER = 4, 0x40000000
_MOST_FRAMES = 64
_CPUID_LEAVES = (0, 1, 6, 2)  # glibc's indices of 1, 7.0, 7.1 and 0x80000001
_AT_HWCAPS = (16, 26)


class _Signal(ctypes.Structure):
    """The start of Linux's siginfo_t."""

    _fields_ = (
        ("number", ctypes.c_int),
        ("errno", ctypes.c_int),
        ("code", ctypes.c_int),
        ("at", ctypes.c_void_p),
    )


_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(_Signal), ctypes.c_void_p)


class _Action(ctypes.Structure):
    """glibc's struct sigaction."""

    _fields_ = (
        ("handler", _Handler),
        ("mask", ctypes.c_ulong * 16),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


_file = [2]


def notes_descriptor() -> int:
    """Return the file to which a worker, or a process that it starts, writes its stack as it dies."""
    return _file[0]


def keep_notes(file: int) -> None:
    _file[0] = file
    os.set_inheritable(file, False)
    if os.environ.pop(OUR_LOG, None):  # programs that the worker starts must not write to the log
        del os.environ["LD_DEBUG"], os.environ["LD_DEBUG_OUTPUT"]
    sys.addaudithook(_note_opening)
    os.register_at_fork(after_in_child=_reset_handlers)
    glibc = hasattr(libc(), "gnu_get_libc_version") and os.uname().machine in {"x86_64", "aarch64"}
    action = _Action(_HANDLER, flags=_SA_SIGINFO | _SA_NODEFER) if glibc else None
    # QEMU 7.2 enters an x86 signal handler with a misaligned stack, on which Python would crash with SIGSEGV.
    # So only faulthandler runs there. QEMU fakes /proc/self/exe, but not this link.
    if action and Path("/proc/thread-self/exe").resolve().name.startswith("qemu-x86_64"):
        _note_cpu_features()
        action = None
    if action:
        libc().sigaction(signal.SIGTERM, ctypes.byref(action), None)
    faulthandler.enable(file)
    faulthandler.register(signal.SIGTERM, file, chain=True)  # the safe handler goes first
    if action:
        libc().sigaction(signal.SIGILL, ctypes.byref(action), None)


def _reset_handlers() -> None:
    """Reset the handlers in a process that a kernel forks, so that its stack isn't taken for the worker's."""
    faulthandler.unregister(signal.SIGTERM)
    faulthandler.enable()
    for number in (signal.SIGTERM, signal.SIGILL):
        libc().signal(number, ctypes.c_void_p(signal.SIG_DFL))


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    """Note which line of Python opens a library. The loader's log only says that ctypes did."""
    if event == "ctypes.dlopen" and arguments[0]:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") == "ctypes":
            frame = frame.f_back
        _write(f"! opened {os.fsdecode(arguments[0])}\t{frame.f_code.co_filename}:{frame.f_lineno}")


def _note_and_die(number: int, info: Any, context: int) -> None:
    """Note the native stack on SIGILL or SIGTERM, and then die of that signal.

    This runs Python in a signal handler, so it can't serve SIGSEGV or SIGABRT, where the heap may be damaged.
    """
    try:
        frames = (ctypes.c_void_p * _MOST_FRAMES)()
        found = frames[: libc().backtrace(frames, _MOST_FRAMES)]
        if number == signal.SIGILL:
            faulthandler.dump_traceback(notes_descriptor())
        if number == signal.SIGILL and info.contents.code > 0:  # raised by the CPU, and not by kill()
            at = info.contents.at
            _write(f"! instruction {ctypes.string_at(at, 4).hex()}")
            _note_cpu_features()
            found = found[found.index(at) :] if at in found else [at]
        _write("Native stack of the worker:")
        libc().backtrace_symbols_fd((ctypes.c_void_p * len(found))(*found), len(found), notes_descriptor())
    finally:
        libc().signal(number, ctypes.c_void_p(signal.SIG_DFL))
        getattr(libc(), "raise")(number)


_HANDLER = _Handler(_note_and_die)


def _note_cpu_features() -> None:
    """Write down the CPU's feature bits, in the same form as the launcher does."""
    words = []
    if os.uname().machine == "aarch64":
        auxiliary = ctypes.CFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)(("getauxval", libc()))
        words = [auxiliary(each) for each in _AT_HWCAPS]
    elif hasattr(libc(), name := "__x86_get_cpuid_feature_leaf"):  # glibc has it since 2.33
        leaf = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_uint), ctypes.c_uint)((name, libc()))
        words = [word for each in _CPUID_LEAVES for word in leaf(each)[:4]]
    _write(f"! cpu {' '.join(f'{word:x}' for word in words)}")


def _write(line: str) -> None:
    with suppress(OSError):  # a full disk loses only the diagnosis
        os.write(notes_descriptor(), os.fsencode(f"{line}\n"))
