"""Lowers a `tvm_kernel` to OpenCL C, and to the launches that TVM's own host code would make."""

from typing import Any

import tvm

from opmatrix import Source
from opmatrix.backends.tvm import tir
from opmatrix.backends.tvm.opencl.host_code import follow
from opmatrix.backends.tvm.opencl.program import Program
from opmatrix.backends.tvm.unused_host import with_unoptimised_host


def lower(source: Source) -> Program:
    split: list[Any] = []

    # After this pass, host code is plain allocations and calls. The next pass lowers them to packed calls.
    class Listener:
        def run_after_pass(self, module: Any, info: Any) -> None:
            if info.name == "tirx.SplitHostDevice":
                split.append(module)

    listener = tvm.instrument.pass_instrument(Listener)()
    with tir.scheduled(source) as (module, entry, target), tvm.transform.PassContext(instruments=[listener]):
        executable = tvm.compile(module, target=with_unoptimised_host(target))
    text = "\n".join(str(each.inspect_source()) for each in executable.mod.imports)
    source.keep("kernel.cl", lambda: text)
    if len(split) != 1:
        raise RuntimeError(f"opmatrix can't find the launches in the lowering of TVM {tvm.__version__}")
    return Program(text, follow(split[0], entry, source.params))
