"""How each category is shown, so that none depends on its colour."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from opmatrix.results.merge import Category, Row


class Mark(NamedTuple):
    glyph: str
    meaning: str


MARKS = {
    Category.FAILED: Mark("✗", "wrong, crashed or timed out"),
    Category.MISSING: Mark("?", "planned, and never reported"),
    Category.PASSED: Mark("✓", "executed and checked"),
    Category.EMULATED: Mark("≈", "passed, under an emulator"),
    Category.KNOWN: Mark("K", "failed as the matrix expects"),
    Category.UNCHECKED: Mark("U", "failed as the matrix expects, and no value was checked"),
    Category.COMPILED: Mark("C", "built, and not executed"),
    Category.DUPLICATE: Mark("=", "the same code ran as another case"),
    Category.UNAVAILABLE: Mark("∅", "that machine can't run it"),
    Category.UNSUPPORTED: Mark("/", "the kernel declines it"),
}
RED = (Category.FAILED, Category.MISSING)
Tally = dict[Category, int]


def tally(rows: Iterable[Row]) -> Tally:
    """In the legend's order, without zeros."""
    counts = Counter(row.category for row in rows)
    return {each: counts[each] for each in MARKS if counts[each]}
