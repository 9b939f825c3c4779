"""Opens this process's OpenCL device, and builds and launches programs on it."""

import functools
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from opmatrix import Broken, Poisoned, Unsupported
from opmatrix.backends.tvm.opencl import pocl_header
from opmatrix.backends.tvm.opencl.pocl import PoclFiles
from opmatrix.backends.tvm.opencl.program import Launch, Pointer

_OPTIONAL_DTYPES = {"float16": ("cl_khr_fp16", "cl_amd_fp16"), "float64": ("cl_khr_fp64", "cl_amd_fp64")}
"""The extensions that provide each dtype. TVM's source names the first, and works with either."""


@functools.cache
def open_device() -> "OpenclDevice":
    """Open the first device of the first platform, unless PYOPENCL_CTX names another."""
    files = PoclFiles()
    # Importing pyopencl would otherwise create a database under HOME, and fail where it can't.
    os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
    try:
        import pyopencl
    except Exception as error:
        raise Broken(f"pyopencl can't be imported: {error}; reinstall it") from None
    try:
        return OpenclDevice(pyopencl, pyopencl.choose_devices(interactive=False)[0], files)
    except (pyopencl.Error, RuntimeError) as error:
        chosen = os.environ.get("PYOPENCL_CTX")
        advice = f"check PYOPENCL_CTX={chosen}" if chosen else "check the driver, or set PYOPENCL_CTX"
        raise Broken(f"no OpenCL device can be opened: {error}; {advice}") from None


class OpenclDevice:
    def __init__(self, cl: Any, device: Any, files: PoclFiles) -> None:
        self.cl, self._device, self.files = cl, device, files
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(self.context)
        self.name = str(device.name).strip()
        self.alignment = int(device.mem_base_addr_align) // 8
        """The alignment, in bytes, that the start of a sub-buffer must have."""
        self.versions = {
            "pyopencl": str(cl.VERSION_TEXT),
            "opencl": " ".join(device.platform.version.split()),
        }

    def keeps_subnormals(self, dtype: str) -> bool:
        """Ask for `CL_FP_DENORM`. TVM computes bfloat16 in float32, and integers have no subnormals."""
        if dtype == "float16":
            return self._lacks(dtype) or bool(self._device.half_fp_config & self.cl.device_fp_config.DENORM)
        return "float" not in dtype or bool(self._device.single_fp_config & self.cl.device_fp_config.DENORM)

    def compile(self, text: str, launches: Sequence[Launch]) -> dict[str, Any]:
        """Build a program, and return the kernels that these launches use, by name."""
        for dtype, extensions in _OPTIONAL_DTYPES.items():
            if extensions[0] in text and self._lacks(dtype):
                raise Unsupported(f"the OpenCL device has no {dtype} ({extensions[0]})")
        program = self._build(text)
        kernels = {name: self.cl.Kernel(program, name) for name in {each.kernel for each in launches}}
        for launch in launches:
            self._check(kernels[launch.kernel], launch)
        return kernels

    def enqueue(self, kernel: Any, launch: Launch, pointers: Sequence[Any]) -> None:
        for index, each in enumerate(launch.arguments):
            kernel.set_arg(index, pointers[each.buffer] if isinstance(each, Pointer) else each)
        whole = tuple(groups * items for groups, items in zip(launch.groups, launch.items, strict=True))
        self.cl.enqueue_nd_range_kernel(self.queue, kernel, whole, launch.items)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Turn OpenCL's errors into `Poisoned`: a kernel's fault may show late, with the context lost."""
        try:
            yield
        except self.cl.Error as error:
            raise Poisoned(f"OpenCL failed on {self.name}: {error}") from None

    def _build(self, text: str) -> Any:
        if "PoCL" in self.versions["opencl"] and (shorter := pocl_header.with_own_header(text)):
            with suppress(self.cl.Error):  # only the usual build decides that a program is wrong
                return self.cl.Program(self.context, shorter).build(["-w", pocl_header.SKIP])
        return self.cl.Program(self.context, text).build(["-w"])

    def _lacks(self, dtype: str) -> bool:
        return set(_OPTIONAL_DTYPES[dtype]).isdisjoint(self._device.extensions.split())

    def _check(self, kernel: Any, launch: Launch) -> None:
        """Raise if a launch exceeds the device's limits, where a driver would give a bare code or abort."""
        device, info = self._device, self.cl.kernel_work_group_info
        most = kernel.get_work_group_info(info.WORK_GROUP_SIZE, device)
        sides = device.max_work_item_sizes
        if math.prod(launch.items) > most or any(map(int.__gt__, launch.items, sides)):
            raise ValueError(
                f"{launch.kernel} has blocks of {'x'.join(map(str, launch.items))} threads, and {self.name} "
                f"allows it {most}, within {'x'.join(map(str, sides))}; bind fewer, or lower -max_num_threads"
            )
        if (shared := kernel.get_work_group_info(info.LOCAL_MEM_SIZE, device)) > device.local_mem_size:
            raise ValueError(
                f"{launch.kernel} needs {shared} bytes of shared memory, "
                f"and {self.name} has {device.local_mem_size}"
            )
