"""A compiled kernel, as a bundle holds it, as the audit compares it, and as a cache finds it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Code(NamedTuple):
    entry: str
    """The name of the function that takes the inputs and the output."""
    files: Mapping[str, bytes]


class MachineCode(NamedTuple):
    """Each field is empty unless the audit asked for it."""

    digest: str
    assembly: str = ""


@dataclass
class Reuse:
    """What the compile cache did for a kernel."""

    found: bool | None = None
    """Whether the cache had the kernel. It is `None` if the cache wasn't asked."""
    problem: str = ""
    """Why the kernel couldn't be stored for the next run."""
    outsider: str = ""
    """The code, other than released wheels and bundled kernels, that made the compiler lower it again."""
