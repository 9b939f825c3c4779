"""Merges the layers of all the sources into distinct rows, and counts what became of each layer."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opmatrix.commands.importing.layer import Row, Source
from opmatrix.matrix.model import Variant

Names = Counter[str]
"""Layers by name, each with the number of times that it occurs."""


@dataclass
class Tally:
    sources: Mapping[str, Source]
    variants: dict[str, Variant] = field(default_factory=dict)
    """The rows, by their workloads' ids, in the order in which the sources have them."""
    layers: dict[str, dict[tuple[str, ...], Names]] = field(default_factory=dict)
    """Each row's layers, by how they differ from it."""
    differences: dict[str, Names] = field(default_factory=lambda: defaultdict(Names))
    left_out: dict[str, Names] = field(default_factory=lambda: defaultdict(Names))
    imported: Counter[str] = field(default_factory=Counter)
    """The number of each source's layers that have a row."""


def make_tally(sources: Mapping[str, Source], check: Callable[[list[Any]], Sequence[Variant | str]]) -> Tally:
    """Validate the sources' rows, merge equal ones, and count the layers.

    `check` returns each row's workload or the reason for refusing it. It calls `planning/worker/imported.py`.
    """
    rows = (it.row for source in sources.values() for it in source.layers if isinstance(it.row, Row))
    questions = {repr(question): question for question in map(_question, rows)}
    answers = dict(zip(questions, check(list(questions.values())), strict=True))
    tally = Tally(sources)
    for file, source in sources.items():
        for name, row, times in source.layers:
            name = f"{file}: {name}" if len(sources) > 1 else name
            if isinstance(row, str):
                tally.left_out[row][name] += times
            elif isinstance(answer := answers[repr(_question(row))], str):
                tally.left_out[answer][name] += times
            else:
                differences = tuple(dict.fromkeys(row.differences))
                tally.variants[answer.workload.id] = answer
                tally.layers.setdefault(answer.workload.id, defaultdict(Names))[differences][name] += times
                tally.imported[file] += times
                for each in differences:
                    tally.differences[each][name] += times
    return tally


def _question(row: Row) -> tuple[object, ...]:
    return row.op, dict(row.params), row.output.shape, row.output.dtype
