"""Runs a compiled CPU kernel in a separate launcher process, which shares the worker's buffers."""

import socket
import subprocess
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from opmatrix import Built, Source
from opmatrix.backends.tvm.launcher.command import launcher_command
from opmatrix.toolkit import Code, Died, Region, dlpack_code, ending, notes_descriptor

_BY_SIGNAL = 128


def launch_apart(code: Code, runtime: Mapping[str, bytes], source: Source) -> Built:
    resolved, buffers = source.resolved, source.buffers
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        library.write_bytes(code.files[library.name])
        command = launcher_command(runtime["launcher"], Path(folder), resolved.arch, resolved.emulator)
        arguments = [
            str(buffers.size),
            str(library),
            f"__tvm_ffi_{code.entry}",
            *map(_described, buffers.regions),
        ]
        return Built(_Launcher(command, buffers.descriptor, arguments).launch)


def _described(region: Region) -> str:
    dtype = region.tensor.dtype
    start, guard = region.offset + region.front, region.offset + region.memory.size
    kind = dlpack_code(dtype.name)
    return " ".join(map(str, (start, guard, kind, 8 * dtype.itemsize, *region.tensor.shape)))


class _Launcher:
    """A running launcher. Its process is killed when this object is dropped."""

    def __init__(self, command: Sequence[str], memory: int, arguments: Sequence[str]) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            descriptors = theirs.fileno(), notes_descriptor(), memory
            self._process = subprocess.Popen(
                [*command, *map(str, descriptors), *arguments], pass_fds=descriptors
            )
        weakref.finalize(self, _end, self._socket, self._process)
        self._await()

    def launch(self, *_: object) -> None:
        with suppress(ConnectionError):  # if the launcher has died, `_await` reports how
            self._socket.sendall(b".")
        self._await()

    def _await(self) -> None:
        answer = b""
        while not answer.endswith(b"\0"):
            try:
                part = self._socket.recv(4096)
            except ConnectionError:
                part = b""
            if not part:
                status = self._process.wait()
                raise Died(f"the launcher {ending(_BY_SIGNAL - status if status > _BY_SIGNAL else status)}")
            answer += part
        if error := answer[:-1].decode(errors="replace"):
            raise RuntimeError(error)


def _end(channel: socket.socket, process: subprocess.Popen[bytes]) -> None:
    channel.close()
    process.kill()
    process.wait()
