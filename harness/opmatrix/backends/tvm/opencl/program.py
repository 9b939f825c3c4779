"""A kernel as OpenCL C, with what TVM's own host code would do with it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Pointer(NamedTuple):
    buffer: int
    """Counts the inputs, the output and then the temporaries."""


@dataclass(frozen=True)
class Launch:
    kernel: str
    arguments: tuple[Pointer | np.generic, ...]
    groups: tuple[int, ...]
    items: tuple[int, ...]
    """Of each group."""


@dataclass
class HostCode:
    launches: list[Launch] = field(default_factory=list)
    temporaries: list[int] = field(default_factory=list)
    """Their sizes in bytes."""


class Program(NamedTuple):
    text: str
    host: HostCode
