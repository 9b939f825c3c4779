"""Queues further launches behind the one in the buffers, so that a small workload needs few messages.

The oracle fills the buffers, and writes a row for each further launch into the file behind them:

    | the next launch's inputs | this launch's outputs | 1 once those are written |

The kernel's worker goes on to the next row only while the inputs and the fences are untouched. So the
oracle finds the last launch in the buffers as the kernel left it, and the rows outlast a crash. They lie
beyond the case's mapping and its last guard page, out of an overrun's reach.
"""

import os
from collections.abc import Callable, Mapping

import numpy as np

from opmatrix.api.arrays import POISON, Array
from opmatrix.api.buffers import Buffers

_MOST_BYTES = 2**18


class Backlog:
    """The queue of launches. Its arrays have the buffers' storage format, so 4-bit tensors are packed."""

    def __init__(self, buffers: Buffers) -> None:
        self._buffers = buffers
        self._input_bytes = sum(each.nbytes for each in buffers.inputs.values())
        self._row_bytes = self._input_bytes + sum(each.nbytes for each in buffers.outputs.values()) + 1
        self.room = _MOST_BYTES // self._row_bytes
        """How many launches fit in the queue."""

    def put(self, inputs: Mapping[str, Array], count: int) -> None:
        """Queue the first `count` launches of these inputs."""
        if count:
            columns = [
                np.ascontiguousarray(inputs[name][:count], buffer.dtype).reshape(count, -1).view(np.uint8)
                for name, buffer in self._buffers.inputs.items()
            ]
            blank = np.zeros((count, self._row_bytes - self._input_bytes), np.uint8)
            self._write(np.concatenate([*columns, blank], 1).tobytes(), 0)

    def launch_all(self, launch: Callable[[], None], count: int) -> None:
        """Launch the kernel on the buffers' inputs, and then on up to `count` queued ones."""
        if not count:
            return launch()
        buffers, rows = self._buffers, self._read(count)
        tensors = [each.memory.data[each.front :][: each.tensor.nbytes] for each in buffers.regions]
        inputs, outputs = tensors[: len(buffers.inputs)], tensors[len(buffers.inputs) :]
        watched = [region.memory.data for region in buffers.input_regions]
        watched += [fence.memory.data for fence in buffers.fences[2 * len(inputs) :]]
        poisoned = [(output, bytes([POISON]) * len(output)) for output in outputs]
        for start in range(0, len(rows), self._row_bytes):
            before = list(map(bytearray, watched))  # a bytearray, unlike bytes, compares by memcmp
            launch()
            if before != watched:
                return None
            self._write(b"".join([*outputs, b"\1"]), start + self._input_bytes)
            place = start
            for memory in inputs:
                memory[:] = rows[place : (place := place + len(memory))]
            for output, poison in poisoned:
                output[:] = poison
        return launch()

    def outputs(self, count: int) -> list[Array]:
        """Return each output's values from the finished launches, except the one still in the buffers."""
        rows = np.frombuffer(self._read(count), np.uint8).reshape(count, self._row_bytes)
        written, place = rows[: np.count_nonzero(rows[:, -1])], self._input_bytes
        found = []
        for output in self._buffers.outputs.values():
            own = written[:, place : (place := place + output.nbytes)].flatten()
            found.append(own.view(output.dtype).reshape(len(written), *output.shape))
        return found

    def _read(self, count: int) -> bytes:
        return os.pread(self._buffers.descriptor, count * self._row_bytes, self._buffers.size)

    def _write(self, content: bytes, offset: int) -> None:
        if os.pwrite(self._buffers.descriptor, content, self._buffers.size + offset) < len(content):
            raise OSError("the shared memory is full")
