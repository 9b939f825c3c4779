"""A trial, and a finding, that stand for one tile of a large output."""

from dataclasses import dataclass, field

from opmatrix.api.arrays import Array
from opmatrix.base.checks import Finding
from opmatrix.oracle.folding.tiling import Box
from opmatrix.oracle.trial import Trial


@dataclass(frozen=True, kw_only=True)
class Tile(Trial):
    """One launch of the small workload, whose outputs in `source` are the large one's in `box`."""

    shape: tuple[int, ...]
    """The shape of the large output."""
    box: Box
    source: Box

    @property
    def origin(self) -> tuple[int, ...]:
        """The offset that turns an index of the small output into an index of the large one."""
        return tuple(box.start - source.start for box, source in zip(self.box, self.source, strict=True))


@dataclass(frozen=True, kw_only=True)
class TileFinding(Finding):
    """A finding with its elements, so that those of all the tiles can be described together."""

    wrong: Array = field(compare=False)
    """A mask in the tile's shape."""
    unwritten: int


def frame_of(trial: Trial) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the shape of the kernel's output, and the offset of the trial's indices within it."""
    if isinstance(trial, Tile):
        return trial.shape, trial.origin
    return trial.expected.shape[1:], (0,) * (trial.expected.ndim - 1)
