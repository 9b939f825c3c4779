"""Cuts the support table down to what a page can show, and keeps its red cells."""

from collections.abc import Container, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from opmatrix.results.support.tables import DtypeTable

_MOST_OPERATORS = 200
_MOST_TARGETS = 60
_MOST_ROWS_OPEN = 40
_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True)
class Grid:
    tables: Sequence[DtypeTable]
    left_out: int
    """The number of cells with cases that didn't fit."""

    @property
    def short(self) -> bool:
        """Whether every table starts open. Otherwise only the first one and the red ones do."""
        return sum(len(each.rows) for each in self.tables) <= _MOST_ROWS_OPEN


def grid_of(tables: Sequence[DtypeTable]) -> Grid:
    shown = [_cut(each) for each in tables]
    return Grid(shown, _cell_count(tables) - _cell_count(shown))


def _cut(table: DtypeTable) -> DtypeTable:
    red = [(op, column) for op, row in table.rows.items() for column, cell in row.items() if cell.red]
    columns = _red_first(table.columns, {column for _, column in red})[:_MOST_TARGETS]
    return table.part(columns, _red_first(table.rows, {op for op, _ in red})[:_MOST_OPERATORS])


def _red_first(keys: Iterable[_Key], red: Container[_Key]) -> list[_Key]:
    """Moves the red rows or columns to the front, so that they are never cut off or out of sight."""
    return sorted(keys, key=lambda key: key not in red)


def _cell_count(tables: Iterable[DtypeTable]) -> int:
    return sum(len(row) for each in tables for row in each.rows.values())
