"""The list of cases as the page's script gets it: a column for each field, with every distinct text once."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from opmatrix.base.outcome import Outcome
from opmatrix.results.changes import Changes
from opmatrix.results.legend import MARKS, RED
from opmatrix.results.merge import MergedReport
from opmatrix.results.records import CaseResult
from opmatrix.results.results_reader import RecordedRun
from opmatrix.results.support.columns import Column
from opmatrix.results.text import plain

_WHY_MISSING = "the run stopped first, or a filter or another plugin dropped it"


class CaseList:
    def __init__(self, merged: MergedReport, changes: Changes | None, columns: Sequence[Column]) -> None:
        rank = {outcome: place for place, outcome in enumerate(RED)}
        self.rows = sorted(merged.cases, key=lambda row: rank.get(row[1].outcome, len(rank)))
        self.failures = [(run, case) for run, case in self.rows if case.outcome is Outcome.FAILED]
        """The failed cases. The script relies on their being the first of `rows`."""
        titled = changes.titled() if changes else {}
        self._changes = {id(each.record): title for title, listed in titled.items() for each in listed}
        self._platforms = {id(case): column.platform for column in columns for case, _ in column.pairs}

    def change(self, case: CaseResult) -> str:
        return self._changes.get(id(case), "")

    def columns(self) -> Mapping[str, object]:
        fields: dict[str, Callable[[RecordedRun, CaseResult], str]] = {
            "id": lambda _, case: case.id,
            "outcome": lambda _, case: case.shown_as.label,
            "op": lambda _, case: case.op,
            "dtype": lambda _, case: case.dtype,
            "target": lambda _, case: case.target,
            "platform": lambda _, case: self._platforms[id(case)],
            "job": lambda run, _: run.group,
            "shard": lambda run, _: run.label,
            "change": lambda _, case: self.change(case),
            "file": lambda run, _: run.shown,
            "machine": lambda run, _: str(run.host),
            "resolved": lambda _, case: case.resolved,
            "emulated": lambda _, case: "emulated" if case.emulated else "",
            "reason": lambda _, case: _WHY_MISSING if case.outcome is Outcome.NOT_RUN else case.reason,
            "checked": lambda _, case: case.sampled,
            "standIn": lambda _, case: case.duplicate_of or "",
        }
        return {
            "columns": {name: _column(field(*row) for row in self.rows) for name, field in fields.items()},
            "milliseconds": [round(1000 * min(case.seconds, 1e9)) for _, case in self.rows],
            "glyphs": {outcome.label: mark.glyph for outcome, mark in MARKS.items()},
        }


def _column(values: Iterable[str]) -> Mapping[str, Sequence[object]]:
    texts: dict[str, int] = {}
    codes = [texts.setdefault(each, len(texts)) for each in values]
    return {"texts": [plain(each) for each in texts], "codes": codes}
