"""The records that every reader returns: a file's layers, each with its row or the reason why it has none."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

Shape = tuple[int, ...]
IRREGULAR: Shape = ()
"""The `order` of a tensor that is blocked, or has gaps."""


class LeftOut(Exception):
    """No row can stand for a layer. The message is the reason under which the layer is counted."""


class Tensor(NamedTuple):
    """A tensor as a source describes it. An image's shape is in NCHW order, however it is stored."""

    shape: Shape
    dtype: str
    order: Shape | None = None
    """Its axes from the outermost in memory to the innermost, or `None` if the source doesn't say."""

    def is_stored(self, order: Sequence[int] | None = None) -> bool:
        """Whether the tensor is dense with its axes in this order, which by default is row-major."""
        if self.order is None:
            return True
        wanted = range(len(self.shape)) if order is None else order
        return [it for it in self.order if self.shape[it] > 1] == [it for it in wanted if self.shape[it] > 1]

    def with_axis(self, axis: int) -> "Tensor":
        """Return the same memory with a new axis of extent 1."""
        order = self.order
        if order:
            moved = [each + (each >= axis) for each in order]
            moved.insert(moved.index(axis + 1) if axis < len(order) else axis, axis)
            order = tuple(moved)
        return Tensor((*self.shape[:axis], 1, *self.shape[axis:]), self.dtype, order)


class Row(NamedTuple):
    op: str
    params: Mapping[str, object]
    output: Tensor
    """The output that the source states, with its axes in the operator's order."""
    differences: tuple[str, ...] = ()
    """A phrase for each way in which the row differs from the layer."""

    def having(self, **params: object) -> "Row":
        """Return a copy with these parameters too."""
        return self._replace(params={**self.params, **params})

    def but(self, *differences: object) -> "Row":
        """Return a copy with these differences added. Empty and false arguments are ignored."""
        return self._replace(differences=(*self.differences, *map(str, filter(None, differences))))


class Layer(NamedTuple):
    name: str
    row: Row | str
    """Its row, or the reason for leaving it out."""
    times: int = 1


class Source(NamedTuple):
    format: str
    unit: str
    """What the format calls a layer."""
    layers: Sequence[Layer]
    remarks: Sequence[str] = ()
    """Notes on what the reader assumed or ignored in the file as a whole."""
    dimensions: Sequence[str] = ()
    """The names that `--dim` can set in this file."""


def row_or_reason(read: Callable[..., Row], *arguments: object) -> Row | str:
    try:
        return read(*arguments)
    except LeftOut as reason:
        return str(reason)
    except (LookupError, TypeError, ValueError, ArithmeticError):  # such as a convolution with no weights
        return "its operands or attributes are malformed"


def no_operator(name: str) -> LeftOut:
    return LeftOut(f"no operator for {name}")
