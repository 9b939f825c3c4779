"""Compiles a PrimFunc with TVM and runs it on this CPU."""

from opmatrix.backends import tir
from opmatrix.backends.base import Built, Source
from opmatrix.backends.dlpack import share
from opmatrix.buffers import Buffers
from opmatrix.targets.target import Resolved


def load(resolved: Resolved) -> dict[str, str]:
    return tir.versions()


def build(source: Source, buffers: Buffers) -> Built:
    executable, entry = tir.compile_for_cpu(source)
    function = executable.jit()[entry]
    tensors = [share(region.tensor) for region in buffers.regions]
    return Built(lambda: function(*tensors))
