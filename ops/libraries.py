"""What the bundled kernels for libraries share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import opmatrix

from .lazy import np
from .tensors import BYTES

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"
Launch = Callable[..., None]

VIEWS = frozenset({"strided", "unaligned", "empty"})
"""What PyTorch and oneDNN accept for every operator that takes the tensors as they are."""
IN_PLACE_TOO = VIEWS | {"in_place"}
DENSE = VIEWS - {"strided"}


def floats_only(params: opmatrix.Params) -> bool:
    return params.dtype not in BYTES


@contextmanager
def float32_sums(output: Array) -> Iterator[Array]:
    """Yield the float32 array that MKL writes: the output itself, or one that is then rounded into it."""
    sums = output if output.dtype == np.float32 else np.full(output.shape, np.nan, np.float32)
    with np.errstate(all="ignore"):  # the checks overflow on purpose
        yield sums
        if sums is not output:
            output[...] = sums


def of_one_rank(tensors: Sequence[Any]) -> list[Any]:
    return [each.with_rank(len(tensors[-1].shape)) for each in tensors]


def as_nchw(image: Any, layout: str) -> Any:
    return image.transpose(*map(layout.index, "NCHW"))
