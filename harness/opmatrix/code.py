"""A compiled kernel, as files."""

from collections.abc import Mapping
from typing import NamedTuple


class Code(NamedTuple):
    entry: str
    """The function that takes the inputs and the output."""
    files: Mapping[str, bytes]
