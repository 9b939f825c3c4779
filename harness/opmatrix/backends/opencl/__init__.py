"""Compiles a PrimFunc to OpenCL C with TVM, and runs it with pyopencl: TVM's wheel has no OpenCL runtime."""

from opmatrix.backends import tir
from opmatrix.backends.base import Built, Source
from opmatrix.backends.opencl.device import open_device
from opmatrix.backends.opencl.lowering import lower
from opmatrix.backends.opencl.memory import Memory
from opmatrix.buffers import Buffers
from opmatrix.targets.target import Resolved


def load(resolved: Resolved) -> dict[str, str]:
    return {"tvm": tir.versions()["tvm"], **open_device().versions}


def build(source: Source, buffers: Buffers) -> Built:
    device = open_device()
    program = lower(source)
    kernels = device.compile(program.text, program.host.launches)
    with device.watched():
        memory = Memory(device, buffers, program.host.temporaries)

    def launch() -> None:
        with device.watched():
            memory.upload()
            for each in program.host.launches:
                device.enqueue(kernels[each.kernel], each, memory.pointers)
            memory.download()

    return Built(launch, device.name)
