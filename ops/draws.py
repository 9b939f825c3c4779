"""What the bundled operators share to draw explored workloads: shapes, broadcasting, axes and windows."""

from typing import Any

import opmatrix

Shape = list[int]
_MOST_TAPS = 70
"""The most taps along one axis, since a reference or a Python kernel may loop over them."""
MOST_PROBLEMS = 2049
"""The most images times groups, or matrices, since a Python kernel may call its library for each."""


def shape(draw: opmatrix.Draw, rank: int | None = None) -> Shape:
    rank = draw.choice(1, 1, 2, 2, 2, 3, 3, 4, 4, draw.between(5, 8)) if rank is None else rank
    if draw.chance(0.1):  # equal extents hide a confusion of axes from any check of the shape
        return [draw.extent()] * rank
    return [draw.extent(3 if rank > 4 and draw.chance(0.8) else None) for _ in range(rank)]


def broadcasting(draw: opmatrix.Draw, whole: Shape) -> tuple[Shape, Shape]:
    """Draw two shapes that broadcast to `whole`."""
    if draw.chance(0.25):
        return whole, whole
    owners = [draw.choice("a", "b", "ab", "ab") for _ in whole]
    a, b = ([size if own in each else 1 for size, each in zip(whole, owners, strict=True)] for own in "ab")
    dropped = draw.choice(0, draw.between(0, len(whole)))
    return draw.choice((a, b[dropped:]), (a[dropped:], b))


def axes(draw: opmatrix.Draw, rank: int) -> list[int]:
    first = draw.between(0, rank - 1)
    some = [axis for axis in range(rank) if axis == first or draw.chance(0.4)]
    return draw.choice([rank - 1], [first], [first], list(range(first, rank)), some, some)


def batch(draw: opmatrix.Draw) -> int:
    return draw.choice(1, 1, 1, 2, draw.extent(MOST_PROBLEMS))


def window(draw: opmatrix.Draw, rank: int = 2) -> dict[str, Any]:
    """Draw the size, kernel, stride, dilation and padding of a convolution or a pooling."""
    style = draw.choice("none", "none", "same", "equal", "start", "end", "any", "any", "full", "wide")
    rows = _along_an_axis(draw, style)
    columns = rows if draw.chance(0.3) else _along_an_axis(draw, draw.choice(style, style, "none", "any"))
    along = list(draw.choice((rows, columns), (columns, rows)))
    for axis in range(2, rank):
        along.insert(draw.between(0, axis), _along_an_axis(draw, draw.choice(style, style, "none", "any")))
    size, kernel, stride, dilation, before, after = zip(*along, strict=True)
    return {"size": size, "kernel": kernel, "stride": stride, "dilation": dilation, "padding": before + after}


def _along_an_axis(draw: opmatrix.Draw, style: str) -> tuple[int, ...]:
    size = draw.extent()
    whole = min(size, _MOST_TAPS)
    kernel = draw.choice(1, 1, 2, 2, 3, 3, 3, 4, 5, 7, whole, whole, whole + 1, draw.extent(33))
    stride = draw.choice(1, 1, 1, 1, 1, 2, 2, 2, 3, kernel, kernel + 1, draw.extent(33))
    dilation = draw.choice(*[1] * 8, 2, 2, 3, draw.extent(33))
    reach = (kernel - 1) * dilation
    small, other = (draw.between(0, min(reach, 3) + draw.choice(0, 0, 1)) for _ in range(2))
    wide = draw.choice(8, 16, 32, 64) + draw.between(-1, 2)
    before, after = {
        "none": (0, 0),
        "same": (reach // 2, reach - reach // 2),
        "equal": (small or 1, small or 1),
        "start": (small or 1, 0),
        "end": (0, small or 1),
        "any": (small, other),
        "full": (reach, reach),
        "wide": draw.choice((wide, wide), (wide, small), (small, wide)),
    }[style]
    return size, kernel, stride, dilation, before, after
