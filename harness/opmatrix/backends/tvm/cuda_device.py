"""Runs compiled CUDA kernels on the first visible GPU, with TVM's runtime and none of its compiler."""

import ctypes
import functools
import os
import tempfile
import weakref
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

import tvm_ffi

from opmatrix import Broken, Built, Poisoned
from opmatrix.backends.tvm.tools import runtime_version
from opmatrix.toolkit import Buffers, Code, Region, dlpack_capsule, files_of, find_gpus

RUNTIME = ("libtvm_runtime.so", "libtvm_runtime_cuda.so")
COMPILE_CALLBACK = "tvm_callback_cuda_compile"

_ALIGNMENT = 256
"""The alignment of CUDA's own allocations, which a kernel may rely on."""


class _Driver:
    """Calls libcuda in the device's primary context, which TVM's runtime uses too."""

    def __init__(self) -> None:
        # TVM's runtime always uses device 0, so CUDA is shown only the GPU that the plan describes.
        if uuid := find_gpus().first_uuid:
            os.environ["CUDA_VISIBLE_DEVICES"] = uuid
        self.dll = ctypes.CDLL("libcuda.so.1")
        device, context, version = c_int(), c_void_p(), c_int()
        name = ctypes.create_string_buffer(256)
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDeviceGetName", name, len(name), device)
        self.call("cuDriverGetVersion", byref(version))
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)
        self.device = name.value.decode()
        self.version = f"{version.value // 1000}.{version.value % 1000 // 10}"

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.dll, function)(*arguments):
            name = c_char_p()
            self.dll.cuGetErrorName(status, byref(name))
            raise RuntimeError(
                f"{name.value.decode() if name.value else f'CUDA error {status}'} from {function}"
            )


_driver = functools.cache(_Driver)


def load(runtime: Sequence[Path]) -> dict[str, str]:
    try:
        driver = _driver()
        _load_once(tuple(runtime))
    except (OSError, RuntimeError) as error:
        remedy = "; run 'pip install nvidia-cuda-runtime'" if "libcudart" in str(error) else ""
        raise Broken(f"the host lists an NVIDIA GPU, but CUDA doesn't start: {error}{remedy}") from None
    return {"cuda driver": driver.version}


@functools.cache
def _load_once(runtime: tuple[Path, ...]) -> None:
    major = runtime_version(runtime[-1].read_bytes())
    try:
        ctypes.CDLL(cudart := f"libcudart.so.{major}")
    except OSError:  # the loader doesn't look in wheels
        runtime = *files_of(["nvidia-cuda-runtime", f"nvidia-cuda-runtime-cu{major}"], cudart), *runtime
    for path in runtime:
        ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)


def build(code: Code, buffers: Buffers) -> Built:
    # A library that was exported without a driver holds CUDA source, and calls this back to get the binary.
    tvm_ffi.register_global_func(COMPILE_CALLBACK, lambda _: code.files["kernel.fatbin"], override=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.so").write_bytes(code.files["kernel.so"])
        module = tvm_ffi.load_module(f"{folder}/kernel.so", keep_module_alive=False)
    driver, mirrors = _driver(), [_Mirror(region) for region in buffers.regions]

    def launch(*_: object) -> None:
        try:
            for mirror in mirrors:
                mirror.upload()
            module[code.entry](*(mirror.tensor for mirror in mirrors))
            driver.call("cuCtxSynchronize")
            for mirror in mirrors:
                mirror.download()
        except Exception as error:
            # After a fault in a kernel, every call in this context fails.
            if driver.dll.cuCtxSynchronize():
                raise Poisoned(f"{error}\nThe CUDA context is lost, so the worker is replaced.") from None
            raise

    return Built(launch, driver.device)


class _Mirror:
    """A tensor and its fences in the GPU's memory."""

    def __init__(self, region: Region) -> None:
        allocated, shift = c_uint64(), -region.front % _ALIGNMENT
        _driver().call("cuMemAlloc_v2", byref(allocated), c_size_t(shift + region.memory.size))
        weakref.finalize(self, _driver().dll.cuMemFree_v2, allocated)
        self._device = c_uint64(allocated.value + shift)
        self._host, self._size = c_void_p(region.memory.ctypes.data), c_size_t(region.memory.size)
        self.tensor = tvm_ffi.from_dlpack(dlpack_capsule(region.tensor, self._device.value + region.front))

    def upload(self) -> None:
        _driver().call("cuMemcpyHtoD_v2", self._device, self._host, self._size)

    def download(self) -> None:
        _driver().call("cuMemcpyDtoH_v2", self._host, self._device, self._size)
