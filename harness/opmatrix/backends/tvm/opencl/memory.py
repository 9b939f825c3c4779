"""Copies a case's buffers to and from the device, with the same fences as on the host.

    | padding | margin | tensor, aligned as the device needs | gap | guard |

A kernel gets a sub-buffer that starts at the tensor. A device has no inaccessible pages, so the guard is
one more fence, and is checked here.
"""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from opmatrix import Poisoned
from opmatrix.backends.tvm.opencl.device import OpenclDevice
from opmatrix.toolkit import OUTPUT_FENCE, POISON, Array, Buffers

_GUARD = 4096


class DeviceMemory:
    def __init__(self, device: OpenclDevice, buffers: Buffers, temporaries: Sequence[int]) -> None:
        self._device = device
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

    @contextmanager
    def on_device(self) -> Iterator[None]:
        """Queue the copies to the device before the block and those back after it, and then wait for all.

        The queue keeps their order, and one wait is much cheaper than one for each copy.
        """
        buffers = *self._copies, *self._temporaries
        for each in self._temporaries:
            each.memory.fill(POISON)
        events = [event for each in buffers for event in each.upload()]
        yield
        events += [event for each in buffers for event in each.download()]
        self._device.cl.wait_for_events(events)
        for each in buffers:
            each.check_guard()


class _FencedBuffer:
    def __init__(self, device: OpenclDevice, name: str, memory: Array, tensor: slice, filling: int) -> None:
        self._name, self.memory = name, memory
        self._gap, self._filling = memory[tensor.stop :], filling
        self._guard = np.empty(_GUARD, np.uint8)
        start = -tensor.start % device.alignment
        self._parts = (memory, start), (self._guard, start + memory.size)
        self._copy = functools.partial(device.cl.enqueue_copy, device.queue, is_blocking=False)
        size, origin = start + memory.size + _GUARD, start + tensor.start
        self._whole = device.cl.Buffer(device.context, device.cl.mem_flags.READ_WRITE, size)
        self.pointer = self._whole.get_sub_region(origin, size - origin)

    def upload(self) -> list[Any]:
        self._guard.fill(self._filling)
        return [self._copy(self._whole, part, dst_offset=offset) for part, offset in self._parts]

    def download(self) -> list[Any]:
        return [self._copy(part, self._whole, src_offset=offset) for part, offset in self._parts]

    def check_guard(self) -> None:
        # If the kernel also wrote into the gap, the `bounds` check reports that, in more detail.
        if (self._guard != self._filling).any() and (self._gap == self._filling).all():
            raise Poisoned(f"the kernel wrote past the end of {self._name}")
