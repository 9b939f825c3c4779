"""Lays out a picture's planes in pixels.

Bars beside a plane mark the rows and columns with a wrong element, and a lone small cell gets a ring. If a
cell holds several indices of an axis, the labels are the cells' bounds.
"""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from opmatrix.base.picture import Picture, Plane, Share

_HEIGHT, _WIDTH, _LONE_WIDTH = 132, 224, 640
_CELLS = range(3, 19)
_LEAST_RULED = 7
_MOST_RINGED = 4
_DIGIT, _LINE = 7, 11
_RUN = re.compile(rb"\x01+|\x02+|\x03+")


@dataclass(frozen=True)
class AxisScale:
    """The title, labels and marks along one side of a plane."""

    title: str
    length: int
    ticks: Mapping[int, int]
    """The indices that are labelled, by their positions in pixels."""
    hits: str
    """An SVG path that marks the rows or columns with a wrong element."""


@dataclass(frozen=True)
class Drawing:
    rows: AxisScale
    columns: AxisScale
    margin: int
    paths: Mapping[str, str]
    """The SVG path of the cells of each `Share`, by its name."""
    rules: str
    rings: Sequence[tuple[float, float]]
    """The centres of the rings around wrong cells that are too few and small to catch the eye."""
    caption: str


def distinct(pictures: Mapping[str, Picture]) -> dict[Picture, list[str]]:
    """Maps each different picture to the checks that gave it, since one fault often fails several."""
    checks: dict[Picture, list[str]] = {}
    for check, picture in pictures.items():
        checks.setdefault(picture, []).append(check)
    return checks


def extents(picture: Picture) -> str:
    named = zip(picture.axes or [""] * len(picture.shape), picture.shape, strict=True)
    return (
        " \N{MULTIPLICATION SIGN} ".join(f"{name} {extent:,}".strip() for name, extent in named) or "a scalar"
    )


def draw(plane: Plane, picture: Picture) -> Drawing:
    down, across = (None, None, *plane.axes)[-2:]
    shares = plane.shares
    count = 1 if across is None else picture.bins(across)
    rows = [shares[start : start + count] for start in range(0, len(shares), count)]
    width = _cell(_WIDTH if len(picture.planes) > 1 else _LONE_WIDTH, count)
    height = _cell(_HEIGHT, len(rows))
    left = _scale(picture, down, [any(row) for row in rows], height, vertical=True)
    bottom = _scale(picture, across, [any(shares[at::count]) for at in range(count)], width, vertical=False)
    rules = [f"M{at * width} 0v{left.length}" for at in range(1, count) if width >= _LEAST_RULED]
    rules += [f"M0 {at * height}h{bottom.length}" for at in range(1, len(rows)) if height >= _LEAST_RULED]
    faint = min(width, height) < _LEAST_RULED and len(shares) - shares.count(0) <= _MOST_RINGED
    lone = [divmod(at, count) for at, share in enumerate(shares) if share] if faint else []
    rings = [((column + 0.5) * width, (row + 0.5) * height) for row, column in lone]
    margin = 26 + _DIGIT * max((len(str(each)) for each in left.ticks.values()), default=-2)
    return Drawing(
        left, bottom, margin, _paths(rows, width, height), "".join(rules), rings, _caption(picture, plane)
    )


def _cell(room: int, count: int) -> int:
    return min(max(room // count, _CELLS[0]), _CELLS[-1])


def _name(picture: Picture, axis: int) -> str:
    return picture.axes[axis] if picture.axes else f"axis {axis}"


def _paths(rows: Sequence[bytes], width: int, height: int) -> dict[str, str]:
    """Merges equal neighbours into rectangles, and draws them with relative moves, which compress well."""
    boxes: dict[int, list[str]] = defaultdict(list)
    pens: dict[int, tuple[int, int]] = {}
    top = 0
    for row, equal in itertools.groupby(rows):
        tall = height * len(list(equal))
        for run in _RUN.finditer(row):
            start, end = run.span()
            share, left, wide = row[start], width * start, width * (end - start)
            x, y = pens.get(share, (0, 0))
            boxes[share].append(_box(left - x, top - y, wide, tall))
            pens[share] = left, top
        top += tall
    return {Share(share).name.lower(): "".join(each) for share, each in boxes.items()}


@functools.lru_cache(maxsize=4096)
def _box(right: int, down: int, wide: int, tall: int) -> str:
    return f"m{right} {down}h{wide}v{tall}h-{wide}z"


def _scale(picture: Picture, axis: int | None, hit: Sequence[bool], cell: int, vertical: bool) -> AxisScale:
    if axis is None:
        return AxisScale("", cell, {}, "")
    extent, step = picture.shape[axis], picture.steps[axis]
    runs = [each.span() for each in _RUN.finditer(bytes(hit))]
    # Where labels would collide, the edges of the wrong part come before the ends of the axis.
    wanted = [index for start, end in runs[:1] + runs[-1:] for index in (start * step, end * step - 1)]
    gap = _LINE if vertical else _DIGIT * len(str(extent)) + 2
    ticks: dict[int, int] = {}
    for index in (min(each, extent - 1) for each in (*wanted, 0, extent - 1)):
        place = index // step * cell + cell // 2
        if all(abs(place - other) >= gap for other in ticks):
            ticks[place] = index
    form = "M0 {}V{}" if vertical else "M{} 0H{}"
    hits = "".join(form.format(start * cell, end * cell) for start, end in runs)
    return AxisScale(f"{_name(picture, axis)} ({extent:,})", cell * len(hit), ticks, hits)


def _caption(picture: Picture, plane: Plane) -> str:
    binned = [f"{picture.steps[it]:,} of {_name(picture, it)}" for it in plane.axes if picture.steps[it] > 1]
    others = [
        _name(picture, it) for it, extent in enumerate(picture.shape) if extent > 1 and it not in plane.axes
    ]
    parts = [*binned, *([f"all of {', '.join(others)}"] if others else [])]
    return f"a cell: {'; '.join(parts) or 'one element'}"
