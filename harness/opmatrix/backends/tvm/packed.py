"""Runs a bundle's kernels. It needs no TVM but the runtime that a bundle of CUDA kernels holds."""

import functools
import tempfile
from pathlib import Path

from opmatrix.api.buffers import Buffers
from opmatrix.api.code import Code
from opmatrix.api.session import Built, Source
from opmatrix.backends.tvm.launched import launch_apart
from opmatrix.machine.equipment import version_of
from opmatrix.machine.target import Packed, Resolved
from opmatrix.planning.bundle.archive import Archive, runtime_folder

_archive = functools.cache(Archive)


def load(resolved: Resolved) -> dict[str, str]:
    archive = _archive(_packed(resolved).bundle)
    versions = {f"packed by {name}": version for name, version in archive.manifest.libraries.items()}
    versions |= {name: version_of(name) for name in resolved.emulator[:1]}
    if resolved.target.kind == "cuda":
        versions |= _load_cuda(archive, runtime_folder(resolved))
    return versions


def build(source: Source, buffers: Buffers) -> Built:
    resolved = source.resolved
    packed = _packed(resolved)
    archive = _archive(packed.bundle)
    code = Code(packed.entry, archive.files(packed.folder))
    if resolved.target.kind == "cuda":
        from opmatrix.backends.tvm import cuda_device  # CPU kernels need no tvm_ffi

        return cuda_device.build(code, buffers)
    return launch_apart(code, archive.files(runtime_folder(resolved)), resolved, buffers)


def _packed(resolved: Resolved) -> Packed:
    if resolved.packed is None:
        raise ValueError(f"{resolved.target} doesn't come from a bundle")
    return resolved.packed


@functools.cache
def _load_cuda(archive: Archive, place: str) -> dict[str, str]:
    from opmatrix.backends.tvm import cuda_device

    with tempfile.TemporaryDirectory() as folder:
        for name, content in archive.files(place).items():
            Path(folder, name).write_bytes(content)
        return cuda_device.load([Path(folder, name) for name in cuda_device.RUNTIME])
