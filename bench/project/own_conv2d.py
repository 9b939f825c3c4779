"""The bundled conv2d schedule, registered as a project's own kernel."""

from typing import Any

from opmatrix.ops.conv2d.llvm import conv2d  # type: ignore[import-not-found]

import opmatrix


@opmatrix.tvm_kernel("conv2d", kinds="llvm")
def own(params: Any, target: Any) -> Any:
    return conv2d(params, target)
