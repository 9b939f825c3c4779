"""The cases as the script gets them: a column for each field, with every distinct text once."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from opmatrix.results.changes import Changes
from opmatrix.results.merge import Category, Merged, Row
from opmatrix.results.page.grid import machine
from opmatrix.results.page.legend import MARKS, RED
from opmatrix.results.page.text import plain


class Cases:
    def __init__(self, merged: Merged, changes: Changes | None) -> None:
        rank = {category: place for place, category in enumerate(RED)}
        self.rows = sorted(merged.rows, key=lambda row: rank.get(row.category, len(rank)))
        self.failures = [row for row in self.rows if row.category is Category.FAILED]
        """The first of `rows`."""
        titled = changes.titled() if changes else {}
        self._changes = {id(each.record): title for title, listed in titled.items() for each in listed}

    def change(self, row: Row) -> str:
        return self._changes.get(id(row.record), "")

    def columns(self) -> Mapping[str, object]:
        fields: dict[str, Callable[[Row], str]] = {
            "id": lambda row: row.id,
            "outcome": lambda row: row.category,
            "op": lambda row: row.op,
            "dtype": lambda row: str(row.record.params.get("dtype", "")) if row.record else "",
            "target": lambda row: row.target,
            "job": lambda row: row.run.group,
            "shard": lambda row: row.run.label,
            "change": self.change,
            "file": lambda row: row.run.shown,
            "machine": lambda row: machine(row.run.header.host),
            "resolved": lambda row: row.record.resolved if row.record else "",
            "emulated": lambda row: "emulated" if row.record and row.record.emulated else "",
            "reason": _reason,
            "standIn": lambda row: (row.record and row.record.duplicate_of) or "",
        }
        return {
            "columns": {name: _column(map(field, self.rows)) for name, field in fields.items()},
            "milliseconds": [_milliseconds(row) for row in self.rows],
            "glyphs": {category: mark.glyph for category, mark in MARKS.items()},
        }


def _reason(row: Row) -> str:
    if row.category is Category.MISSING:
        return "the run stopped first, or a filter or another plugin dropped it"
    return row.record.reason if row.record else ""


def _milliseconds(row: Row) -> int:
    return round(1000 * min(row.record.seconds or 0, 1e9)) if row.record else 0


def _column(values: Iterable[str]) -> Mapping[str, Sequence[object]]:
    texts: dict[str, int] = {}
    codes = [texts.setdefault(each, len(texts)) for each in values]
    return {"texts": [plain(each) for each in texts], "codes": codes}
