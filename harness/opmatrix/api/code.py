"""The records in which a session describes a compiled kernel to a bundle, the audit or the results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Code(NamedTuple):
    """A compiled kernel as a bundle stores it. `Session.export` returns one."""

    entry: str
    """The name of the function that takes the inputs and the output."""
    files: Mapping[str, bytes]
    """The content of each of the kernel's files, by name."""


class MachineCode(NamedTuple):
    """A kernel's code as `audit --prove` compares it. A field is empty unless the audit asked for it."""

    digest: str
    assembly: str = ""


class Compiled(NamedTuple):
    """A build that a test made, as a `Watcher` describes it to `pytest --matrix-audit`."""

    seconds: float
    target: Mapping[str, str] = {}
    """The target's `kind` and options. Two builds have the same target if these are equal."""
    spelling: str = ""
    """Any text with the words by which a test may have named the target."""
    rest: str = ""
    """A digest of all but `code` that two builds must share to be the same, such as a device's source."""
    code: bytes = b""
    """What `Watcher.digest` makes the machine code from, if the audit needs it."""
    problem: str = ""
    """Why the build can't be compared."""


@dataclass
class Reuse:
    """What a cache did for one kernel. A session fills in `source.reuse`, and the summary reports it."""

    found: bool | None = None
    """Whether the cache had the kernel. It is `None` if the cache wasn't asked."""
    problem: str = ""
    """Why the kernel couldn't be stored for the next run."""
    outsider: str = ""
    """The code that forced the kernel to be lowered again, because it is neither released nor bundled."""
