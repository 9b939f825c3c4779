"""A compiled kernel, as files or as evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Code(NamedTuple):
    entry: str
    """The function that takes the inputs and the output."""
    files: Mapping[str, bytes]


class MachineCode(NamedTuple):
    """What there is to compare and to read. Each is empty unless it was asked for."""

    digest: str
    assembly: str = ""


@dataclass
class Reuse:
    """What the compile cache did for a kernel."""

    found: bool | None = None
    """`None` if it wasn't asked."""
    problem: str = ""
    """Why the next run won't find it either."""
    outsider: str = ""
    """The code, other than released wheels and bundled kernels, that made TVM lower the kernel again."""
