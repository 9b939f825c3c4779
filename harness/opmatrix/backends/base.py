"""What a backend provides."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from opmatrix.api.params import Params
from opmatrix.arrays import Array
from opmatrix.targets.target import Target

Launch = Callable[[Sequence[Array], Array], None]
"""Computes from the inputs into the output. All are 64-byte aligned."""


class Backend(Protocol):
    def build(self, kernel: Callable[..., Any], params: Params, target: Target, keep: Path | None) -> Launch:
        """Make the kernel ready to launch on a resolved target, and write what there is to read to `keep`."""


class WrongSignature(Exception):
    """The kernel's tensors don't have the operator's shapes or dtypes."""
