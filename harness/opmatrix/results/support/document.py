"""Writes the support table as a Markdown document that can be published by itself."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from opmatrix.base.checks import Check
from opmatrix.base.outcome import Outcome
from opmatrix.results.markdown import bullets, document, escaped, table
from opmatrix.results.merge import MergedReport
from opmatrix.results.merged_text import outcome_totals
from opmatrix.results.support.cells import LEGEND, Cell
from opmatrix.results.support.columns import Column
from opmatrix.results.support.tables import HOW_TO_READ, DtypeTable, scope_of, support_of

_MOST_COLUMNS = 8
"""About as many targets as fit on a GitHub page. A wider table is cut into parts."""
_CHECK_PREFIX = re.compile(rf"(?:^|; )(?:{'|'.join(Check)}): ")


def support_markdown(merged: MergedReport) -> str:
    support = support_of(merged)
    blocks = ["# Operator support", bullets(_what_was_tested(merged))]
    if merged.doubts:
        blocks += ["**These results are incomplete, or don't belong together:**", bullets(merged.doubts)]
    if merged.gaps:
        blocks.append("Some cases or tests were [not run](#not-run), and may be in no table.")
    legend = ([each.glyph, each.name, each.meaning] for each in LEGEND)
    blocks += [table([["mark", "name", "meaning"], [":-:", "---", "---"], *legend]), HOW_TO_READ]
    if support.numerics:
        blocks.append("A raised number names the [numerics](#numerics) without which a case would be wrong.")
    for each in support.tables:
        blocks += [f"## {escaped(each.title)}", *map(_markdown_table, _parts(each))]
    notes = (f"{number}. {escaped(each)}" for number, each in enumerate(support.numerics, 1))
    sections = {
        "Numerics": "\n".join(notes),
        "Known failures": bullets(_known_failures(support.columns)),
        "Not run": bullets(map(str, merged.gaps)),
        "Targets": _targets(support.columns) if support.columns else "",
    }
    return document([*blocks, *(f"## {title}\n\n{text}" for title, text in sections.items() if text)])


def _what_was_tested(merged: MergedReport) -> Iterator[str]:
    runs = [run for run in merged.runs if run.header.has_plan]
    versions = " and ".join(dict.fromkeys(filter(None, (run.header.opmatrix for run in runs))))
    yield f"opmatrix {versions} {merged.provenance or 'ran these cases on an unrecorded date'}."
    if commitless := dict.fromkeys(run.group for run in runs if not run.header.tested.commit):
        yield f"No commit is recorded for {', '.join(commitless)}."
    if unlisted := dict.fromkeys(run.group for run in runs if run.records and not run.header.planned):
        yield f"No plan is recorded for {', '.join(unlisted)}, so a missing case wouldn't show."
    yield from scope_of(merged)
    verdict = "FAILED" if merged.problems else "passed"
    yield f"Cases: {outcome_totals(merged) or 'none'}. The report {verdict}."


def _parts(whole: DtypeTable) -> Iterator[DtypeTable]:
    width = math.ceil(len(whole.columns) / math.ceil(len(whole.columns) / _MOST_COLUMNS))
    for start in range(0, len(whole.columns), width):
        yield whole.part(whole.columns[start : start + width], whole.rows)


def _markdown_table(part: DtypeTable) -> str:
    titles = [
        f"{escaped(each.target).replace(' -', '<br>-')}<br><sub>{escaped(each.subtitle)}</sub>"
        for each in part.columns
    ]
    rows = ([escaped(op), *(_cell(row.get(each)) for each in part.columns)] for op, row in part.rows.items())
    return table([["operator", *titles], ["---", *[":-:"] * len(titles)], *rows])


def _cell(cell: Cell | None) -> str:
    if not cell:
        return ""
    notes = f"<sup>{','.join(map(str, cell.numerics))}</sup>" if cell.numerics else ""
    score = cell.score and f" {cell.score}"
    return (
        f"**{cell.glyphs}{score}**" + (notes and f" {notes}") if cell.red else f"{cell.glyphs}{notes}{score}"
    )


def _known_failures(columns: Sequence[Column]) -> Iterator[str]:
    """Gives each recorded bug a line, with the operators and targets on which it showed."""
    found: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for column in columns:
        for _, case in column.pairs:
            if case.outcome is Outcome.KNOWN_FAILURE:
                for reason in filter(None, _CHECK_PREFIX.split(case.reason)):
                    found[reason].append((case.op, column.target))
    for reason, places in sorted(found.items()):
        operators, targets = (", ".join(sorted(set(each))) for each in zip(*places, strict=True))
        yield f"{reason} (seen in {operators}; on {targets})"


def _targets(columns: Sequence[Column]) -> str:
    titles = ["target", "on", "resolved to", "machine", "libraries"]
    rows = (list(map(escaped, [each.target, each.subtitle, *each.facts()])) for each in columns)
    return table([titles, ["---"] * len(titles), *rows])
