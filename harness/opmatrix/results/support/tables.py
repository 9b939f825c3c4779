"""Builds the support table of a report: for each dtype, the operators by the targets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from opmatrix.api.dtypes import DTYPES
from opmatrix.base.numerics import written
from opmatrix.results.merge import MergedReport
from opmatrix.results.records import CaseResult
from opmatrix.results.summary import counted
from opmatrix.results.support.cells import Cell, cell_of
from opmatrix.results.support.columns import Column, columns_of

HOW_TO_READ = (
    "A cell has every mark that applies to it. Its number is how many cases passed, as in 37/40 if not all "
    "did. An empty cell has no cases. A mark speaks only for the workloads that were tested."
)


@dataclass(frozen=True)
class DtypeTable:
    dtype: str
    """It is empty for the cases whose dtype isn't recorded."""
    columns: Sequence[Column]
    rows: Mapping[str, Mapping[Column, Cell]]
    """For each operator, its cells that have any case."""

    @property
    def title(self) -> str:
        return self.dtype or "no recorded dtype"

    @property
    def red(self) -> bool:
        return any(cell.red for row in self.rows.values() for cell in row.values())

    def part(self, columns: Sequence[Column], operators: Iterable[str]) -> Self:
        """Keeps only these columns and operators, without the operators that then have no cell."""
        rows = {op: {it: self.rows[op][it] for it in columns if it in self.rows[op]} for op in operators}
        return type(self)(self.dtype, columns, {op: row for op, row in rows.items() if row})


@dataclass(frozen=True)
class SupportTable:
    columns: Sequence[Column]
    tables: Sequence[DtypeTable]
    numerics: Sequence[str]
    """The notes to which cells refer, by numbers that start at 1."""


def support_of(merged: MergedReport) -> SupportTable:
    columns = columns_of(merged.runs)
    # Two matrices may declare one case, and its duplicate then has the same stand-in. That counts once.
    cases: dict[str, dict[str, dict[Column, dict[int, CaseResult]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(dict))
    )
    for column in columns:
        for case, stand_in in column.pairs:
            cases[case.dtype][case.op][column][id(stand_in)] = stand_in
    notes: dict[str, int] = {}

    def cell(own: Sequence[CaseResult]) -> Cell:
        needed = (notes.setdefault(each, len(notes) + 1) for case in own for each in _needed(case))
        return cell_of(own, sorted(set(needed)))

    order = {name: place for place, name in enumerate(DTYPES)}
    tables = []
    for dtype in sorted(cases, key=lambda each: (order.get(each, len(order)), each)):
        rows = {
            op: {column: cell(list(own.values())) for column, own in row.items()}
            for op, row in sorted(cases[dtype].items())
        }
        tables.append(
            DtypeTable(dtype, [it for it in columns if any(it in row for row in rows.values())], rows)
        )
    return SupportTable(columns, tables, list(notes))


def scope_of(merged: MergedReport) -> Iterator[str]:
    """Says which modes, seeds and matrices the table comes from."""
    runs = [run for run in merged.runs if run.header.has_plan]
    jobs: dict[str, dict[str, None]] = defaultdict(dict)
    for run in runs:
        header, drawn = run.header, run.header.origin.explore
        sample = " (a sample of the cases)" if header.mode == "fast" else ""
        explored = f", with {counted(drawn, 'explored workload')} for each operator" if drawn else ""
        jobs[f"{header.mode}{sample}{explored}, seed {header.seed}"][run.group] = None
    for mode, names in jobs.items():
        yield f"Mode: {mode}." if len(jobs) == 1 else f"Mode of {', '.join(names)}: {mode}."
    if matrices := sorted({name for run in runs for name in run.header.origin.matrices}):
        yield f"Matrices: {', '.join(matrices)}."
    # A file with no date is too old to say whether its matrices were whole.
    partial = (it for it in runs if it.header.tested.date and not it.header.origin.whole_matrices)
    if groups := dict.fromkeys(it.group for it in partial if it.cases):
        yield f"On {', '.join(groups)}, node ids or a bundle chose the cases, so there may be more."


def _needed(case: CaseResult) -> Iterable[str]:
    return (
        f"{written({key: each.allows[key]})} ({each.reason})"
        for each in case.numerics
        for key in each.used
        if key in each.allows
    )
