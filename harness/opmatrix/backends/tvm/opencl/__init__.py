"""Compiles a PrimFunc to OpenCL C with TVM, and runs it with pyopencl: TVM's wheel has no OpenCL runtime."""

from opmatrix.api.buffers import Buffers
from opmatrix.api.session import Built, Source
from opmatrix.backends.tvm.opencl.device import open_device
from opmatrix.backends.tvm.opencl.memory import Memory
from opmatrix.backends.tvm.opencl.program import Program
from opmatrix.backends.tvm.reuse import kernels
from opmatrix.backends.tvm.reuse.facts import tvm_facts
from opmatrix.machine.target import Resolved


def load(resolved: Resolved) -> dict[str, str]:
    return {"tvm": tvm_facts().versions["tvm"], **open_device().versions}


def build(source: Source, buffers: Buffers) -> Built:
    device = open_device()
    program = lowered(source)
    device.files.restore(program.text, device.name, wanted=bool(source.reuse))
    functions = device.compile(program.text, program.host.launches)
    with device.watched():
        memory = Memory(device, buffers, program.host.temporaries)

    def launch() -> None:
        with device.watched():
            memory.upload()
            for each in program.host.launches:
                device.enqueue(functions[each.kernel], each, memory.pointers)
            memory.download()
        device.files.keep()

    return Built(launch, device.name)


def lowered(source: Source) -> Program:
    return kernels.compiled(source, "OpenCL C", _lower)


def _lower(source: Source) -> Program:
    from opmatrix.backends.tvm.opencl.lowering import lower

    return lower(source)
