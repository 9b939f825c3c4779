"""Presents a case's fenced buffers as tensors on one of PyTorch's devices."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from opmatrix import Broken, Poisoned, Unsupported
from opmatrix.toolkit import Region

_ALIGNMENT = 512
"""PyTorch aligns its own allocations on a GPU to this many bytes, and a kernel may rely on that."""
_BUFFER_ALIGNMENT = 64


@dataclass(frozen=True)
class Device:
    kind: str
    """PyTorch's name for the device, such as `cuda`."""
    title: str
    """The device's name in the results."""
    copies: bool
    """True if the device has its own memory, so that each launch copies the buffers there and back."""

    def synchronize(self) -> None:
        torch.get_device_module(self.kind).synchronize()


def open_device(kind: str) -> Device:
    """Start the device, or raise `Broken`. CUDA's first device is the one that the host lists first."""
    if kind == "cpu":
        return Device(kind, torch.backends.cpu.get_cpu_capability(), copies=False)
    try:
        torch.zeros(1, device=kind).item()  # this fails if the build has no code for the GPU
    except (AssertionError, RuntimeError) as error:
        remedy = "install a CUDA build of it that suits the GPU and its driver"
        raise Broken(f"PyTorch {torch.__version__} can't use the GPU; {remedy}: {error}") from None
    return Device(kind, torch.cuda.get_device_name(), copies=True)


class DeviceBuffers:
    """One case's tensors on a device. Where they are copies, their fences are copied with them."""

    def __init__(self, regions: Sequence[Region], device: Device, as_views: bool = False) -> None:
        """With `as_views`, each tensor's storage starts at its fence, so that the tensor has an offset."""
        self._device = device
        self._copies: list[tuple[torch.Tensor, torch.Tensor]] = []
        tensors = {}
        for region in {each.offset: each for each in regions}.values():  # an output may be in place
            array = region.tensor
            memory = shared = torch.from_numpy(region.memory)
            if device.copies:
                shift = -(region.front - region.front % _BUFFER_ALIGNMENT) % _ALIGNMENT
                memory = torch.empty(shift + len(shared), dtype=torch.uint8, device=device.kind)[shift:]
                self._copies.append((shared, memory))
            # DLPack gives the same bytes a storage of their own, so the tensor's offset is 0 as usual.
            own = torch.from_dlpack(memory if as_views else memory[region.front :][: array.nbytes])
            if not hasattr(torch, array.dtype.name):
                raise Unsupported(f"PyTorch {torch.__version__} has no {array.dtype.name}")
            tensors[region.offset] = own.view(getattr(torch, array.dtype.name)).as_strided(
                array.shape,
                [it // array.itemsize for it in array.strides],
                region.front // array.itemsize * as_views,
            )
        self._tensors = [tensors[each.offset] for each in regions]

    @contextmanager
    def launching(self) -> Iterator[list[torch.Tensor]]:
        """Yield the inputs and then the outputs for one launch, and afterwards copy back what it wrote."""
        try:
            for shared, copy in self._copies:
                copy.copy_(shared)
            # Each launch gets new tensors over the memory, in case a kernel reshapes them in place.
            yield [each.detach() for each in self._tensors]
            self._device.synchronize()  # the kernel may have used other streams
            for shared, copy in self._copies:
                shared.copy_(copy)
        except Exception as error:
            try:
                self._device.synchronize()
            except RuntimeError:  # after a fault in a kernel, every call in that context fails
                raise Poisoned(f"{error}\nThe device's context is lost, so the worker is replaced.") from None
            raise
