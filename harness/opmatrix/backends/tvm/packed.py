"""Runs a bundle's kernels. It needs no TVM, apart from the runtime that a bundle of CUDA kernels holds."""

import functools
import tempfile
from collections.abc import Mapping
from pathlib import Path

from opmatrix import Built, Resolved, Session, Source
from opmatrix.backends.tvm.launched import launch_apart
from opmatrix.toolkit import Archive, Packed, version_of

_archive = functools.cache(Archive)
_cuda_versions: dict[str, str] = {}


class PackedSession(Session):
    def __init__(self, resolved: Resolved, packed: Packed) -> None:
        self._archive, self._cuda = _archive(packed.bundle), resolved.target.kind == "cuda"
        self._runtime = self._archive.runtime(resolved)
        self._versions = {f"packed by {name}": version for name, version in self._archive.libraries.items()}
        self._versions |= {name: version_of(name) for name in resolved.emulator[:1]}
        if self._cuda and not _cuda_versions:  # a process can load TVM's runtime only once
            _cuda_versions.update(_load_cuda(self._runtime))

    def libraries(self) -> Mapping[str, str]:
        return self._versions | _cuda_versions

    def build(self, source: Source) -> Built:
        code = self._archive.code(source.resolved)
        if self._cuda:
            from opmatrix.backends.tvm import cuda_device  # CPU kernels need no tvm_ffi

            return cuda_device.build(code, source.buffers)
        return launch_apart(code, self._runtime, source)


def _load_cuda(runtime: Mapping[str, bytes]) -> dict[str, str]:
    from opmatrix.backends.tvm import cuda_device

    with tempfile.TemporaryDirectory() as folder:
        for name, content in runtime.items():
            Path(folder, name).write_bytes(content)
        return cuda_device.load([Path(folder, name) for name in cuda_device.RUNTIME])
