"""Builds and launches a kernel on the OpenCL device of this process."""

from collections.abc import Mapping

from opmatrix import Built, Source
from opmatrix.backends.tvm.compiling import CompilingSession, digest_of
from opmatrix.backends.tvm.opencl.device import open_device
from opmatrix.backends.tvm.opencl.memory import DeviceMemory
from opmatrix.backends.tvm.opencl.program import Program
from opmatrix.backends.tvm.reuse import kernels
from opmatrix.toolkit import MachineCode


class OpenclSession(CompilingSession):
    def libraries(self) -> Mapping[str, str]:
        return {"tvm": super().libraries()["tvm"], **open_device().versions}

    def build(self, source: Source) -> Built:
        device, program = open_device(), _lowered(source)
        device.files.restore(program.text, device.name, wanted=bool(source.reuse))
        functions = device.compile(program.text, program.host.launches)
        with device.watched():
            memory = DeviceMemory(device, source.buffers, program.host.temporaries)

        def launch(*_: object) -> None:
            with device.watched(), memory.on_device():
                for each in program.host.launches:
                    device.enqueue(functions[each.kernel], each, memory.pointers)
            device.files.keep()

        dtypes = {each.stated.dtype for each in source.buffers.regions}
        flushing = {"subnormals": "flush", "reason": f"{device.name} doesn't report CL_FP_DENORM"}
        return Built(launch, device.name, None if all(map(device.keeps_subnormals, dtypes)) else flushing)

    def machine_code(self, source: Source, digest: bool, assembly: bool) -> MachineCode:
        """Hash the OpenCL C together with the host's code, which holds the grids and their order."""
        return MachineCode(digest_of(*_lowered(source)))


def _lowered(source: Source) -> Program:
    return kernels.compiled(source, "OpenCL C", _lower)


def _lower(source: Source) -> Program:
    from opmatrix.backends.tvm.opencl.lowering import lower

    return lower(source)
