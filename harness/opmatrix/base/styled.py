"""Lines of text that know where they should be coloured.

A `Styled` is an ordinary string to all code but `painted`, so a file, a page or a pipe gets plain text.
Styles lie beside the text and not in it, so nothing that a user wrote can be taken for markup.
"""

from collections.abc import Iterable, Sequence
from typing import Self

GOOD, BAD, CAUTION, QUIET, HEADING = "green", "bold red", "yellow", "dim", "bold"
"""The styles that opmatrix uses, as rich spells them."""


class Styled(str):
    """A string made of pieces. A piece is a string, another `Styled`, or a pair of a string and a style."""

    pieces: tuple[tuple[str, str], ...]

    def __new__(cls, *parts: str | tuple[str, str]) -> Self:
        pieces = [
            piece
            for part in parts
            for piece in ([part] if isinstance(part, tuple) else getattr(part, "pieces", [(part, "")]))
        ]
        line = super().__new__(cls, "".join(text for text, _ in pieces))
        line.pieces = tuple(pieces)
        return line


def painted(line: str) -> str:
    """Returns the line with the escape codes of its styles, if it has any."""
    if not isinstance(line, Styled):
        return line
    from rich.color import ColorSystem  # here, since only a terminal needs rich
    from rich.style import Style

    return "".join(
        Style.parse(style).render(text, color_system=ColorSystem.STANDARD) for text, style in line.pieces
    )


def heading(text: str) -> Styled:
    return Styled((text, HEADING))


def aligned(rows: Iterable[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    """Lays out a table, and keeps the styles of its cells. The columns in `right` are aligned right."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines: list[str] = []
    for row in rows:
        parts: list[str] = []
        for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - len(cell))
            parts += [padding, cell, "  "] if index in right else [cell, padding, "  "]
        while parts and not parts[-1].strip():
            parts.pop()
        lines.append(Styled(*parts))
    return lines
