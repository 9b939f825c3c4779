"""Copies a case's buffers to and from the device, with the same fences as on the host.

    | padding | margin | tensor, aligned as the device needs | gap | guard |

A kernel gets a sub-buffer that starts at the tensor. A device has no inaccessible pages, so the guard is
one more fence, and is checked here.
"""

from collections.abc import Sequence

import numpy as np

from opmatrix import Poisoned
from opmatrix.backends.tvm.opencl.device import OpenclDevice
from opmatrix.toolkit import OUTPUT_FENCE, POISON, Array, Buffers

_GUARD = 4096


class DeviceMemory:
    def __init__(self, device: OpenclDevice, buffers: Buffers, temporaries: Sequence[int]) -> None:
        self._copies = [
            _FencedBuffer(
                device, it.name, it.memory, slice(it.front, it.front + it.tensor.nbytes), it.filling
            )
            for it in buffers.regions
        ]
        self._temporaries = [
            _FencedBuffer(device, "a temporary", np.empty(size, np.uint8), slice(0, size), OUTPUT_FENCE)
            for size in temporaries
        ]
        self.pointers = [each.pointer for each in (*self._copies, *self._temporaries)]
        """The sub-buffers of the inputs, then of the outputs, and then of the temporaries."""

    def upload(self) -> None:
        for each in self._temporaries:
            each.memory.fill(POISON)
        for each in (*self._copies, *self._temporaries):
            each.upload()

    def download(self) -> None:
        for each in (*self._copies, *self._temporaries):
            each.download()


class _FencedBuffer:
    def __init__(self, device: OpenclDevice, name: str, memory: Array, tensor: slice, filling: int) -> None:
        self._device, self._name, self.memory = device, name, memory
        self._gap, self._filling = memory[tensor.stop :], filling
        self._start = -tensor.start % device.alignment
        self._end = self._start + memory.size
        size, origin = self._end + _GUARD, self._start + tensor.start
        self._whole = device.cl.Buffer(device.context, device.cl.mem_flags.READ_WRITE, size)
        self.pointer = self._whole.get_sub_region(origin, size - origin)

    def upload(self) -> None:
        copy, queue = self._device.cl.enqueue_copy, self._device.queue
        copy(queue, self._whole, self.memory, dst_offset=self._start)
        copy(queue, self._whole, np.full(_GUARD, self._filling, np.uint8), dst_offset=self._end)

    def download(self) -> None:
        copy, queue = self._device.cl.enqueue_copy, self._device.queue
        copy(queue, self.memory, self._whole, src_offset=self._start)
        copy(queue, guard := np.empty(_GUARD, np.uint8), self._whole, src_offset=self._end)
        # If the kernel also wrote into the gap, the `bounds` check reports that, in more detail.
        if (guard != self._filling).any() and (self._gap == self._filling).all():
            raise Poisoned(f"the kernel wrote past the end of {self._name}")
