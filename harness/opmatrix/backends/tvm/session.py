"""Chooses how a TVM target's kernels are built and launched. Each way imports only what it needs."""

from opmatrix import Resolved, Session
from opmatrix.toolkit import reuse_freed_memory


def open_session(resolved: Resolved) -> Session:
    if resolved.packed:
        from opmatrix.backends.tvm.packed import PackedSession

        return PackedSession(resolved, resolved.packed)
    if resolved.target.kind in {"cuda", "opencl"}:
        reuse_freed_memory()  # TVM allocates and frees large tables many times as it lowers a GPU kernel
    if resolved.target.kind == "cuda":
        from opmatrix.backends.tvm.cuda import CudaSession

        return CudaSession(resolved)
    if resolved.target.kind == "opencl":
        from opmatrix.backends.tvm.opencl.session import OpenclSession

        return OpenclSession(resolved)
    if resolved.emulator or resolved.compile_only:
        from opmatrix.backends.tvm.portable import PortableSession

        return PortableSession(resolved)
    from opmatrix.backends.tvm.llvm import NativeSession

    return NativeSession(resolved)
