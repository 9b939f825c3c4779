"""The records of a kernel's OpenCL C, and of the launches and allocations that TVM's host code would make."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Pointer(NamedTuple):
    buffer: int
    """An index into the inputs, followed by the output and then the temporaries."""


@dataclass(frozen=True)
class Launch:
    kernel: str
    arguments: tuple[Pointer | np.generic, ...]
    groups: tuple[int, ...]
    items: tuple[int, ...]
    """The number of work-items in each group, along each axis."""


@dataclass
class HostCode:
    launches: list[Launch] = field(default_factory=list)
    temporaries: list[int] = field(default_factory=list)
    """The size of each temporary buffer, in bytes."""


class Program(NamedTuple):
    text: str
    host: HostCode
